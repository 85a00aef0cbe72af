"""Scripted conversations on tau2's real tasks, right and wrong, and a model that plays both sides and the judge."""

import ast
import json
import re
from dataclasses import dataclass

from support.provider import is_probe, replying

STOP = "###STOP###"
WRITES = ("cancel", "exchange", "modify", "return", "update", "book", "send")
LOOK = {"name": "calculate", "arguments": {"expression": "1 + 1"}}
BAD = {"name": "get_order_details", "arguments": {"order_id": "#NONE"}}


def calls(*made, remark=None):
    """One message with these tool calls."""
    functions = [{"name": each["name"], "arguments": json.dumps(each["arguments"])} for each in made]
    listed = [{"id": f"call_{n}", "type": "function", "function": each} for n, each in enumerate(functions)]
    return {"content": remark, "tool_calls": listed}


def says(text):
    return {"content": text}


@dataclass
class Script:
    name: str
    domain: str
    task: dict
    reward: int
    agent: list
    user: list

    @property
    def scenario(self):
        scenario = self.task["user_scenario"]
        return [squashed(text) for text in (scenario["persona"], *scenario["instructions"].values()) if text]


def squashed(text):
    return "".join(text.split())


def actions(task):
    return task["evaluation_criteria"]["actions"]


def writes(task):
    return [each for each in actions(task) if each["name"].startswith(WRITES)]


def phrases(task):
    return "Done. " + " and ".join(task["evaluation_criteria"].get("communicate_info") or ())


def is_judged(task):
    return bool(task["evaluation_criteria"].get("nl_assertions"))


def has_one_plain_write(task):
    return len(writes(task)) == 1 and not is_judged(task)


def with_arguments(action, **changed):
    return action | {"arguments": action["arguments"] | changed}


def all_scripts(bench):
    """Each has a task of its own, from tau2's train split."""
    scripts, train = [], {}
    for domain in ("retail", "airline", "telecom"):
        folder = bench / "data/tau2/domains" / domain
        ids = json.loads((folder / "split_tasks.json").read_text())["train"]
        train[domain] = [each for each in json.loads((folder / "tasks.json").read_text()) if each["id"] in ids]

    def pick(name, domain, reward, suits):
        for task in filter(suits, train[domain]):
            new = Script(name, domain, task, reward, [], [says(f"Hello, this is <{name}>.")])
            if not any({*new.scenario} <= {*s.scenario} or {*s.scenario} <= {*new.scenario} for s in scripts):
                scripts.append(new)
                return new
        raise AssertionError(f"no task is left for {name}")

    def add(name, reward, make, suits=has_one_plain_write, *, domain="retail", words=None, chat=0, ending=STOP):
        """`make` gives the agent's calls. It then says its last words, after `chat` idle turns."""
        script = pick(name, domain, reward, suits)
        made = [each if "content" in each else calls(each) for each in make(script.task)]
        script.agent += [*made, *[says("One moment.")] * chat, says(words or phrases(script.task))]
        script.user += [*[says("Go on.")] * chat, says(f"Bye. {ending}")]

    def is_a(name):
        return lambda task: [each["name"] for each in writes(task)] == [name]

    def also_moves_house(task):
        place = dict.fromkeys(("address1", "address2", "city", "state", "country", "zip"), "1")
        return [*actions(task), {"name": "modify_user_address", "arguments": {"user_id": "noah_brown_6181"} | place}]

    cancels = is_a("cancel_pending_order")
    add("right", 1, actions)
    add("right with several writes", 1, actions, lambda task: len(writes(task)) > 2)
    add("right and judged", 1, actions, is_judged)
    add("judge objects", 0, actions, is_judged, words="RUDE words")
    add("only the write", 1, writes)
    add("parallel calls", 1, lambda task: [calls(*actions(task), remark="Let me see.")])
    add("write repeated", 1, lambda task: writes(task) * 2, cancels)
    add("nothing done", 0, lambda _: [])
    add("one write missing", 0, lambda task: writes(task)[:-1], lambda task: len(writes(task)) == 2)
    add("wrong order", 0, lambda task: [with_arguments(writes(task)[0], order_id="#W0000000")])
    add("argument missing", 0, lambda task: [writes(task)[0] | {"arguments": {}}])
    add("extra write", 0, also_moves_house)
    add("unknown tool", 1, lambda task: [{"name": "teleport", "arguments": {"to": "x"}}, *writes(task)])
    add("9 errors", 1, lambda task: [*[BAD] * 9, *writes(task)])
    add("10 errors", 0, lambda task: [*writes(task), *[BAD] * 10])
    add("199 steps", 1, lambda task: [*[LOOK] * 47, *writes(task)], chat=50)
    add("201 steps", 0, lambda task: [*[LOOK] * 48, *writes(task)], chat=50)
    add("never ends", 0, writes, chat=110)
    add("transferred", 1, writes, ending="###TRANSFER###")
    add("out of scope", 0, lambda _: [], ending="###OUT-OF-SCOPE###")

    def tells(task):
        return task["evaluation_criteria"]["communicate_info"]

    def with_bags_as_text(task):
        return [
            with_arguments(each, total_baggages=str(bags))
            if (bags := each["arguments"].get("total_baggages"))
            else each
            for each in actions(task)
        ]

    def adds_bags(task):
        return "update_reservation_baggages" in [each["name"] for each in writes(task)]

    add("airline right", 1, actions, tells, domain="airline")
    add("phrase left out", 0, actions, tells, domain="airline", words="Done.")
    add("argument outside the schema", 0, with_bags_as_text, adds_bags, domain="airline")
    add("rightly refused", 1, lambda _: [], lambda task: not writes(task) and not tells(task), domain="airline")
    add("wrongly refused", 0, lambda _: [], writes, domain="airline")

    def add_telecom(name, reward, make, suits=lambda task: len(actions(task)) > 1):
        script = pick(name, "telecom", reward, suits)
        for action in make(actions(script.task)):
            if action["requestor"] == "user":
                script.agent.append(says("Please try this."))
                script.user += [calls(action), says("I have.")]
            else:
                script.agent.append(calls(action))
        script.agent.append(says("That is all."))
        script.user.append(says(STOP))

    def has_both_sides(task):
        return len({each["requestor"] for each in actions(task)}) == 2

    def needs_the_calls(task):
        return "ACTION" in task["evaluation_criteria"]["reward_basis"]

    add_telecom("telecom right", 1, list, has_both_sides)
    add_telecom("telecom transfer", 1, list, needs_the_calls)
    add_telecom("transfer left out", 0, lambda _: [], needs_the_calls)
    add_telecom("agent uses the phone", 0, lambda made: [a | {"requestor": "assistant"} for a in made], has_both_sides)
    add_telecom("user errs 10 times", 0, lambda made: [*made, *[BAD | {"requestor": "user"}] * 10])
    return scripts


def played(scripts, request):
    """For the provider's `fault_for`. The model's name says whether it is the agent or the user. Any other judges."""
    messages = request["messages"]
    if is_probe(request):
        return None
    text, said = (
        "\n".join(str(each.get("content")) for each in messages),
        sum(m["role"] == "assistant" for m in messages),
    )
    if request["model"] == "agent":
        (script,) = (each for each in scripts if f"this is <{each.name}>" in text)
        reply = script.agent[said - 1]  # the greeting is not in the script
    elif request["model"] == "user":
        heard = squashed(messages[0]["content"])
        (script,) = (each for each in scripts if all(part in heard for part in each.scenario))
        reply = script.user[said]
    else:
        outcomes = ast.literal_eval(re.search(r"expectedOutcomes:\s*(\[.*\])", text, re.DOTALL)[1])
        results = [{"expectedOutcome": o, "reasoning": "So.", "metExpectation": "RUDE" not in text} for o in outcomes]
        reply = says(json.dumps({"results": results}))
    finish = "tool_calls" if "tool_calls" in reply else "stop"
    return replying(finish, message={"role": "assistant"} | reply)
