"""manifests/weekly.yaml, as it is, continues a run on traces."""

import json
import shlex

import pytest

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


def trigger(cluster, *names):
    """What each Job said, once all have succeeded."""
    job = json.loads(
        cluster.kubectl("create", "job", "x", f"--from=cronjob/{NAME}", "--dry-run=client", "-ojson").stdout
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
