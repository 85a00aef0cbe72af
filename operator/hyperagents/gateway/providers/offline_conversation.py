"""The `offline` model in a conversation: as the user, as the agent, and as the editor of the agent's prompt.

The user reads out its scenario: the first sentence, and the rest if it is asked a question. The agent calls a tool when
a keyword rule in its prompt says so, and takes the arguments from the user's words. The editor writes such rules for
the tools that the feedback on failed trials names. None of them knows any answer.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json

CALL_RULE = re.compile(r'^- If the user mentions "(\w+)", call: ([\w-]+)$', re.MULTILINE)
SCENARIO = re.compile(r"^<scenario>$(.*?)^</scenario>", re.DOTALL | re.MULTILINE)
LISTED_TOOL = re.compile(r'^  - \{"name": "([\w-]+)"', re.MULTILINE)
RULES_PER_EDIT = 3
NO_RULE = "I am sorry, but I have no rule for that."


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def words_of(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.casefold()))


def as_user(messages: Sequence[Json]) -> Json | None:
    """None unless the system message has a scenario to play."""
    instruction = text_of(messages[0])
    if messages[0]["role"] != "system" or not (scenario := SCENARIO.search(instruction)):
        return None
    first, *rest = re.split(r"(?<=[.!?])\s+", scenario[1].strip(), maxsplit=1)
    turns = sum(message["role"] == "assistant" for message in messages)
    if not turns:
        return {"content": first}
    if turns == 1 and rest and "?" in text_of(messages[-1]):
        return {"content": rest[0]}
    ending = re.search(r"\[[A-Z_-]+\]|###[A-Z_-]+###", SCENARIO.sub("", instruction))
    return {"content": f"Goodbye. {ending[0] if ending else ''}".strip()}


def as_agent(messages: Sequence[Json], functions: Sequence[Json]) -> Json | None:
    """Calls each tool at most once. None if no rule applies."""
    schemas = {each.get("name"): each.get("parameters") or {} for each in functions}
    heard = "\n".join(CALL_RULE.sub("", text_of(each)) for each in messages if each["role"] == "user")
    called = {call["function"].get("name") for each in messages for call in each.get("tool_calls") or ()}
    words = words_of(heard)
    for word, tool in CALL_RULE.findall("\n".join(map(text_of, messages))):
        if word in words and tool in schemas and tool not in called:
            return _call(tool, schemas[tool], heard, len(called))
    return {"content": f"Done: {text_of(messages[-1])}"} if messages[-1]["role"] == "tool" else None


def _call(tool: str, schema: Json, heard: str, number: int) -> Json:
    arguments = {name: _value(schema.get("properties", {}).get(name, {}), heard) for name in schema.get("required", ())}
    if missing := [name for name, value in arguments.items() if value is None]:
        return {"content": f"What is the {missing[0].replace('_', ' ')}?"}
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}


def _value(schema: Json, heard: str) -> Any:
    """A choice that was mentioned, or the last number, or for text the last word with a digit, as ids have."""
    found: list[Any] = re.findall(r"[\w#-]*\d[\w-]*", heard)
    if "enum" in schema:
        found = [each for each in schema["enum"] if str(each).casefold() in heard.casefold()]
    elif schema.get("type") in ("integer", "number"):
        found = [float(each) if "." in each else int(each) for each in re.findall(r"\b\d{1,15}(?:\.\d+)?\b", heard)]
    return found[-1] if found else None


@dataclass(frozen=True)
class _Trial:
    words: set[str]
    """What the user said first."""
    called: set[str]
    wanted: set[str]


def with_call_rules(prompt: str, briefing: str) -> str:
    """Removes the rules that misled, and adds the words that go only with a tool that should have been called."""
    trials = list(_trials(briefing, LISTED_TOOL.findall(briefing)))

    def misleads(word: str, tool: str) -> bool:
        return any(word in each.words and tool not in each.wanted for each in trials)

    for rule in CALL_RULE.finditer(prompt):
        if misleads(rule[1], rule[2]):
            prompt = prompt.replace(f"{rule[0]}\n", "").removesuffix(f"\n{rule[0]}")
    missed = [(each.words, tool) for each in trials for tool in sorted(each.wanted - each.called)]
    for _ in range(RULES_PER_EDIT):
        counts = Counter((word, tool) for words, tool in missed for word in words)
        new = [rule for rule in counts if not misleads(*rule) and f'"{rule[0]}"' not in prompt]
        if not new:
            break
        word, tool = max(new, key=lambda rule: (counts[rule], len(rule[0]), rule))
        prompt += f'\n- If the user mentions "{word}", call: {tool}'
        missed = [(words, other) for words, other in missed if word not in words or other != tool]
    return prompt


def _trials(briefing: str, tools: Sequence[str]) -> Iterator[_Trial]:
    for line in briefing.split("\n"):
        with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
            trial = json.loads(line)
            turns = [turn.partition(": ") for turn in trial["conversation"]["turns"]]
            called = {text.partition("(")[0] for kind, _, text in turns if kind == "call"}
            named = {tool for tool in tools if tool.casefold() in trial.get("feedback", "").casefold()}
            said = [text for kind, _, text in turns if kind == "user"]
            yield _Trial(words_of(said[0]), called, called if trial["score"] == 1 else named - called)
