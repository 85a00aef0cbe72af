"""examples/anthropic-sdk on the cluster, with its two models, its service and its mount."""

import dataclasses
import json

import pytest

from agents.cases import EXAMPLES, PROVIDER_KEY, SERVICE_TOKEN, SPLITS, TOOLS
from support.installed import LISTED_HOST
from support.kube import condition, texts
from support.manifests import ROOT, secret

pytestmark = pytest.mark.timeout(1200)


def test_the_anthropic_sdk_example_evolves_a_child(cluster, helm, workplace):
    assert (TOOLS / "wheels/.ready").exists(), "run `make .tools/agents/wheels/.ready` first"
    example, folder = EXAMPLES["anthropic-sdk"], workplace.folder
    documents = example.copy_to(folder)
    spec = documents[0]["spec"]
    settings = dataclasses.asdict(example.script(folder, spec))
    del settings["spoken"]
    files = texts(ROOT / "tests", "support/provider.py", "support/wire.py", "agents/script.py")
    cluster.serve("claude", files | {"script": json.dumps(settings)}, "-m", "agents.script", "script", PROVIDER_KEY)
    cluster.serve("search", texts(folder, "*.py", "articles/*"), "search_service.py", "0.0.0.0", "8000")
    for model in spec["models"].values():
        model["apiBase"] = "http://claude:8000"
    spec["agent"]["services"][0]["url"] = "http://search:8000"
    spec["agent"]["wheels"] = {"path": str(TOOLS / "wheels")}
    cluster.apply([secret("llm-keys", anthropic=PROVIDER_KEY)])
    workplace.write(documents)
    workplace.command("submit", "run.yaml", "-n", cluster.name)

    assert "services.allowHosts" in condition(cluster.wait(example.name, "Stalled"), "Stalled")["message"]
    assert (cluster.names("jobs", example.name), cluster.kubectl("logs", "search").stdout) == ([], "")
    helm("--set", f"services.allowHosts={{{LISTED_HOST},search:8000}}")
    status = cluster.wait(example.name, "Succeeded")
    assert cluster.objects(example.name).scores == [0, 1]
    assert (status["verdict"]["seedScore"], status["verdict"]["bestScore"]) == (0, 1)

    answers, trials = cluster.provider_answers("claude"), 2 * len(SPLITS)
    assert status["spend"]["tokens"] == sum(answer["usage"]["total_tokens"] for answer in answers)
    models = [call["model"] for call in cluster.provider_calls("claude")]
    assert models.count("claude-haiku-4-5") == models.count("claude-sonnet-5-5") == trials
    assert cluster.kubectl("logs", "search").stdout.count('"GET /query?q=warranty HTTP/1.1" 200') == trials
    variables = json.dumps([answer["last"] for answer in answers])
    assert "ANTHROPIC_API_KEY" in variables
    assert PROVIDER_KEY not in variables
    assert SERVICE_TOKEN not in variables
