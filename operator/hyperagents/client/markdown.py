"""Puts text that a model or a user wrote into Markdown, so that it stays text on GitHub and in a commit message.

Escaping is not enough. GitHub finds mentions and references after it has rendered the Markdown, and in a commit
message it finds them, and CI markers, even between backticks. So those are also broken up, visibly.
"""

import re
from collections.abc import Iterable, Sequence

from hyperagents.client.wording import visible

# The places where a space breaks up @name, #12, GH-12, https://host and www.host.
INSIDE_A_REFERENCE = re.compile(r"(?<=@)(?=\S)|(?<=#)(?=\d)|(?<=gh-)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)
SKIP_MARKER = re.compile(r"\[(?=[^\[\]]{0,30}(?:skip|no[ _-]ci)[^\[\]]{0,30}\])([^\[\]]*)\]", re.IGNORECASE)
AZURE_SKIP_MARKER = re.compile(r"(?<=NO)_(?=CI)", re.IGNORECASE)
# An underscore between two letters or digits is never emphasis.
INLINE_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
# The character that would make the line a heading, a list, a rule or a trailer such as Signed-off-by.
LINE_MARKUP = re.compile(r"^(|\d+(?=[.)](?: |$))|\w+(?:-\w+)+ ?(?=:))((?<=^)[-+#=/]|(?<=.)[.):])")


def text(words: str) -> str:
    """One line of plain text, for a paragraph, a list item or a table's cell."""
    return LINE_MARKUP.sub(r"\1\\\2", INLINE_MARKUP.sub(r"\\\g<0>", inert(words)))


def code(words: str) -> str:
    """One line in a code span, for a name or a path. In a table's cell, use `text`."""
    if not (line := inert(words)):
        return ""
    fence = "`" * (1 + max(map(len, re.findall(r"`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already, so pass what others wrote through `text`."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def inert(words: str) -> str:
    """One line for where Markdown is not read, such as a commit's subject."""
    line = AZURE_SKIP_MARKER.sub(" ", visible(" ".join(words.split())))
    while SKIP_MARKER.search(line):
        line = SKIP_MARKER.sub(r"(\1)", line)
    return INSIDE_A_REFERENCE.sub(" ", line)
