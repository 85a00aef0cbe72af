"""Whole runs in which agents with code use tools and talk to a user, from a sandbox and from a task's container."""

import json

import pytest

from support.conversations import calls, direct
from support.manifests import BUDGET, OFFLINE, ROOT, agent_files, config_map, run_document

pytestmark = pytest.mark.usefixtures("sandboxed")
REFUNDS = (ROOT / "examples/conversation/refunds.py").read_text()
IN_CONTAINERS = """
from dataclasses import replace
from hyperagents.domain import Container, TaskContainers
def load(self, data, seed, plain=Refunds.load):
    own = TaskContainers(agent=Container(image={image!r}))
    return Dataset({{"train": [replace(task, containers=own) for task in plain(self, data, seed).splits["train"]]}})
Refunds.load = load
"""


def shop(workplace, provider, code=REFUNDS, agent=None):
    (workplace.folder / "tasks.csv").write_text("order,item,days,split\nA1,a lamp,3,train\n")
    steps = [calls(name, {"number": "A1"}) for name in ("look_up_order", "refund")]
    direct(provider, ["Which order?", *steps, "Done."], ["I want a refund.", "A1", "[END]"])
    domain = {"name": "refunds", "code": {"configMap": {"name": "code"}}, "data": {"path": "tasks.csv"}}
    models = {"meta": OFFLINE, "task": provider.model("plain")}
    spec = {"agent": {"source": {"configMap": {"name": "agent"}}}} if agent else {}
    return [
        run_document(domains=[domain], models=models, budget=BUDGET, generations=0, **spec),
        config_map("code", {"refunds.py": code}),
        *([config_map("agent", agent)] if agent else []),
    ]


def assert_held_the_conversation(workplace):
    (file,) = (each for each in (workplace.out / "trials").rglob("*.jsonl") if "ungraded" not in str(each))
    trial, trace = map(json.loads, file.read_text().splitlines())
    said = [message["content"] for message in trace["trajectory"]["messages"] if message["content"]]
    assert said == [
        "I want a refund.",
        "Which order?",
        "A1",
        "a lamp, delivered 3 days ago",
        "refunded",
        "Done.",
        "[END]",
    ]
    assert (trial["score"], trace["answer"]) == (1, "Done.")


@pytest.mark.in_process
@pytest.mark.parametrize("agent", [None, {"prompt.md": "Serve the customer."}], ids=["built-in", "prompt"])
def test_the_seed_holds_a_conversation(workplace, provider, agent):
    workplace.run(shop(workplace, provider, agent=agent))
    assert_held_the_conversation(workplace)


@pytest.mark.in_process
def test_an_agent_that_can_answer_only_once_gets_a_process_for_each_turn(workplace, provider):
    once = """
    assert not hasattr(sys, "was_asked")
    sys.was_asked = True
    return f"Turn {len(inputs['messages'])}", []
    """
    workplace.run(shop(workplace, provider, agent=agent_files(once)))
    assert [(trial["answer"], trial["fault"]) for trial in workplace.trials()] == [("Turn 3", None)]


def test_an_agent_in_a_tasks_container_reaches_the_tools(containers, provider, plain_image):
    seed = ROOT / "seed-agent"
    source = (seed / "conversation_agent.py").read_text().replace("agentkit.llm", "llm")
    agent = {"task_agent.py": source, "llm.py": (seed / "agentkit/llm.py").read_text(), "prompt.md": "Serve."}
    code = REFUNDS + IN_CONTAINERS.format(image=plain_image.name)
    containers.write(shop(containers, provider, code))
    refusal = containers.command("validate", "run.yaml", code=2)
    assert "cannot use" in " ".join(refusal.split())
    containers.run(shop(containers, provider, code, agent))
    assert_held_the_conversation(containers)
