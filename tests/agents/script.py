"""The models of an example, for the scripted provider. Standard library only, so that it also runs in a Pod."""

import json
import re
import secrets
import sys
from dataclasses import dataclass, field
from pathlib import Path

from support.provider import Provider, is_probe, replying

SHELL = "shell"


def lesson(file):
    """What the edit adds to this file."""
    return f"A lesson for {Path(file).name}."


def offered(tools):
    """The tools of a request in any protocol, with those in namespaces."""
    for tool in tools:
        yield from offered(tool["tools"]) if tool.get("type") == "namespace" else [tool.get("function", tool)]


def find_tool(request, name):
    items = request["input"] if isinstance(request.get("input"), list) else []
    tools = [*request.get("tools", ()), *(t for i in items if i.get("type") == "additional_tools" for t in i["tools"])]
    return next((tool for tool in offered(tools) if re.fullmatch(rf"(\w+(__|\.))?{name}", tool.get("name", ""))), None)


def calling(tool, arguments):
    function = {"name": tool["name"], "arguments": json.dumps(arguments)}
    message = {"role": "assistant", "content": None}
    message["tool_calls"] = [{"id": f"call_{secrets.token_hex(6)}", "type": "function", "function": function}]
    return replying("tool_calls", message=message)


def call(request, name, arguments):
    """Like a real model, it calls only what it is offered. None if that tool is not."""
    if name != SHELL:
        return (tool := find_tool(request, name)) and calling(tool, arguments)
    if tool := find_tool(request, "[Bb]ash"):
        return calling(tool, {"command": arguments})
    if tool := find_tool(request, "exec"):  # Codex's, which takes JavaScript as free text
        schema = tool.get("parameters") or tool.get("input_schema") or {"properties": ["free text"]}
        (parameter,) = schema["properties"]
        return calling(tool, {parameter: f"text(await tools.exec_command({json.dumps({'cmd': arguments})}))"})
    return None


def with_custom_calls(reply):
    """In Responses, a call with free text is an item of its own kind."""
    for item in reply.get("output", ()):
        if item["type"] == "function_call" and "free text" in json.loads(item["arguments"]):
            item |= {"type": "custom_tool_call", "input": json.loads(item.pop("arguments"))["free text"]}
    return reply


@dataclass
class Script:
    """The meta model runs `edit`. The others take `steps`, and are right only if they are shown all of `needs`."""

    meta_model: str
    edit: str
    labels: dict
    """By the task's input."""
    steps: list
    """Tools and their arguments. `ANSWER!` stands for the answer, there and in `says`."""
    says: str
    needs: list
    again: tuple = ()
    """A command that the meta model then repeats, and the text in its output that ends that."""
    spoken: set = field(default_factory=set)
    """The protocols in which the task agent's requests came."""

    def direct(self, provider):
        provider.fault_for, provider.amend = self.reply_to, self.amend

    def amend(self, reply):
        if reply["model"] != self.meta_model and '"OK"' not in json.dumps(reply):  # which only a probe is told
            self.spoken.add({"chat.completion": "Chat", "response": "Responses", None: "Messages"}[reply.get("object")])
        return with_custom_calls(reply)

    def reply_to(self, request):
        if is_probe(request):
            return None
        taken = sum(message["role"] == "tool" for message in request["messages"])
        if request["model"] == self.meta_model:
            outputs = json.dumps([message for message in request["messages"] if message["role"] == "tool"])
            if self.again and 0 < taken < 20 and self.again[1] not in outputs:
                return call(request, SHELL, self.again[0])
            return (not taken and call(request, SHELL, self.edit)) or replying("stop", "I have made my change.")
        text = json.dumps(request["messages"])
        label = next((label for task, label in self.labels.items() if task in text), None)
        wrong = next(other for other in self.labels.values() if other != label)
        answer = label if label and all(each in text for each in self.needs) else wrong
        steps = json.loads(json.dumps(self.steps).replace("ANSWER!", answer))
        step = taken < len(steps) and call(request, *steps[taken])
        return step or replying("stop", self.says.replace("ANSWER!", answer))


if __name__ == "__main__":
    server = Provider(("", 8000))
    server.key = sys.argv[2]
    Script(**json.loads(Path(sys.argv[1]).read_text())).direct(server)
    server.serve_forever()
