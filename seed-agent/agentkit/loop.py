"""Lets a model call tools until it is done."""

import itertools
import json

from agentkit import tools
from agentkit.llm import ContextFull, Message, chat, marked_for_caching

SHORTEST_INSTRUCTION = 4000


def run_with_tools(
    model: str, instruction: str, most_turns: int | None = None, images: list[Message] | None = None
) -> list[Message]:
    """Without `most_turns`, it may go on until the run's gateway refuses a call at the edit's limits."""
    messages: list[Message] = [{"role": "user", "content": instruction}]
    messages += [{"role": "user", "content": images}] if images else []
    for _ in itertools.islice(itertools.count(), most_turns):
        try:
            reply, stop = chat(model, marked_for_caching(model, messages), tools=tools.DESCRIPTIONS)
        except ContextFull:
            if not (forget_oldest(messages) or drop_images(messages) or halve_instruction(messages)):
                break
            continue
        calls = reply.get("tool_calls", [])
        for number, call in enumerate(calls):
            call["id"] = call.get("id") or f"call_{len(messages)}_{number}"
        messages.append(reply if calls else reply | {"content": reply.get("content") or "(nothing)"})
        messages += [{"role": "tool", "tool_call_id": call["id"], "content": call_tool(call)} for call in calls]
        if stop == "length":
            messages.append({"role": "user", "content": "Your reply was cut off. Go on, in smaller steps."})
        elif not calls:
            break
    return messages


def call_tool(call: Message) -> str:
    function = call["function"]
    try:
        arguments = dict(json.loads(function["arguments"]))
    except (ValueError, TypeError, KeyError) as error:
        function["arguments"] = "{}"  # providers refuse a history that holds broken JSON
        return f"The arguments are not a JSON object ({error}). Try again."
    try:
        return tools.FUNCTIONS[function["name"]](**arguments)
    except Exception as error:  # the model can often fix its own mistake
        return f"The call failed: {error!r}"


def forget_oldest(messages: list[Message]) -> bool:
    """Drops the older half of the turns after the instruction. False if there is none to drop."""
    turns = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    if not turns:
        return False
    del messages[turns[0] : turns[len(turns) // 2] if len(turns) > 1 else None]
    return True


def drop_images(messages: list[Message]) -> bool:
    """For when only the instruction and its images are left. False if it has none."""
    return len(messages) > 1 and bool(messages.pop())


def halve_instruction(messages: list[Message]) -> bool:
    """Keeps its start, which has the rules, and its end, which has the user's wishes. False if it is short already."""
    if len(text := messages[0]["content"]) <= SHORTEST_INSTRUCTION:
        return False
    messages[0] = {"role": "user", "content": f"{text[: len(text) * 3 // 8]}\n[...]\n{text[-(len(text) // 8) :]}"}
    return True
