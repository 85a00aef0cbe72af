"""A temporary copy of files that only read forwards, such as gzipped ones, which can be read at any place.

The text is not masked yet, so it is encrypted, with a key that only this process's memory holds.
"""

import tempfile
import zlib
from array import array
from typing import IO

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from hyperagents.domain import BadInput

# Each is compressed alone, so that the copy is not much larger than a gzipped file.
PAGE = 2**16


class Spool:
    def __init__(self) -> None:
        self._cipher = AESGCM(AESGCM.generate_key(256))
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._starts = array("q", [0])
        self._last = (-1, b"")

    def close(self) -> None:
        self._file.close()

    def add(self, stream: IO[bytes]) -> int:
        """Returns the offset at which the copy begins."""
        offset = PAGE * (len(self._starts) - 1)
        self._file.seek(self._starts[-1])
        while page := stream.read(PAGE):
            sealed = self._cipher.encrypt(_nonce(len(self._starts) - 1), zlib.compress(page, 1), None)
            self._write(sealed)
            self._starts.append(self._starts[-1] + len(sealed))
        return offset

    def read(self, offset: int, size: int) -> bytes:
        pages = range(offset // PAGE, min((offset + size - 1) // PAGE + 1, len(self._starts) - 1))
        return b"".join(map(self._page, pages))[offset % PAGE :][:size]

    def _write(self, content: bytes) -> None:
        try:
            while content:
                content = content[self._file.write(content) :]
        except OSError as error:
            cause = f"{tempfile.gettempdir()} cannot hold a copy of the export ({error.strerror})"
            raise BadInput(f"data: {cause}; make room there, or give the export unzipped and in UTF-8") from None

    def _page(self, number: int) -> bytes:
        if self._last[0] != number:
            self._file.seek(start := self._starts[number])
            sealed = self._file.read(self._starts[number + 1] - start)
            self._last = number, zlib.decompress(self._cipher.decrypt(_nonce(number), sealed, None))
        return self._last[1]


def _nonce(page: int) -> bytes:
    return page.to_bytes(12)
