"""Solves one task with one model call."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentkit.llm import Message, chat, marked_for_caching
from agentkit.media import from_example, separated, with_media

PROMPT = Path(__file__).with_name("prompt.md")
EXAMPLES = Path(__file__).with_name("examples.json")
AS_IN_THE_TASK = "(the same as in the last message)"
# Thinking is no answer. It may be cut off, and some servers leave out the tag that opens it.
THINKING = r"(?sm)(?:^|\A[^{\n]*?)[ \t]*<(think|thinking)>.*?(?:</\1>|\Z)|\A.*(?:^</think>|</think>(?=[ \t]*(?:$|\{)))"
# Models write LaTeX into JSON with single backslashes. JSON refuses \sqrt, and reads \frac as a form feed and "rac".
BACKSLASH = (
    r'(\\[\\"/]|\\u[0-9a-fA-F]{4})|\\(?=[^bfnrt]|[bf][a-z]|text[a-z]*\{|(?:times|theta|tau|tanh?|tfrac|tilde'
    r"|triangle|neq|nabla|notin|rho|right|rightarrow|rangle|rceil|rfloor)(?![a-z]))"
)


class TaskAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, inputs: dict[str, Any]) -> tuple[Any, list[Message]]:
        # A coding task is answered by changing files in its folder.
        folder = Path(inputs["git_tempdir"]) if "git_tempdir" in inputs else None
        files = {name: (folder / name).read_text() for name in inputs.get("solution_files", [])} if folder else {}
        prompt = PROMPT.read_text(encoding="utf-8")
        texts, turns, images = separated(inputs, prompt)
        *opening, question = conversation(prompt, {**texts, "files": files} if files else texts)
        opening, asking = with_media(opening, question, turns, images)
        opening += example_turns(prompt, inputs)
        # Writing to a cache costs extra, so only what is the same for every task is marked.
        is_fixed = not any(f"{{{name}}}" in prompt for name in [*inputs, "files"] if name not in ("domain", "labels"))
        is_fixed |= bool(opening) and opening[0]["role"] != "system"
        reply, _ = chat(self.model, [*(marked_for_caching(self.model, opening) if is_fixed else opening), *asking])
        answer = find_response(reply.get("content", ""))
        if folder and isinstance(answer, dict):
            for name in files.keys() & answer.keys():
                (folder / name).write_text(str(answer[name]), encoding="utf-8")
        return answer, [*opening, *asking, reply]


def conversation(prompt: str, inputs: dict[str, Any]) -> list[Message]:
    """`{name}` in the prompt becomes that input. The other inputs follow as JSON."""
    texts = {name: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for name, v in inputs.items()}
    rest = {name: value for name, value in inputs.items() if f"{{{name}}}" not in prompt}
    prompt = re.sub(r"\{([^{}]+)\}", lambda found: texts.get(found[1], found[0]), prompt)
    if rest != inputs and rest.keys() <= {"domain"}:
        return [{"role": "user", "content": prompt}]
    return [{"role": "system", "content": prompt}, {"role": "user", "content": json.dumps(rest, ensure_ascii=False)}]


def example_turns(prompt: str, inputs: dict[str, Any]) -> list[Message]:
    """From `examples.json`, if there is one: a list of objects with `inputs` and `answer`.

    An input in which no example differs, such as a list of labels, is sent with the task alone.
    """
    examples = json.loads(EXAMPLES.read_text(encoding="utf-8")) if EXAMPLES.exists() else []
    examples = [each | {"inputs": from_example(each["inputs"], EXAMPLES.parent)} for each in examples]
    shared = {name for name, v in inputs.items() if all(each["inputs"].get(name, v) == v for each in examples)}
    turns = []
    for example in examples:
        own = {name: value for name, value in example["inputs"].items() if name not in shared} or example["inputs"]
        own, chat_turns, images = separated(own, prompt)
        question = json.dumps(own, ensure_ascii=False)
        if len(conversation(prompt, separated(inputs, prompt)[0])) == 1:
            question = conversation(prompt, dict.fromkeys(inputs, AS_IN_THE_TASK) | own)[0]["content"]
        answer = example["answer"]
        reply = json.dumps({"response": answer}, ensure_ascii=False) if '"response"' in prompt else answer
        _, asking = with_media([], {"role": "user", "content": question}, chat_turns, images)
        turns += [*asking, {"role": "assistant", "content": reply}]
    return turns


def find_response(text: str) -> Any:
    """The `response` of the last JSON object that has one, or else the text itself."""
    if "think" in text:  # each task has a new process, so a pattern is compiled only when it is needed
        text = re.sub(THINKING, "", text)
    for start in reversed([found.start() for found in re.finditer(r'\{\s*"', text)]):
        with suppress(ValueError, KeyError):
            return response_at(text[start:])
    return text.strip()


def response_at(text: str) -> Any:
    with suppress(ValueError):
        if isinstance(files := json.JSONDecoder(strict=False).raw_decode(text)[0]["response"], dict):
            return files  # in code, a backslash and a "t" are a tab
    if "\\" in text:
        text = re.sub(BACKSLASH, lambda found: found[1] or "\\\\", text)
    response = json.JSONDecoder(strict=False).raw_decode(text)[0]["response"]
    if isinstance(response, float):  # 3.10 may be a version, and a float would make it 3.1
        written = json.JSONDecoder(strict=False, parse_float=str).raw_decode(text)[0]["response"]
        return response if written == repr(response) else written
    return response
