"""Holds a conversation: it calls the task's tools over MCP, where the tool `message_user` speaks to the user."""

import json
import os
import urllib.request
from pathlib import Path
from typing import Any

from agentkit.llm import Message, chat, marked_for_caching
from agentkit.media import separated, with_media

PROMPT = Path(__file__).with_name("prompt.md")
# If the task has a user, these inputs have what was said so far.
HISTORY = ("messages", "conversation")


class TaskAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model
        self.messages: list[Message] = []

    def forward(self, inputs: dict[str, Any]) -> tuple[Any, list[Message]]:
        offered = mcp("tools/list")["tools"]
        tools = [as_function(tool) for tool in offered if tool["name"] != "message_user"]
        has_user = len(tools) < len(offered)
        task = {name: v for name, v in inputs.items() if name != "domain" and not (has_user and name in HISTORY)}
        task, turns, images = separated(task, prompt="")
        prompt, sections = PROMPT.read_text(encoding="utf-8"), [f"## {name}\n\n{v}" for name, v in task.items()]
        if not has_user:
            question = {"role": "user", "content": "\n\n".join(sections)}
            opening, asking = with_media([{"role": "system", "content": prompt}], question, turns, images)
            self.messages = [*opening, *asking]
            return self.reply(tools), self.messages
        opening, asking = [{"role": "system", "content": "\n\n".join([prompt, *sections])}], inputs["messages"]
        if turns or images:
            opening, asking = with_media(opening, {"role": "user", "content": ""}, [*turns, *asking], images)
        self.messages = [*opening, *asking]
        while text := self.reply(tools):
            heard = mcp("tools/call", name="message_user", arguments={"message": text})
            if heard["_meta"]["isOver"]:
                break
            self.messages.append({"role": "user", "content": heard["content"][0]["text"]})
        return text, self.messages

    def reply(self, tools: list[dict[str, Any]]) -> str:
        while True:
            reply, _ = chat(self.model, marked_for_caching(self.model, self.messages), tools=tools)
            self.messages.append(reply)
            if not reply.get("tool_calls"):
                return str(reply.get("content", "")).rpartition("</think>")[2].strip()
            for number, call in enumerate(reply["tool_calls"]):
                call["id"] = call.get("id") or f"call_{len(self.messages)}_{number}"
                self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": result_of(call)})


def as_function(tool: dict[str, Any]) -> dict[str, Any]:
    function = {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["inputSchema"]}
    return {"type": "function", "function": function}


def result_of(call: Message) -> str:
    function = call["function"]
    try:
        arguments = dict(json.loads(function["arguments"] or "{}"))
    except (ValueError, TypeError) as error:
        function["arguments"] = "{}"  # providers refuse a history that holds broken JSON
        return f"The arguments are not a JSON object ({error}). Try again."
    return str(mcp("tools/call", name=function["name"], arguments=arguments)["content"][0]["text"])


def mcp(method: str, **params: Any) -> Any:
    """The run's server keeps no session, so a request needs no handshake."""
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with urllib.request.urlopen(urllib.request.Request(os.environ["HYPERAGENTS_TOOLS"], body, headers)) as response:
        return json.load(response)["result"]
