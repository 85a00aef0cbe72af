"""Joins git bundles into one pack."""

import hashlib
from collections.abc import Sequence

PACK_SIGNATURE = b"PACK\0\0\0\2"


def joined_pack(bundles: Sequence[bytes]) -> bytes | None:
    """None if a bundle is damaged."""
    count, objects = 0, []
    for bundle in bundles:
        # After a bundle's header comes a pack: its signature, a count, the objects, and a checksum.
        pack = bundle.partition(b"\n\n")[2]
        if not pack.startswith(PACK_SIGNATURE) or pack != _with_checksum(pack[:-20]):
            return None
        count += int.from_bytes(pack[8:12])
        objects.append(pack[12:-20])
    return _with_checksum(b"".join([PACK_SIGNATURE, count.to_bytes(4), *objects]))


def _with_checksum(pack: bytes) -> bytes:
    return pack + hashlib.sha1(pack, usedforsecurity=False).digest()
