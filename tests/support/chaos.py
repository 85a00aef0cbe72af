"""One run on the cluster, under faults that a seed chooses."""

import json
import random
import subprocess
import time
from collections import Counter
from pathlib import Path

from support.command import until
from support.kube import call
from support.manifests import ASK_THE_MODEL, LEAVE_A_NOTE, OFFLINE, SOLVE, agent_files, documents

OPERATOR = "app.kubernetes.io/name=hyperagents-operator"
PROVIDER_FAULTS = {
    "429": {"status": 429, "headers": {"Retry-After": "2"}},
    "500": {"status": 500},
    "garbage": {"status": 200, "body": "<html>"},
    "silence": {"silent": 10},
}
# Each call names its agent and task, and each task's transcript shows the reply's serial number.
NAMED_CALL = 'inputs = {"text": max(map(str, Path().glob("note-*")), default="seed") + " " + (text := inputs["text"])}'
EVERY_FAULT = ["operator", "two operators", "gateway", "store", "evict", "pod", "job", *PROVIDER_FAULTS]


def kill(namespace, pod):
    """With SIGKILL. PID 1 cannot be sent that from inside, so this needs the node's own processes."""
    ids = [status.get("containerID", "").rpartition("/")[2] for status in pod["status"].get("containerStatuses", [])]
    groups = [
        path for each in ids if each for path in subprocess.getoutput(f"grep -ls {each} /proc/[0-9]*/cgroup").split()
    ]
    if groups:
        call("kill", "-KILL", *(Path(group).parent.name for group in groups), check=False)
    else:
        namespace.kubectl("delete", "pod", pod["metadata"]["name"], "--grace-period=1", check=False)
    return bool(groups)


class Chaos:
    def __init__(self, cluster, system, seed):
        self.cluster, self.system, self.chance = cluster, system, random.Random(seed)
        self.name, self.done = f"chaos-{seed}", Counter()

    def one(self, namespace, kind, selector):
        """Waits a little for one to appear, since a fault that hits nothing shows nothing."""
        for _ in range(10):
            found = namespace.get(kind, "-l", selector)["items"]
            if found := [each for each in found if kind == "jobs" or each["status"]["phase"] == "Running"]:
                return self.chance.choice(found)
            time.sleep(1)
        return None

    def inject(self, fault):
        cluster, system, ours = self.cluster, self.system, f"hyperagents.dev/run={self.name},hyperagents.dev/role="
        victims = {
            "operator": (system, "pods", OPERATOR),
            "store": (system, "pods", "app.kubernetes.io/name=hyperagents-store"),
            "gateway": (cluster, "pods", ours + "gateway"),
            "evict": (cluster, "pods", ours + "sandboxed"),
            "pod": (cluster, "pods", ours + "sandboxed"),
            "job": (cluster, "jobs", ours + "sandboxed"),
        }
        if fault in PROVIDER_FAULTS:
            cluster.tell_provider(self.name, faults=[PROVIDER_FAULTS[fault]] * self.chance.randint(2, 12))
        elif fault == "two operators":
            system.kubectl("scale", "deployment/hyperagents-operator", "--replicas=2")
        elif not (victim := self.one(*victims[fault])):
            return
        elif fault == "evict":
            name = victim["metadata"]["name"]
            body = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
            path = f"/api/v1/namespaces/{cluster.name}/pods/{name}/eviction"
            cluster.kubectl("create", "--raw", path, "-f", "-", stdin=body, check=False)
        elif fault in ("pod", "job"):
            cluster.kubectl("delete", fault, victim["metadata"]["name"], "--wait=false", check=False)
        else:
            kill(victims[fault][0], victim)
        self.done[fault] += 1

    def run(self, workplace, children, faults):
        """Each fault comes at a random moment after a random child has finished."""
        cluster, name = self.cluster, self.name
        task = cluster.start_provider(name, seconds=0.3)("numbered", parameters={"timeout": 5})
        agent = agent_files(f'{NAMED_CALL}\n{ASK_THE_MODEL}\ninputs = {{"text": text}}\n{SOLVE}', LEAVE_A_NOTE)
        spec = {"generations": children, "parallelism": 3, "budget": {"tokens": 10**8}, "domain": {"concurrency": 2}}
        spec["sandbox"] = {"resources": {"requests": {"cpu": "10m"}}}  # so that several seeds fit on one small node
        cluster.apply(documents(name, agent=agent, models={"meta": OFFLINE, "task": task}, **spec))
        try:
            for moment, fault in sorted((self.chance.uniform(0, children - 3), fault) for fault in faults):
                cluster.wait(
                    name, lambda status, moment=moment: status["children"] and status["finished"] >= int(moment), 900
                )
                time.sleep(moment % 1 * 3)
                self.inject(fault)
            status = cluster.wait(name, "Succeeded", 1800)
        finally:
            self.system.kubectl("scale", "deployment/hyperagents-operator", "--replicas=1")
        print(f"\n{name}: {dict(self.done)}")
        assert self.done.keys() == set(faults)
        self.check(workplace, status, children)

    def check(self, workplace, status, children):
        cluster, name = self.cluster, self.name
        objects, calls = cluster.objects(name), cluster.provider_calls(name)
        assert (objects.outcomes, objects.scores) == (["Scored"] * (children + 1), [1] * (children + 1))
        assert status["spend"]["tokens"] >= sum(each["usage"]["total_tokens"] for each in calls)
        until(lambda: not cluster.names("jobs,pods", name), "the Jobs and the gateway to go", pause=1)
        workplace.command("verify", name, "-n", cluster.name)
        workplace.command("export", name, "-n", cluster.name, "--folder", name)
        stored = [path.read_text().split() for path in (workplace.folder / name).rglob("chat_history_*.md")]
        assert len(stored) == 8 * (children + 1) + 8
        # A task that was paid for again after it was stored would have a later call than the one in its transcript.
        last_call = {each["last"]["content"]: str(each["serial"]) for each in calls}
        kept = {" ".join(words[2:5]): words[-1] for words in stored}
        assert kept == last_call, [(task, serial, kept.get(task)) for task, serial in last_call.items() - kept.items()]
        print(f"{len(calls)} calls for {len(stored)} tasks")
