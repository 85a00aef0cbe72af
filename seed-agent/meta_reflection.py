"""Makes the next agent with one model call: it shows a few failed trials, and asks for better text."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

from agentkit.llm import chat

TRIALS_SHOWN, EDITS_SHOWN, MOST_CHARACTERS, TRIAL_CHARACTERS = 3, 8, 100_000, 8000
INSTRUCTION = """\
An agent works from the files below. It has just failed the trials that follow them. Work out what it misunderstood or
did not know, and rewrite its files so that it would get right other tasks of that kind too. Keep what already works,
any name in braces, and the form that answers must take. Do not copy these tasks' answers into the files.

{files}

## Failed trials
{trials}

## Earlier edits
{tried}
{from_the_user}
Say in one sentence what you change. Then give the whole new text of each file that changes, between the same tags."""
PLACEHOLDER = re.compile(r"\{\{ *[^\W\d][\w .-]*\}\}|\{[^\W\d][\w.-]*\}")
FENCED = re.compile(r"\s*(`{3,})[\w.-]*\n(.*\n)\1\s*", re.DOTALL)


class MetaAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, repo_path: str, eval_path: str, iterations_left: int) -> None:
        def result(name: str) -> str:
            return Path(eval_path, name).read_text(encoding="utf-8")

        trials = json.loads(result("focus.json"))
        failed = [trial for trial in trials if trial["score"] < 1] or trials
        files = as_many_as_fit(Path(repo_path), json.loads(result("index.json"))["editable_text"])
        # The tag must be one that no file has.
        tags = (f"file-{number}" if number else "file" for number in itertools.count())
        tag = next(tag for tag in tags if not any(f"</{tag}>" in text for text in files.values()))
        instruction = INSTRUCTION.format(
            files="\n".join(f'<{tag} name="{name}">\n{text}</{tag}>' for name, text in files.items()),
            trials="\n".join(map(as_line, failed[:TRIALS_SHOWN])),
            tried="\n".join(result("tried.md").splitlines()[-EDITS_SHOWN:]) or "None.",
            from_the_user="".join(result("README.md").partition("\n## From the person running this")[1:]),
        )
        messages = [{"role": "user", "content": instruction}]
        for _ in range(2):
            reply, ending = chat(self.model, messages)
            new = rewritten(reply.get("content", ""), tag, files)
            if ending == "length":
                return
            if not (damaged := [name for name in new if has_other_placeholders(name, files[name], new[name])]):
                for name, text in new.items():
                    Path(repo_path, name).write_text(text, encoding="utf-8")
                return
            again = f"{damaged[0]} must have the same names in braces as before. Give each file again, corrected."
            messages += [reply, {"role": "user", "content": again}]


def rewritten(reply: str, tag: str, files: dict[str, str]) -> dict[str, str]:
    """A file ends at its last closing tag before the next file, since its text may have such tags too."""
    names = "|".join(map(re.escape, files))
    _, *parts = re.split(rf'<{tag} name="({names})">\n?', reply)
    new = {}
    for name, part in zip(parts[::2], parts[1::2], strict=True):
        if text := part.rpartition(f"</{tag}>")[0]:
            fenced = None if files[name].startswith("```") else FENCED.fullmatch(text)
            new[name] = fenced[2] if fenced else text
    return new


def has_other_placeholders(name: str, old: str, new: str) -> bool:
    before = set(PLACEHOLDER.findall(old))
    return bool(before) and not name.endswith(".py") and before != set(PLACEHOLDER.findall(new))


def as_many_as_fit(folder: Path, names: list[str]) -> dict[str, str]:
    files, room = {}, MOST_CHARACTERS
    for name in names:
        if len(text := (folder / name).read_text(encoding="utf-8")) <= room:
            files[name], room = text, room - len(text)
    return files


def as_line(trial: dict[str, Any]) -> str:
    # The inputs go last, since they are what is cut.
    shown = {name: trial[name] for name in ("score", "label", "answer", "feedback", "last_words", "inputs")}
    if shown["last_words"] == shown["answer"]:
        del shown["last_words"]
    return json.dumps({k: v for k, v in shown.items() if v not in (None, "")}, ensure_ascii=False)[:TRIAL_CHARACTERS]
