"""Each project in examples/ evolves a child in real sandboxes, with its library or program as its makers ship it."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from collections import Counter
from urllib.parse import urlsplit

import pytest

from agents import shop_script
from agents.cases import EXAMPLES, PROVIDER_KEY, SERVICE_TOKEN, SPLITS, TOOLS, copy_conversation_to
from agents.script import lesson
from hyperagents.gateway.providers.pricing import load_litellm
from support.command import git, until
from support.manifests import ROOT

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]

TRANSLATED = [(name, "Chat") for name, example in EXAMPLES.items() if example.speaks != "Chat"]
TRANSLATED += [("codex", "Messages"), ("claude-code", "Responses"), ("node", "Messages")]
CASES = [(name, example.speaks) for name, example in EXAMPLES.items()] + TRANSLATED
OTHER_MODELS = {
    "Messages": {"meta": "anthropic/claude-opus-5-5", "task": "anthropic/claude-sonnet-5-5"},
    "Responses": {"meta": "openai/gpt-6.2-sol", "task": "openai/gpt-6-luna"},
}
OWN_PRICES = {"meta": (3, 9), "task": (1, 2), "big": (5, 7)}
SERVERS = {"search": "search_service.py", "stock": "stock_server.py"}


def point_at(provider, protocol, models, *, is_own):
    for role, model in models.items():
        if not is_own and protocol == "Chat":
            # A server of the user's own. It keeps the model's name, since an agent may ask for a model by that.
            price = dict(zip(("inputPerMillion", "outputPerMillion"), OWN_PRICES[role], strict=True))
            model |= {"name": f"openai/{model['name'].partition('/')[2]}", "price": price}
        elif not is_own:
            model["name"] = OTHER_MODELS[protocol][role]
        model["apiBase"] = provider.url.removesuffix("/v1") if protocol == "Messages" else provider.url
        if protocol == "Responses":
            model["protocols"] = ["Chat", "Responses"] if is_own else ["Responses"]


def install(name, folder, agent):
    """What the example tells its user to install."""
    if name in ("codex", "claude-code", "node"):
        assert (TOOLS / name / ".ready").exists(), "run these tests with `make test-agents`"
    if name == "node":
        shutil.copytree(TOOLS / "node/node_modules", folder / "agent/node_modules", symlinks=True)
    elif name in ("codex", "claude-code"):
        agent["mounts"][0]["source"]["path"] = str(TOOLS / name)


@contextlib.contextmanager
def running(service, folder):
    """The example's own server, on a free port. Gives the file of its log."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    service["url"] = f"http://127.0.0.1:{address[1]}{urlsplit(service['url']).path}"
    command = [sys.executable, "-u", folder / SERVERS[service["name"]], *map(str, address)]
    environment, log = os.environ | {"PYTHONPATH": str(TOOLS / "mcp")}, folder / "service.log"

    def listens():
        assert server.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    with log.open("w") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server:
        try:
            until(listens, "the service", 60)
            yield log
        finally:
            server.kill()


def bill(provider, model):
    """What the provider counted for this model, in tokens and in dollars."""
    name = model["name"].partition("/")[2]
    used = [call["usage"] for call in provider.calls + provider.probes if call["model"] == name]
    counts = [sum(usage[f"{kind}_tokens"] for usage in used) for kind in ("prompt", "completion")]
    if price := model.get("price"):
        rates = [each / 1e6 for each in price.values()]
    else:
        rates = [load_litellm().model_cost[name][f"{kind}_cost_per_token"] for kind in ("input", "output")]
    return {"tokens": sum(counts), "usd": pytest.approx(counts[0] * rates[0] + counts[1] * rates[1])}


def traces(workplace):
    files = sorted((workplace.out / "trials").rglob("*.jsonl"))
    return [json.loads(file.read_text().splitlines()[1]) for file in files]


def test_every_example_is_tested():
    assert {file.parent.name for file in ROOT.glob("examples/*/run.yaml")} == {*EXAMPLES, "conversation"}


def test_the_conversation_example_evolves_a_child(workplace, provider):
    documents = copy_conversation_to(workplace.folder)
    point_at(provider, "Responses", documents[0]["spec"]["models"], is_own=True)
    provider.fault_for = shop_script.reply_to
    workplace.environment |= {"OPENAI_API_KEY": PROVIDER_KEY}
    objects = workplace.run(documents)
    assert (objects.outcomes, objects.scores) == (["Scored", "Scored"], [0, 1]), objects.messages
    assert (objects.status["verdict"]["seedScore"], objects.status["verdict"]["bestScore"]) == (0, 1)
    assert objects.status["spend"]["tokens"] == provider.tokens


@pytest.mark.parametrize(("name", "protocol"), CASES)
def test_an_example_evolves_a_child(workplace, provider, name, protocol):
    example, folder = EXAMPLES[name], workplace.folder
    documents = example.copy_to(folder)
    spec = documents[0]["spec"]
    agent, models = spec["agent"], spec["models"]
    install(name, folder, agent)
    point_at(provider, protocol, models, is_own=protocol == example.speaks)
    (script := example.script(folder, spec)).direct(provider)
    provider.key = PROVIDER_KEY
    workplace.environment |= {"OPENAI_API_KEY": PROVIDER_KEY, "ANTHROPIC_API_KEY": PROVIDER_KEY}
    with contextlib.ExitStack() as stack:
        logs = [stack.enter_context(running(service, folder)) for service in agent.get("services", ())]
        objects = workplace.run(documents)
    child = objects.generations[1]

    # The script is right only when it is shown both the edit and what the agent's tools found.
    trials = workplace.trials()
    assert [trial["fault_message"] for trial in trials if trial["fault"]] == []
    assert (objects.outcomes, objects.scores) == (["Scored", "Scored"], [0, 1]), objects.messages
    assert (objects.status["verdict"]["seedScore"], objects.status["verdict"]["bestScore"]) == (0, 1)
    by_agents = [request for request in provider.requests if request["model"] != script.meta_model]
    assert {lesson(example.prompts[0]) in json.dumps(request) for request in by_agents} == {False, True}
    assert script.spoken == {protocol}
    assert any(request.get("stream") for request in by_agents) == example.streams

    ledger = json.loads((workplace.out / "ledger.json").read_text())["byRole"]
    assert ledger == {role: bill(provider, model) for role, model in models.items()}
    assert objects.status["spend"]["tokens"] == provider.tokens
    assert len(traces(workplace)) == len(trials) == 2 * len(SPLITS)
    assert all(trial["usd"] > 0 for trial in trials)

    by_edit = json.dumps([request for request in provider.requests if request not in by_agents])
    by_trials = json.dumps([by_agents, [trace.get("printed") for trace in traces(workplace)]])
    for seen in (by_edit, by_trials):
        assert "ANTHROPIC_API_KEY" in seen  # so it did see its variables
        assert PROVIDER_KEY not in seen
        assert SERVICE_TOKEN not in seen

    changed = set(git(workplace.export(), "diff", "--name-only", "gen-0", "gen-1").split())
    meant = {*example.prompts, *filter(None, [example.program])}
    if "editablePaths" in agent:
        assert changed == meant
        assert "stray.txt" in json.dumps(child["status"])
    else:
        assert changed == meant | {"stray.txt"}

    for log in logs:
        calls = [[call["service"] for call in trace["calls"] if "service" in call] for trace in traces(workplace)]
        assert all(example.service_says in json.dumps(of_trial) for of_trial in calls)
        recorded = Counter(call["method"] for of_trial in calls for call in of_trial)
        assert recorded == Counter(re.findall(r'"(GET|POST|DELETE) /', log.read_text()))
