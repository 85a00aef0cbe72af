"""The tools that a model can call. Each takes keyword arguments and returns text."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

SHELL = "bash" if shutil.which("bash") else "sh"
SHELL_SECONDS = 120
MOST_CHARACTERS = 20_000
TRY_DRAFT = os.environ.get("HYPERAGENTS_TRY_DRAFT", "")  # set in an edit that may try drafts


def bash(command: str) -> str:
    with tempfile.TemporaryFile() as output:
        shell = subprocess.Popen(
            [SHELL, "-c", command], stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        try:
            ending = f"[exit code {shell.wait(SHELL_SECONDS)}]"
        except subprocess.TimeoutExpired:
            ending = f"[stopped after {SHELL_SECONDS} s]"
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        size, half = output.tell(), MOST_CHARACTERS // 2
        output.seek(0)
        text = output.read(MOST_CHARACTERS if size <= MOST_CHARACTERS else half)
        if size > MOST_CHARACTERS:
            output.seek(size - half)
            text += f"\n[{size - 2 * half} bytes left out]\n".encode() + output.read(half)
    return f"{text.decode(errors='replace')}\n{ending}"


def editor(path: str, new: str, old: str = "") -> str:
    file = Path(path)
    if old:
        text = file.read_text(encoding="utf-8")
        if text.count(old) != 1:
            return f"Nothing changed: `old` occurs {text.count(old)} times, and must occur once."
        new = text.replace(old, new)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(new, encoding="utf-8")
    return f"Wrote {path}."


def try_draft(count: str = "", tasks: str = "") -> str:
    """Not through `bash`, since its trials may take longer than a command may."""
    ids = tasks if isinstance(tasks, list) else filter(None, map(str.strip, (tasks or "").split("\n")))
    argv = [TRY_DRAFT, *([f"--count={count}"] if count else []), *(f"--task={each}" for each in ids)]
    ended = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return (ended.stdout + ended.stderr).decode(errors="replace")[:MOST_CHARACTERS]


def describe(name: str, purpose: str, required: list[str], **arguments: str) -> dict[str, Any]:
    properties = {argument: {"type": "string", "description": text} for argument, text in arguments.items()}
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "description": purpose, "parameters": parameters}}


FUNCTIONS: dict[str, Callable[..., str]] = {"bash": bash, "editor": editor}
DESCRIPTIONS = [
    describe("bash", "Runs a command in a new shell. Long output is cut.", ["command"], command="The command."),
    describe(
        "editor",
        "Replaces one piece of a file, or writes a whole file.",
        ["path", "new"],
        path="The file.",
        old="The exact text to replace. Leave it out to write the whole file.",
        new="The new text.",
    ),
]
if TRY_DRAFT:
    FUNCTIONS["try_draft"] = try_draft
    DESCRIPTIONS.append(
        describe(
            "try_draft",
            "Runs try-draft, with no time limit: scores the repository as it is now on train tasks, beside its parent.",
            [],
            count="How many tasks. Leave it out for a mix of tasks that the parent fails and passes.",
            tasks="The ids of particular train tasks, one on each line.",
        )
    )
