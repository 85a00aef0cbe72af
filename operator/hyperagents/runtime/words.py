"""The words of a task or a message, for finding out whether one quotes the other."""

import re
from collections.abc import Iterator

# Thai, Japanese and Chinese put no spaces between words, so each character counts as one.
UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")


def words_in(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(text.casefold()))


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
