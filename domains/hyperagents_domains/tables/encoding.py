"""A text file's encoding, where the user has not named it."""

import re
from pathlib import Path

UTF_8, WESTERN = "utf-8", "cp1252"
SAMPLE_BYTES = 200_000
# A few accented letters fit many encodings, and chardet alone takes "naïve" for Latvian. Another encoding than the
# commonest needs this many distinct bytes beyond ASCII, and to fit this many times better.
LEAST_EVIDENCE, WESTERN_ODDS = 4, 2


def detect_encoding(path: Path) -> str:
    sample = _telling_part(path)
    if not sample:
        return UTF_8
    if b"\0" not in sample and sum(byte > 127 for byte in set(sample)) < LEAST_EVIDENCE:
        return WESTERN
    import chardet  # slow to import, and every scoring Job imports this module

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * (WESTERN_ODDS if guess["encoding"] == WESTERN else 1))
    return best["encoding"] or UTF_8


def _telling_part(path: Path) -> bytes:
    """The cells that are not ASCII, wherever they stand, or the start of a file with wide characters.

    Empty if any line is UTF-8: the rest is then damaged, and must be refused instead of read as something else.
    """
    sample = b""
    with path.open("rb") as file:
        if b"\0" in file.readline(200):
            file.seek(0)
            return file.read(SAMPLE_BYTES)
        file.seek(0)
        for line in (line for line in file if not line.isascii()):
            if line.decode(errors="ignore").encode() == line:
                return b""
            if len(sample) < SAMPLE_BYTES:
                sample += b"".join(cell + b"\n" for cell in re.split(rb'[,;\t"\r\n]', line) if not cell.isascii())
    return sample
