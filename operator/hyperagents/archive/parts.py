"""Large files, stored in parts under their digest, so that no request or process has to hold one whole."""

import asyncio
import hashlib
import io
from collections.abc import Callable
from itertools import count
from typing import IO

from hyperagents.archive.store import Store

PART_BYTES = 32 * 2**20
Key = Callable[[str, int], str]
"""Takes the digest and a part's number."""


async def put_file(store: Store, key: Key, file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    while part := file.read(PART_BYTES):
        digest.update(part)
    file.seek(0)
    for number, part in enumerate(iter(lambda: file.read(PART_BYTES), b"")):
        await store.put(key(digest.hexdigest(), number), part)
    return digest.hexdigest()


async def get_file(store: Store, key: Key, digest: str, file: IO[bytes]) -> bool:
    """False if what is stored is missing or damaged."""
    found = hashlib.sha256()
    for number in count():
        if (part := await store.get(key(digest, number))) is None:
            break
        found.update(part)
        file.write(part)
    file.seek(0)
    return found.hexdigest() == digest


class PartsReader(io.RawIOBase):
    """A stored file as a stream. Make it in the event loop, and read it in another thread."""

    def __init__(self, store: Store, key: Key, digest: str) -> None:
        self._store, self._key, self._digest = store, key, digest
        self._loop, self._numbers = asyncio.get_running_loop(), count()
        self._part, self._found = io.BytesIO(), hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        while not (data := self._part.read(size)) and self._next_part():
            pass
        return data

    def is_whole(self) -> bool:
        """Reads the rest of the file. Returns False if the stored file is missing or damaged."""
        while self._next_part():
            pass
        return self._found.hexdigest() == self._digest

    def _next_part(self) -> bool:
        request = self._store.get(self._key(self._digest, next(self._numbers)))
        if (part := asyncio.run_coroutine_threadsafe(request, self._loop).result()) is None:
            return False
        self._found.update(part)
        self._part = io.BytesIO(part)
        return True
