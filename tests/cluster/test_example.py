"""Two examples on the cluster: one with two models, a service and a mount, and one with tools and a user."""

import dataclasses
import json

import pytest

from agents.cases import EXAMPLES, PROVIDER_KEY, SERVICE_TOKEN, SPLITS, TOOLS, copy_conversation_to
from support.installed import LISTED_HOST
from support.kube import condition, texts
from support.manifests import ROOT, secret

pytestmark = pytest.mark.timeout(1200)


def wheels_of(name):
    assert (TOOLS / "wheels" / name / ".ready").exists(), f"run `make .tools/agents/wheels/{name}/.ready` first"
    return {"path": str(TOOLS / "wheels" / name)}


def test_an_agent_of_the_openai_sdk_evolves_with_two_tools_and_a_user(cluster, workplace):
    documents = copy_conversation_to(workplace.folder)
    spec = documents[0]["spec"]
    files = texts(ROOT / "tests", "support/provider.py", "support/wire.py", "agents/script.py", "agents/shop_script.py")
    cluster.serve("models", files, "-m", "agents.shop_script", PROVIDER_KEY)
    for model in spec["models"].values():
        model |= {"apiBase": "http://models:8000/v1", "protocols": ["Chat", "Responses"]}
    spec["agent"]["wheels"] = wheels_of("openai-agents")
    cluster.apply([secret("llm-keys", openai=PROVIDER_KEY)])
    workplace.write(documents)
    workplace.command("submit", "run.yaml", "-n", cluster.name)

    status = cluster.wait("conversation", "Succeeded")
    assert cluster.objects("conversation").scores == [0, 1]
    assert (status["verdict"]["seedScore"], status["verdict"]["bestScore"]) == (0, 1)
    answers = cluster.provider_answers("models")
    assert status["spend"]["tokens"] == sum(answer["usage"]["total_tokens"] for answer in answers)
    models = [call["model"] for call in cluster.provider_calls("models")]
    assert models.count("gpt-5.4-mini") == 3 * 2 * len(SPLITS)  # the user's three messages in each trial of two agents


def test_the_anthropic_sdk_example_evolves_a_child(cluster, helm, workplace):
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
    spec["agent"]["wheels"] = wheels_of("anthropic-sdk")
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
