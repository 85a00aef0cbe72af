"""A file's bytes in blocks, with whatever is compressed in it unpacked, so that they can be searched."""

import bz2
import contextlib
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

BLOCK_BYTES = 4 * 2**20
# Blocks overlap, so that any text that is searched for is entirely inside one block.
OVERLAP_BYTES = 32 * 2**10
MOST_BYTES = 256 * 2**20
# Enough levels for a workbook in a tar file in a gzip file.
DEEPEST = 3
COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
ARROW_CODECS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}


def blocks_of(path: Path) -> Iterator[bytes]:
    """Yields the file's first `MOST_BYTES` in blocks."""
    block, total = bytearray(), 0
    with path.open("rb") as file:
        for piece in _pieces(file, DEEPEST):
            block += piece
            if (total := total + len(piece)) >= MOST_BYTES:
                break
            if len(block) >= BLOCK_BYTES:
                yield bytes(block)
                del block[:-OVERLAP_BYTES]
    yield bytes(block)


def _pieces(file: IO[bytes], depth: int) -> Iterator[bytes]:
    head = file.read(512)
    file.seek(0)
    if depth and (unpacked := _unpacked(file, head, depth - 1)):
        # A file may only look compressed, and each library then raises its own errors. Search it as it is.
        with contextlib.suppress(Exception):
            yield from unpacked
            return
        file.seek(0)
    yield from iter(lambda: file.read(BLOCK_BYTES), b"")


def _unpacked(file: IO[bytes], head: bytes, depth: int) -> Iterator[bytes] | None:
    if head.startswith(b"PK\x03\x04"):
        return _zipped(file, depth)
    if head[257:262] == b"ustar":
        return _tarred(file, depth)
    if head.startswith((b"PAR1", b"ARROW1")):
        return _columnar(file, is_parquet=head.startswith(b"PAR1"))
    if head.startswith((*COMPRESSED, *ARROW_CODECS)):
        return _decompressed(file, head, depth)
    return None


def _zipped(file: IO[bytes], depth: int) -> Iterator[bytes]:
    with zipfile.ZipFile(file) as packed:
        for member in packed.infolist():
            with packed.open(member) as content:
                yield from _pieces(content, depth)


def _tarred(file: IO[bytes], depth: int) -> Iterator[bytes]:
    with tarfile.open(fileobj=file, mode="r:") as packed:
        for member in packed:
            if member.isfile() and (content := packed.extractfile(member)):
                yield from _pieces(content, depth)


def _decompressed(file: IO[bytes], head: bytes, depth: int) -> Iterator[bytes]:
    if opener := next((each for magic, each in COMPRESSED.items() if head.startswith(magic)), None):
        with opener(file) as content:
            yield from _pieces(content, depth)
        return
    import pyarrow  # slow to import

    stream = pyarrow.CompressedInputStream(pyarrow.py_buffer(file.read(MOST_BYTES)), ARROW_CODECS[head[:4]])
    yield from _pieces(io.BytesIO(b"".join(_up_to_the_limit(stream))), depth)


def _up_to_the_limit(stream: IO[bytes]) -> Iterator[bytes]:
    for _ in range(MOST_BYTES // BLOCK_BYTES):
        yield stream.read(BLOCK_BYTES)


def _columnar(file: IO[bytes], *, is_parquet: bool) -> Iterator[bytes]:
    """Yields the table row by row, so that a label is next to its input."""
    import pyarrow.ipc
    import pyarrow.parquet

    batches: Iterable[Any]
    if is_parquet:
        batches = pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=256, use_threads=False)
    else:
        reader = pyarrow.ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    for batch in batches:
        yield "\n".join(",".join(map(str, row.values())) for row in batch.to_pylist()).encode(errors="replace")
