"""Every relative link in the repository's Markdown leads to a file, and every anchor to a heading."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PARSER = MarkdownIt().enable("table")


def links_in(page):
    for block in PARSER.parse(page.read_text()):
        for token in block.children or ():
            if token.type in ("link_open", "image"):
                yield token.attrs["href" if token.type == "link_open" else "src"]


def anchors_in(page):
    """GitHub drops a heading's punctuation, joins its words with hyphens, and numbers repeated headings."""
    tokens, seen = PARSER.parse(page.read_text()), Counter()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = "".join(part.content for part in tokens[position + 1].children)
            anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def is_broken(link, page):
    address = urlsplit(link)
    if address.scheme or address.netloc:
        return False
    target = page.parent / unquote(address.path) if address.path else page
    if not target.exists():
        return True
    return bool(address.fragment) and target.suffix == ".md" and unquote(address.fragment) not in anchors_in(target)


def broken_links_in(page):
    return [link for link in links_in(page) if is_broken(link, page)]


def test_every_relative_link_resolves():
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    pages = [name for name in names if (ROOT / name).is_file()]
    assert "README.md" in pages
    broken = [f"{page}: {link}" for page in pages for link in broken_links_in(ROOT / page)]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("[a](other.md#the-papers-run) [b](other.md#the-papers-run-1) [c](#own) [d](.)", []),
        ("[a](https://example.org/gone.md) `[b](gone.md)`", []),
        ("[a](gone.md) ![b](gone.png)", ["gone.md", "gone.png"]),
        ("[a](other.md#comment) [b](#the-papers-run)", ["other.md#comment", "#the-papers-run"]),
        ("| a |\n| --- |\n| [b](gone.md) |", ["gone.md"]),
    ],
)
def test_only_broken_links_are_found(tmp_path, text, broken):
    (tmp_path / "other.md").write_text("# The paper's `run`\n\n```sh\n# comment\n```\n\n## The paper's run\n")
    (page := tmp_path / "page.md").write_text(f"# Own\n\n{text}\n")
    assert broken_links_in(page) == broken
