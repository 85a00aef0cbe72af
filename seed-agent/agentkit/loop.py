"""Lets a model call tools until it is done."""

import json

from agentkit import tools
from agentkit.llm import ContextFull, Message, chat

MOST_TURNS = 60
GATEWAY_MODEL = "openai/hyperagents"  # a run's gateway drops cache marks where the provider would refuse them


def run_with_tools(model: str, instruction: str) -> list[Message]:
    messages: list[Message] = [{"role": "user", "content": instruction}]
    for _ in range(MOST_TURNS):
        try:
            sent = marked_for_caching(messages) if model == GATEWAY_MODEL else messages
            reply, stop = chat(model, sent, tools=tools.DESCRIPTIONS)
        except ContextFull:
            if not forget_oldest(messages):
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


def marked_for_caching(messages: list[Message]) -> list[Message]:
    """Each call repeats the one before it. With this mark, providers that need one charge less for the repeat."""
    last = {"type": "text", "text": messages[-1]["content"], "cache_control": {"type": "ephemeral"}}
    return [*messages[:-1], messages[-1] | {"content": [last]}]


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
