"""Files between tags, in a request to the meta model and in its reply. A file may hold any text, these tags too."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping

USUAL_TAG = "file"
FENCED = re.compile(r"(`{3,}|~{3,}) *([\w.-]*) *\r?\n(.*\n)\1", re.DOTALL)
PROSE_LANGUAGES = ("", "markdown", "md", "text", "txt", "plaintext", "prompt")


def tag_for(texts: Iterable[str]) -> str:
    """One that none of the texts has."""
    whole = "\n".join(texts)
    tags = itertools.chain([USUAL_TAG], (f"{USUAL_TAG}-{number}" for number in itertools.count(1)))
    return next(tag for tag in tags if f"<{tag}" not in whole and f"</{tag}>" not in whole)


def as_blocks(texts: Mapping[str, str], tag: str) -> str:
    ended = {name: text if text.endswith("\n") else f"{text}\n" for name, text in texts.items()}
    return "\n".join(f'<{tag} name="{name}">\n{text}</{tag}>' for name, text in ended.items())


def blocks_in(reply: str, tag: str, names: Collection[str]) -> dict[str, str | None]:
    """By name. None stands for a file whose end is missing.

    The model may write the tags inside a file too. So a file ends at its last closing tag before the next file.
    """
    tag = tag if f'<{tag} name="' in reply else USUAL_TAG
    blocks: dict[str, str | None] = {}
    name, start, depth, closed_at = None, 0, 0, 0
    for mark in re.finditer(rf'<{tag} name="([^"\n]+)">(?:\r?\n)?|</{tag}>', reply):
        if mark[1]:
            follows_a_file = depth <= 0 and (mark[1] in names or not reply[closed_at : mark.start()].strip())
            if name is None or follows_a_file:
                name, start, depth = mark[1], mark.end(), 0
            blocks[name], depth = None, depth + 1
        elif name:
            depth, closed_at = depth - 1, mark.end()
            if re.compile(rf"[ \t`]*(?:\r?\n|<{tag} |\Z)").match(reply, closed_at) or reply[mark.start() - 1] == "\n":
                blocks[name] = reply[start : mark.start()]
    return blocks


def outside_blocks(reply: str) -> str:
    """What stands before the first file and after the last."""
    return re.sub(rf'(?s)<({USUAL_TAG}(?:-\d+)?) name="(?:.*</\1>|.*)', "\n", reply)


def without_fence(new: str, old: str) -> str:
    """Models like to wrap a whole file in a code fence. A file may also begin and end with fences of its own."""
    if not (found := FENCED.fullmatch(new.strip())):
        return new
    fence, language, inner = found.groups()
    if old.lstrip().startswith(fence[:3]):
        is_wrapper = inner.lstrip().startswith(fence[:3])
    else:
        is_wrapper = language.lower() in PROSE_LANGUAGES or fence not in inner
    return inner if is_wrapper else new
