"""A diff in colour."""

from rich.text import Text

from hyperagents.cli.terminal.console import plain

STYLES = {"diff --git": "bold", "+++ ": "bold", "--- ": "bold", "@@": "cyan", "+": "green", "-": "red"}


def coloured(diff: str) -> Text:
    def style(line: str) -> str:
        return next((style for start, style in STYLES.items() if line.startswith(start)), "")

    return Text("\n").join(plain(line, style(line)) for line in diff.split("\n"))
