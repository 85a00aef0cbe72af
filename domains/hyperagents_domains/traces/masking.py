"""Replaces the credentials in recorded conversations with masks.

The library redact-secret knows the forms of keys and tokens, and has no network code. This module adds what only a
conversation shows: the name of a tool's argument, a password in a sentence, and the same secret said again elsewhere.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import redact_secret

Place = tuple[int, int]
Change = Callable[[str, str], str]
"""From a text, and the key that it is stored under, to the text that replaces it."""

MASK = re.compile(r"\[secret(?:-[0-9a-f]{8})?\]")
# The library takes quadratic time on some texts, so it gets overlapping windows.
WINDOW, OVERLAP = 6000, 2000
LONGEST_REPEATED = 256

PASSWORD_NAME = re.compile(
    r"(pass(word|wd|phrase|code)|(api|access|secret|private)_?key|client_?secret|(^|_)(pin|otp|cvv|cvc))\d?$"
)
# These also name harmless things, as in `token: "ETH"`, so the value must look like a key too.
KEY_NAME = re.compile(r"(token|secret|authorization|cookie|credentials?|(^|_)(auth|pwd|pass))$")
CURSOR_NAME = re.compile(r"(page|next|continuation|pagination|cursor|sync|idempotency|boarding)_?(token|pass)$")
QUOTED_SETTING = re.compile(r"""(?<![\w-])([\w-]{3,60})\\*+["']?[ \t]?[:=][ \t]?\\*+(["'])((?:(?!\2)[^\\\n]){1,256})""")
TOLD_PASSWORD = re.compile(
    r"""(?:pass(?:word|wd|phrase|code)|\bpin)(?:[ ](?:is|was|to):?[ ]|[ ]?[:=][ ]?)["'`]?([^\s"'`\\&]{4,256})""",
    re.IGNORECASE,
)
OTHER_FORMS = [
    # It also finds a block that is cut off, or longer than a window.
    re.compile(
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\+[rn])*+[A-Za-z0-9+/=]{16,}+)++"
        r"(?:(?:\s|\\+[rn])*+[A-Za-z0-9+/=]{0,15}(?:\s|\\+[rn])*+-----END [A-Z ]{0,40}-----)?)"
    ),
    re.compile(r"(?<![\w-])(eyJ[\w-]{8,}+\.eyJ[\w-]++\.[\w-]*+)"),
    # The library knows these keys only at their usual lengths, and one may be cut off.
    re.compile(r"(?<![\w-])(sk-(?=[\w-]*\d)(?=[\w-]*[A-Z])[\w-]{32,}+)"),
    re.compile(r"(?:AccountKey|SharedAccessKey|[?&]sig)=([A-Za-z0-9+/%]{20,}+=*)"),
    re.compile(r"://[^\s:/@]{0,256}+:([^\s/@]{1,256}+)@"),
]
# What is said about a password, or stands in a message's structure. It must not be masked wherever it occurs.
PLAIN_WORDS = re.compile(
    r"(password|secret|required|optional|missing|invalid|incorrect|expired|changed|updated|unknown|redacted|none|null"
    r"|assistant|system|function|string|object|number|integer|boolean|[*x•]+)[.,]?",
    re.IGNORECASE,
)


class Masker:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    @property
    def count(self) -> int:
        """How many different credentials have been masked."""
        return len(self._seen)

    def masked(self, value: Any) -> Any:
        """A copy of a JSON value. Give it a whole conversation: a secret found in one part is masked in all parts."""
        secrets: set[str] = set()
        places = cache(lambda text, key: _joined(list(_places(text, key))))

        def find(text: str, key: str) -> str:
            secrets.update(text[start:end] for start, end in places(text, key))
            return text

        _changed(value, find)
        if not secrets:
            return value
        self._seen.update(map(_digest, secrets))
        repeats = _Repeats(secrets)
        return _changed(value, lambda text, key: _with_masks(text, [*places(text, key), *repeats.places(text)]))


def _changed(value: Any, change: Change, key: str = "") -> Any:
    if isinstance(value, dict):
        return {change(str(name), ""): _changed(each, change, str(name)) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_changed(each, change, key) for each in value]
    if isinstance(value, int) and not isinstance(value, bool) and _is_named_as_secret(key, str(value)):
        return change(str(value), key)
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # then it is searched as text
            held = json.loads(value, parse_constant=str)
            changed = _changed(held, change, key)
            return value if changed == held else json.dumps(changed, ensure_ascii=False)
    return change(value, key)


def _places(text: str, key: str) -> Iterator[Place]:
    for start, end in _suspects(text, key):
        is_masked = MASK.search(text, max(start - 1, 0), end + 1)
        if start < end and not is_masked and not PLAIN_WORDS.fullmatch(text, start, end):
            yield start, end


def _suspects(text: str, key: str) -> Iterator[Place]:
    if _is_named_as_secret(key, text):
        scheme = re.match(r"(Bearer|Basic|Token) ", text, re.IGNORECASE)
        yield scheme.end() if scheme else 0, len(text)
    if len(text) < 8 or re.match(r"data:(image|audio)/[\w.+-]+;base64,", text):
        return
    for offset in range(0, max(len(text) - OVERLAP, 1), WINDOW - OVERLAP):
        window = text[offset : offset + WINDOW].encode(errors="replace").decode()  # without lone surrogates
        yield from ((offset + found.start, offset + found.end) for found in redact_secret.scan(window))
    for form in OTHER_FORMS:
        yield from (match.span(1) for match in form.finditer(text))
    for match in QUOTED_SETTING.finditer(text):
        if _is_named_as_secret(match[1], match[3]) and not re.match(r"(Bearer|Basic) ", match[3]):
            yield match.span(3)
    for match in TOLD_PASSWORD.finditer(text):
        word = match[1].rstrip(".,;:?)")
        if re.search(r"[\d@#$%^_]|[a-z][A-Z]", word) and "://" not in word:
            yield match.start(1), match.start(1) + len(word)


def _is_named_as_secret(key: str, value: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", key[-60:]).lower()
    if PASSWORD_NAME.search(name):
        return True
    looks_like_key = len(value) >= 8 and not value.startswith("/") and re.search(r"\d|[a-z][A-Z]", value)
    return bool(KEY_NAME.search(name) and not CURSOR_NAME.search(name) and looks_like_key)


class _Repeats:
    """Finds known secrets as whole words, in a time that does not grow with their number."""

    def __init__(self, secrets: set[str]) -> None:
        self._secrets = secrets
        self._lengths: dict[str, set[int]] = {}
        for secret in secrets:
            if (6 if secret.isalpha() else 4) <= len(secret) <= LONGEST_REPEATED:
                self._lengths.setdefault(secret[:4], set()).add(len(secret))

    def places(self, text: str) -> Iterator[Place]:
        for word in re.finditer(r"(?<![A-Za-z0-9])\S|(?<=\\[nt])\S", text):
            start = word.start()
            for end in (start + length for length in self._lengths.get(text[start : start + 4], ())):
                if end <= len(text) and text[start:end] in self._secrets and not text[end : end + 1].isalnum():
                    yield start, end


def _joined(places: list[Place]) -> list[Place]:
    joined: list[Place] = []
    for start, end in sorted(places):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _with_masks(text: str, places: list[Place]) -> str:
    pieces, done = [], 0
    for start, end in _joined(places):
        pieces += [text[done:start], _mask(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def _mask(secret: str) -> str:
    """It depends on the secret alone. Only a key that is too random to guess gets a digest, which tells keys apart."""
    changes_of_kind = len(re.findall(r"[a-z]+|[A-Z][a-z]*|\d+", secret))
    return f"[secret-{_digest(secret).hex()[:8]}]" if len(secret) >= 20 and changes_of_kind >= 10 else "[secret]"


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
