"""Solves one task with one model call."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentkit.llm import Message, chat

PROMPT = Path(__file__).with_name("prompt.md")
EXAMPLES = Path(__file__).with_name("examples.json")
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
        *opening, question = conversation(prompt, {**inputs, "files": files} if files else inputs)
        messages = [*opening, *example_turns(prompt, inputs), question]
        reply, _ = chat(self.model, messages)
        answer = find_response(reply.get("content", ""))
        if folder and isinstance(answer, dict):
            for name in files.keys() & answer.keys():
                (folder / name).write_text(str(answer[name]), encoding="utf-8")
        return answer, [*messages, reply]


def conversation(prompt: str, inputs: dict[str, Any]) -> list[Message]:
    """`{name}` in the prompt becomes that input. The other inputs follow as JSON."""
    texts = {name: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for name, v in inputs.items()}
    rest = {name: value for name, value in inputs.items() if f"{{{name}}}" not in prompt}
    prompt = re.sub(r"\{([^{}]+)\}", lambda found: texts.get(found[1], found[0]), prompt)
    if rest != inputs and rest.keys() <= {"domain"}:
        return [{"role": "user", "content": prompt}]
    return [{"role": "system", "content": prompt}, {"role": "user", "content": json.dumps(rest, ensure_ascii=False)}]


def example_turns(prompt: str, inputs: dict[str, Any]) -> list[Message]:
    """From `examples.json`, if there is one: a list of objects with `inputs` and `answer`."""
    turns = []
    for example in json.loads(EXAMPLES.read_text(encoding="utf-8")) if EXAMPLES.exists() else ():
        answer = example["answer"]
        reply = json.dumps({"response": answer}, ensure_ascii=False) if '"response"' in prompt else answer
        turns += [conversation(prompt, inputs | example["inputs"])[-1], {"role": "assistant", "content": reply}]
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
