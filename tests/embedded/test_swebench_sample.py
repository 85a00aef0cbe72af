"""manifests/swebench.yaml runs to a verdict, on rows of our own."""

import json

import pyarrow.parquet
import pytest
import yaml

from agents.script import SHELL, call
from support.command import git
from support.container_tasks import row
from support.manifests import ROOT
from support.provider import is_probe, replying

KEY = "the-providers-key"
LESSON = "Check each sign"
EDIT = f"sed -i 's/Long output is cut/{LESSON}/' agentkit/tools.py"


def reply_to(request):
    """The diagnosis names the lesson, the coder puts it into a tool, and only with that tool is a row resolved."""
    if is_probe(request):
        return None
    if not request.get("tools"):
        return replying("stop", f"PROBLEM: The shell should say: {LESSON}.")
    if len(request["messages"]) > 1:
        return replying("stop", "Done.")
    if LESSON in json.dumps(request["messages"]):
        return call(request, SHELL, EDIT)
    return call(request, SHELL, "sed -i s/-/+/ add.sh" if LESSON in json.dumps(request["tools"]) else "touch notes")


@pytest.mark.thorough
def test_the_sample_runs_to_a_verdict(containers, provider, repository_image):
    rows = [row(f"own__{name}-{n}", repository_image.name, f"own/{name}") for name in "ab" for n in range(3)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), containers.folder / "verified.parquet")
    run = yaml.safe_load((ROOT / "manifests/swebench.yaml").read_text())
    spec, (domain,) = run["spec"], run["spec"]["domains"]
    for model in spec["models"].values():
        model["apiBase"] = provider.url.removesuffix("/v1")
    spec["generations"], domain["options"]["sizes"]["train"] = 2, 4
    domain["stages"][0]["tasks"], domain["stages"][1]["tasks"] = 1, 2
    provider.fault_for, provider.key, containers.environment["ANTHROPIC_API_KEY"] = reply_to, KEY, KEY

    objects = containers.run([run])

    assert (objects.outcomes[:2], objects.scores[:2]) == (["StoppedEarly", "Scored"], [0, 1]), objects.messages
    verdict = objects.status["verdict"]
    assert (verdict["seedScore"], verdict["bestScore"], verdict["tasks"]) == (0, 1, 2)
    assert [trial["fault_message"] for trial in containers.trials() if trial["fault"]] == []
    assert git(containers.export(), "diff", "--name-only", "gen-0", "best").split() == ["agentkit/tools.py"]
    assert objects.status["spend"]["tokens"] == provider.tokens
    assert objects.status["spend"]["usd"] > 0
    sent = json.dumps(provider.requests)
    assert rows[0]["hints_text"] not in sent
    assert rows[0]["test_patch"] not in sent
    assert "--- task_agent.py" in sent  # the diagnosis sees the agent whose transcript it reads
