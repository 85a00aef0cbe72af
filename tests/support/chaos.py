"""One run on the cluster, under faults that a seed chooses."""

import json
import random
import subprocess
import time
from collections import Counter
from pathlib import Path

import hyperagents
from hyperagents.archive.journal import read_balance
from hyperagents.archive.store import read, several
from hyperagents.archive.trials import list_trials
from hyperagents.records.call import Call, total_spend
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
PARALLELISM, CONCURRENCY = 3, 2
# Each call names its agent and task.
NAMED_CALL = 'inputs = {"text": max(map(str, Path().glob("note-*")), default="seed") + " " + (text := inputs["text"])}'
EVERY_FAULT = ["operator", "two operators", "gateway", "store", "evict", "pod", "job", *PROVIDER_FAULTS]


def evict(namespace, pod):
    name = pod["metadata"]["name"]
    body = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    path = f"/api/v1/namespaces/{namespace.name}/pods/{name}/eviction"
    return namespace.kubectl("create", "--raw", path, "-f", "-", stdin=body, check=False).returncode == 0


def kill(namespace, pod, signal="KILL"):
    """PID 1 cannot be sent SIGKILL or SIGSTOP from inside, so this needs the node's own processes."""
    ids = [status.get("containerID", "").rpartition("/")[2] for status in pod["status"].get("containerStatuses", [])]
    groups = [
        path for each in ids if each for path in subprocess.getoutput(f"grep -ls {each} /proc/[0-9]*/cgroup").split()
    ]
    if groups:
        call("kill", f"-{signal}", *(Path(group).parent.name for group in groups), check=False)
    else:
        namespace.kubectl("delete", "pod", pod["metadata"]["name"], "--grace-period=1", check=False)
    return bool(groups)


async def records(objects, store):
    calls = await several(read(store, key, Call) for key in await store.keys("calls"))
    trials = await several(each.record(store) for each in await list_trials(store))
    return calls, trials, await read_balance(store, objects.run.status.spend)


class Chaos:
    def __init__(self, cluster, system, seed):
        self.cluster, self.system, self.chance = cluster, system, random.Random(seed)
        self.name, self.done, self.unreadable_replies = f"chaos-{seed}", Counter(), 0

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
            count = self.chance.randint(2, 12)
            self.unreadable_replies += count if fault in ("garbage", "silence") else 0
            cluster.tell_provider(self.name, faults=[PROVIDER_FAULTS[fault]] * count, faults_hit_probes=True)
        elif fault == "two operators":
            system.kubectl("scale", "deployment/hyperagents-operator", "--replicas=2")
        elif not (victim := self.one(*victims[fault])):
            return
        elif fault == "evict":
            evict(cluster, victim)
        elif fault in ("pod", "job"):
            cluster.kubectl("delete", fault, victim["metadata"]["name"], "--wait=false", check=False)
        else:
            kill(victims[fault][0], victim)
        self.done[fault] += 1

    def run(self, workplace, children, faults):
        """Each fault comes at a random moment after a random child has finished."""
        cluster, name = self.cluster, self.name
        deadline = {"timeout": 5} if "silence" in faults else {}
        task = cluster.start_provider(name, seconds=0.3)("numbered", parameters=deadline)
        agent = agent_files(f'{NAMED_CALL}\n{ASK_THE_MODEL}\ninputs = {{"text": text}}\n{SOLVE}', LEAVE_A_NOTE)
        spec = {
            "generations": children,
            "parallelism": PARALLELISM,
            "budget": {"tokens": 10**8},
            "domain": {"concurrency": CONCURRENCY},
        }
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
        objects = cluster.objects(name)
        assert (objects.outcomes, objects.scores) == (["Scored"] * (children + 1), [1] * (children + 1))
        until(lambda: not cluster.names("jobs,pods", name), "the Jobs and the gateway to go", pause=1)
        workplace.command("verify", name, "-n", cluster.name)
        calls, trials, balance = hyperagents.load(name, cluster.name).read(records)
        seen = {str(each["serial"]): each for each in cluster.provider_answers(name)}
        assert len(trials) == 8 * (children + 1) + 8
        assert status["spend"]["tokens"] == balance.spent.tokens == total_spend(calls).tokens
        self.check_ledger(calls, seen)
        self.check_trials(trials, calls, seen)

    def check_ledger(self, calls, seen):
        """Each reply of the provider's is booked once and at its own count, and little else is."""
        answered = [call for call in calls if call.reply]
        booked = {call.reply["id"]: call.spend.tokens for call in answered}
        assert len(booked) == len(answered)
        assert booked == {serial: seen[serial]["usage"]["total_tokens"] for serial in booked}
        lost = [call for call in calls if call.fault and call.fault.cause == "GatewayLost"]
        unreadable = [call for call in calls if call.error and call.spend.tokens and not call.fault]
        assert len(seen.keys() - booked.keys()) <= len(lost) <= self.done["gateway"] * (PARALLELISM * CONCURRENCY + 1)
        assert len(unreadable) <= self.unreadable_replies, [(call.error, call.seconds) for call in unreadable]
        print(f"{len(seen)} replies, {len(booked)} booked; {len(lost)} calls lost, {len(unreadable)} unreadable")

    def check_trials(self, trials, calls, seen):
        """A trial has the last reply to its task. Any earlier one went to a Job or a gateway that was then killed."""
        kept = {}
        for record in trials:
            assert all(call in calls for call in record.trace.calls)
            assert record.trial.spend == total_spend(record.trace.calls)
            (answer,) = (call for call in record.trace.calls if call.reply)
            kept[answer.messages[0]["content"]] = answer.reply["id"]
        for_tasks = {
            serial: each["last"]["content"] for serial, each in seen.items() if each["last"]["content"] != "Say OK."
        }
        assert kept == {task: serial for serial, task in for_tasks.items()}
        killed_jobs = sum(self.done[fault] for fault in ("evict", "pod", "job"))
        killed_jobs += PARALLELISM * (self.done["gateway"] + self.done["store"])
        assert len(for_tasks) - len(kept) <= CONCURRENCY * killed_jobs
        print(f"{len(for_tasks)} replies for {len(trials)} trials")
