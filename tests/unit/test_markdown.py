"""What a model or a user wrote stays text, as a Markdown parser and a code host read it."""

import random
import re

import pytest
from markdown_it import MarkdownIt

from hyperagents.client import markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
LIVE = re.compile(
    r"@\w|#\d|gh-\d|://|www\.|\[(skip ci|ci skip|no ci|skip actions)\]|NO_CI|[\x00-\x1f\x7f\u202e\u200b]", re.IGNORECASE
)
PIECES = [
    *("@octocat", "@org/team", "fixes #1", "GH-2", "a/b#3", "&#64;x", "&commat;x", "me@example.com"),
    *("[a](https://example.com)", "![a](//example.com/a.png)", "<https://example.com>", "www.example.com", "[a]: b"),
    *("<img src=x>", "<!--", "[skip ci]", "[CI SKIP]", "[no\nci]", "[[skip ci]]", "***NO_CI***", "$x$", "[^1]"),
    *("\n\nSigned-off-by: A", "\x1b[2J", "\0", "\r", "\u202e", "\u200b", "\u2028", "```", "~~~", "---", "===", "1. "),
    *"\\`*_|#>-+ a1:)(",
]
TEXTS = [*PIECES, *("".join(random.Random(seed).choices(PIECES, k=1 + seed % 6)) for seed in range(400))]


def inline_parts(source: str, blocks: list[str]) -> list[tuple[str, str]]:
    tokens = PARSER.parse(source)
    assert [token.tag for token in tokens if token.nesting == 1] == blocks, source
    return [(each.type, each.content) for each in [t for t in tokens if t.type == "inline"][-1].children or ()]


def test_any_text_is_read_back_as_one_piece_of_text_with_nothing_live() -> None:
    for words in filter(str.strip, TEXTS):
        line, written = markdown.inert(words), markdown.text(words)
        assert not LIVE.search(line + " " + written + " " + markdown.code(words)), words
        assert inline_parts(written, ["p"]) == inline_parts(f"- {written}", ["ul", "li", "p"]) == [("text", line)]
        cells = ["table", "thead", "tr", "th", "tbody", "tr", "td"]
        assert inline_parts(markdown.table(["Task"], [[written]]), cells) == [("text", line)]
        assert inline_parts(markdown.code(words), ["p"]) == [("code_inline", line)]


@pytest.mark.parametrize(
    ("words", "written"),
    [
        ("tasks: 3 of 40 (7.5%) are in task_agent.py", "tasks: 3 of 40 (7.5%) are in task_agent.py"),
        ("0.750 für 日本語", "0.750 für 日本語"),
        ("Ask @octocat,\nfixes #1 [skip ci]", "Ask @ octocat, fixes # 1 (skip ci)"),
        ("Co-authored-by: A", r"Co-authored-by\: A"),
    ],
)
def test_text_stays_easy_to_read_unrendered(words: str, written: str) -> None:
    assert markdown.text(words) == written
