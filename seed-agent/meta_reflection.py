"""Makes the next agent with one model call: it shows the briefing, and asks for better text."""

import itertools
import json
import re
from pathlib import Path

from agentkit.llm import ContextFull, Message, chat

MOST_CHARACTERS, SHORTEST_BRIEFING = 100_000, 1000
INSTRUCTION = """\
An agent works from the files below, and a briefing on how it does follows them. Work out what it misunderstands or does
not know, beginning with the commonest kinds of failure. Rewrite its files so that it would get right other tasks of
those kinds too. Keep what already works, any name in braces, and the form that answers must take. Write general rules,
and do not paste these tasks into the files.

{files}

{briefing}{from_the_user}
Say briefly what you change, and why.{notes}
Then give the whole new text of each file that changes, between the same tags."""
NOTES = " If you have learned something that later editors should know, write it between <notes> and </notes>."
PLACEHOLDER = re.compile(r"\{\{ *[^\W\d][\w .-]*\}\}|\{[^\W\d][\w.-]*\}")
FENCED = re.compile(r"\s*(`{3,})[\w.-]*\n(.*\n)\1\s*", re.DOTALL)


class MetaAgent:
    def __init__(self, model: str, chat_history_file: str = "") -> None:
        self.model = model

    def forward(self, repo_path: str, eval_path: str, iterations_left: int) -> None:
        def result(name: str) -> str:
            return Path(eval_path, name).read_text(encoding="utf-8")

        briefing, *from_the_user = result("README.md").partition("\n## From the person running this")
        briefing, notes = briefing[briefing.index("\n## The task\n") + 1 :], Path(eval_path, "notes.md")
        files = as_many_as_fit(Path(repo_path), json.loads(result("index.json"))["editable_text"])
        # The tag must be one that no file has.
        tags = (f"file-{number}" if number else "file" for number in itertools.count())
        tag = next(tag for tag in tags if not any(f"</{tag}>" in text for text in files.values()))
        parts = {
            "files": "\n".join(f'<{tag} name="{name}">\n{text}</{tag}>' for name, text in files.items()),
            "from_the_user": "".join(from_the_user),
            "notes": NOTES if notes.exists() else "",
        }
        later: list[Message] = []
        while len(later) <= 2:
            try:
                question = {"role": "user", "content": INSTRUCTION.format(briefing=briefing, **parts)}
                reply, ending = chat(self.model, [question, *later])
            except ContextFull:
                if len(briefing) <= SHORTEST_BRIEFING:
                    raise
                briefing = briefing[: len(briefing) // 2]
                continue
            if found := re.search(r"(?s)<notes>(.*?)</notes>", reply.get("content", "").partition(f"<{tag} ")[0]):
                notes.write_text(found[1], encoding="utf-8")
            new = rewritten(reply.get("content", ""), tag, files)
            if ending == "length":
                return
            if not (damaged := [name for name in new if has_other_placeholders(name, files[name], new[name])]):
                for name, text in new.items():
                    Path(repo_path, name).write_text(text, encoding="utf-8")
                return
            again = f"{damaged[0]} must have the same names in braces as before. Give each file again, corrected."
            later += [reply, {"role": "user", "content": again}]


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
