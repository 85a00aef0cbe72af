"""The sample CronJobs: one continues a run on traces, and the other ships a convincing gain."""

import json
import shlex

import pytest
import yaml

from support import chat_logs
from support.kube import REGISTRY, TAG
from support.manifests import OFFLINE, ROOT, config_map, run_document

pytestmark = pytest.mark.timeout(1200)
SAMPLE, NAME = ROOT / "manifests/weekly.yaml", "hyperagents-weekly"


def export(cluster, week):
    """Adds a week's traces to the claim."""
    lines = "\n".join(json.dumps(chat_logs.chat(20 * week + number)) for number in range(12))
    cluster.kubectl("delete", "pod", "traces", "--ignore-not-found")
    cluster.fill_claim("traces", f"echo {shlex.quote(lines)} > week-{week}.jsonl")


def trigger(cluster, *names, cronjob=NAME):
    """What each Job said, once all have succeeded."""
    job = json.loads(
        cluster.kubectl("create", "job", "x", f"--from=cronjob/{cronjob}", "--dry-run=client", "-ojson").stdout
    )
    cluster.apply([job | {"metadata": job["metadata"] | {"name": name}} for name in names])
    jobs = [f"job/{name}" for name in names]
    waited = cluster.kubectl("wait", *jobs, "--for=condition=Complete", "--timeout=240s", check=False)
    said = [cluster.kubectl("logs", each, check=False).stdout for each in jobs]
    assert waited.returncode == 0, said
    return said


@pytest.fixture
def weekly(cluster):
    cluster.kubectl("apply", "-f", SAMPLE)
    # It has the sample's own image, unless the suite was told of another registry.
    cluster.kubectl("set", "image", f"cronjob/{NAME}", f"continue={REGISTRY}/worker:{TAG}")
    cluster.kubectl("patch", f"cronjob/{NAME}", "-p", '{"spec": {"suspend": true}}')  # in case it is Monday morning
    yield
    cluster.kubectl("delete", "-f", SAMPLE, "--wait=false")
    cluster.kubectl("delete", "pod/traces", "pvc/traces", "--ignore-not-found", "--wait=false")


@pytest.mark.in_process
@pytest.mark.usefixtures("weekly")
def test_two_jobs_at_once_make_one_successor_and_may_do_nothing_else(cluster, workplace):
    export(cluster, 1)
    run = run_document(
        "desk",
        generations=0,
        models=dict.fromkeys(("meta", "task", "judge"), OFFLINE),
        agent={"source": {"configMap": {"name": "desk-agent"}}},
        search={"metaAgent": {"method": "Reflection"}},
        domain={"name": "traces", "type": "traces", "options": {"rubric": "Answers the question."}},
    )
    run["spec"]["domains"][0]["data"] = {"persistentVolumeClaim": {"claimName": "traces"}}
    cluster.apply([config_map("desk-agent", {"prompt.md": chat_logs.SYSTEM}), run])
    first = cluster.wait("desk", "Succeeded")

    export(cluster, 2)
    said = trigger(cluster, "weekly-a", "weekly-b")
    assert sorted("desk-2 created" in each for each in said) == [False, True], said
    second = cluster.wait("desk-2", "Succeeded")
    assert second["prepared"]["inheritance"]["seed"]["run"] == "desk"
    sizes = [sum(each["prepared"]["domains"][0]["sizes"].values()) for each in (first, second)]
    assert (sizes, second["verdict"]["tasks"] > 0) == ([12, 24], True)

    assert "Nothing has changed" in trigger(cluster, "weekly-c")[0]
    names = [each["metadata"]["name"] for each in cluster.get("evolutionruns")["items"]]
    assert [name for name in names if name.startswith("desk")] == ["desk", "desk-2"]

    account = f"--as=system:serviceaccount:{cluster.name}:{NAME}"
    for refused in (
        ["get", "secret", "hyperagents-store"],
        ["get", "configmap", "desk-agent"],
        ["get", "pods"],
        ["delete", "evolutionrun", "desk"],
        ["label", "evolutionrun", "desk", "a=b"],
        ["create", "job", "other", "--image=none"],
    ):
        assert "forbidden" in cluster.kubectl(*refused, account, check=False).stderr, refused

    # A person may still make another successor, once, from a file of their own.
    chat_logs.write(workplace.folder / "mine.jsonl", map(chat_logs.chat, range(100, 112)))
    mine = ("continue", "desk", "-n", cluster.name, "--data", "mine.jsonl")
    assert "a copy with its credentials masked is uploaded" in workplace.command(*mine)
    assert "desk already has this successor" in workplace.command(*mine, code=4)
    assert "Continues desk" in workplace.command("get", "desk-2", "-n", cluster.name)


PROMPT = "Route this ticket.\n"
SERVE_REPOSITORY = f"""
git init -q -b main /tmp/desk && cd /tmp/desk && mkdir agent && printf {shlex.quote(PROMPT)} > agent/prompt.md
git add . && git -c user.name=Ada -c user.email=ada@example.invalid commit -qm First
exec git daemon --export-all --enable=receive-pack --base-path=/tmp
"""


@pytest.fixture
def shipper(cluster, system):
    """The sample with what its user must set, and a repository in a Pod."""
    text = (ROOT / "manifests/weekly-ship.yaml").read_text().replace("value: desk", "value: router")
    *own, store_access = yaml.safe_load_all(text)
    store_access["metadata"]["namespace"], store_access["subjects"][0]["namespace"] = system.name, cluster.name
    own[-1]["spec"]["suspend"] = True
    pod = own[-1]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    pod["containers"][0]["image"] = f"{REGISTRY}/worker:{TAG}"
    daemon = {"command": ["sh", "-ec", SERVE_REPOSITORY], "env": [], "readinessProbe": {"tcpSocket": {"port": 9418}}}
    daemon["readinessProbe"]["periodSeconds"] = 1
    server = pod | {"containers": [pod["containers"][0] | daemon], "terminationGracePeriodSeconds": 0}
    head = {"apiVersion": "v1", "metadata": {"name": "origin", "labels": {"app": "origin"}}}
    own += [
        head | {"kind": "Pod", "spec": server},
        head | {"kind": "Service", "spec": {"selector": {"app": "origin"}, "ports": [{"port": 9418}]}},
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hyperagents-repository"}}
        | {"stringData": {"url": "git://origin/desk"}},
    ]
    cluster.apply(own)
    system.apply([store_access])
    yield
    cluster.kubectl("delete", "-f", "-", "--wait=false", stdin=yaml.safe_dump_all(own))


@pytest.mark.usefixtures("shipper")
def test_a_convincing_gain_is_pushed_once_by_a_job_that_can_start_nothing(cluster):
    def in_origin(*arguments):
        return cluster.kubectl("exec", "origin", "--", "git", "-C", "/tmp/desk", *arguments).stdout

    teams = {"invoice": "billing", "delivery": "shipping", "password": "accounts"}
    rows = "".join(f"my {word} {number},{team}\n" for number in range(30) for word, team in teams.items())
    run = run_document(
        "router",
        generations=1,
        models=dict.fromkeys(("meta", "task"), OFFLINE),
        agent={"source": {"configMap": {"name": "router-agent"}}},
        search={"metaAgent": {"method": "Reflection"}},
        domain={"name": "tickets", "type": "labels", "options": {}, "stages": [{}]},
    )
    run["spec"]["domains"][0]["data"] = {"configMap": {"name": "router-rows", "key": "rows.csv"}}
    files = {"router-agent": {"prompt.md": PROMPT}, "router-rows": {"rows.csv": f"text,label\n{rows}"}}
    cluster.apply([*(config_map(name, each) for name, each in files.items()), run])
    assert cluster.wait("router", "Succeeded")["verdict"]["convincing"]
    cluster.kubectl("wait", "pod/origin", "--for=condition=Ready", "--timeout=120s")

    trigger(cluster, "ship-a", cronjob="hyperagents-ship")
    assert in_origin("diff", "--name-only", "main", "hyperagents/router").split() == ["agent/prompt.md"]
    assert "The gain is convincing" in in_origin("log", "-1", "hyperagents/router")
    assert "is pushed already" in trigger(cluster, "ship-b", cronjob="hyperagents-ship")[0]

    account = f"--as=system:serviceaccount:{cluster.name}:hyperagents-ship"
    for refused in (["get", "secret", "hyperagents-repository"], ["delete", "evolutionrun", "router"]):
        assert "forbidden" in cluster.kubectl(*refused, account, check=False).stderr, refused
    assert cluster.kubectl("auth", "can-i", "create", "evolutionruns", account, check=False).stdout.strip() == "no"
