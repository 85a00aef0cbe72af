"""Large files, stored in parts under their digest, so that no request or process has to hold one whole."""

import hashlib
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
