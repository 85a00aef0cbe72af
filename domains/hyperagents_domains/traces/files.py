"""The objects in an export's files, as a stream. Each comes with its place, so that it can be read again later."""

import codecs
import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from hyperagents.api.base import Json
from hyperagents.domain import BadInput
from hyperagents.runtime.text import encoding_of
from hyperagents_domains.tables.text import DELIMITERS
from hyperagents_domains.traces.spool import Spool

BLOCK = 2**20
MAX_OBJECT_BYTES = 256 * 2**20
MAX_DEPTH = 100
# Read as Latin-1. Joined files have a byte order mark or an array's brackets between their objects.
BETWEEN_OBJECTS = re.compile(r"(?:[ \t\r\n,\[\]\x1a]+|\xef\xbb\xbf)*")
COMMENT = re.compile(r"#(?![,;|\t])")  # `#` alone is a column's name
# A text that was cut in the middle of an emoji keeps half of its pair of escapes, which UTF-8 cannot hold.
SURROGATES = re.compile(rb"\\ud[89ab][0-9a-f]{2}\\+ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


class Record(NamedTuple):
    value: Json
    line: int
    offset: int
    """In bytes, once the file is unzipped and in UTF-8."""
    size: int


class ExportFile:
    """JSON Lines, a JSON array, indented objects or CSV, plain or gzipped."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self._columns: list[str] = []
        self._delimiter = ","
        self._in_spool: int | None = None
        self._encoding, self._is_recoded = "utf-8", False
        with path.open("rb") as file:
            self._is_zipped = file.read(2) == b"\x1f\x8b"
        with self._opened() as stream:
            start = stream.read(BLOCK)
        self._encoding = _encoding_of(start)
        self._start = start.decode(self._encoding, "replace").lstrip("\ufeff \t\r\n")[:4096]
        # Excel on a Mac may end lines with a carriage return alone.
        self._newline = None if "\r" in self._start and b"\n" not in start else ""
        self._is_recoded = self._encoding != "utf-8" or self._newline is None

    def records(self) -> Iterator[Record]:
        with self._opened() as stream:
            # JSON under a comment or a Markdown fence gets JSON's message.
            first = next((line for line in self._start.splitlines() if line and not COMMENT.match(line)), "")
            is_json = first.lstrip()[:1] in "{[`/"
            yield from self._json_records(stream) if is_json else self._csv_records(stream)

    def read_again(self, places: list[tuple[int, int]], spool: Spool) -> Iterator[Json]:
        """The objects at these offsets and sizes. Every call must have the same spool."""
        for content in self._contents(places, spool):
            try:
                yield self._row(next(self._rows([content]))) if self._columns else _decoded(content)
            except (ValueError, csv.Error):
                raise BadInput(f"data: {self.name} changed while it was read; use a copy of it") from None

    def _contents(self, places: list[tuple[int, int]], spool: Spool) -> Iterator[bytes]:
        if not (self._is_zipped or self._is_recoded):
            with self._opened() as stream:
                for offset, size in places:
                    stream.seek(offset)
                    yield stream.read(size)
            return
        if self._in_spool is None:  # otherwise each call would unzip or recode the file from its start
            with self._opened() as stream:
                self._in_spool = spool.add(stream)
        for offset, size in places:
            yield spool.read(self._in_spool + offset, size)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self._is_zipped else self.path.open("rb") as file:
                stream = cast(IO[bytes], file)
                yield _in_utf8(stream, self._encoding, self._newline) if self._is_recoded else stream
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise BadInput(f"data: {self.name} is a gzip file that is cut off or damaged; download it again") from None
        except UnicodeError:
            raise BadInput(f"data: {self.name} is not all text in {self._encoding}; save it as UTF-8") from None

    def _json_records(self, stream: IO[bytes]) -> Iterator[Record]:
        # In Latin-1 a character is a byte, so the decoder's positions are offsets.
        decoder, text, start, at, line, open_arrays = json.JSONDecoder(), "", 0, 0, 1, 0
        while True:
            gap = BETWEEN_OBJECTS.match(text, at)
            assert gap
            at, line = gap.end(), line + gap[0].count("\n")
            open_arrays += gap[0].count("[") - gap[0].count("]")
            try:
                value, end = decoder.raw_decode(text, at)
            except json.JSONDecodeError as error:
                if not _may_go_on(error):
                    last = line + text.count("\n", at, error.pos)
                    fault = error.msg.removesuffix(" at") + (f" at line {last}" if last > line else "")
                    place = f"the record at line {line} of {self.name}"
                    raise BadInput(f"data: {place} is not JSON ({fault}); fix or delete it") from None
                if (held := len(text) - at) > MAX_OBJECT_BYTES:
                    raise self._too_large(line) from None
                if more := stream.read(max(BLOCK, min(held, MAX_OBJECT_BYTES + 1 - held))):
                    text, start, at = text[at:] + more.decode("latin-1"), start + at, 0
                    continue
                if held or open_arrays > 0:
                    raise self._torn(line, is_one_line=open_arrays <= 0 and "\n" not in text[at:].strip()) from None
                return
            except (ValueError, RecursionError):
                fault = f"is nested more than {MAX_DEPTH} levels deep, or has a huge number"
                raise BadInput(f"data: line {line} of {self.name} {fault}; delete it") from None
            if not isinstance(value, dict):
                raise BadInput(f"data: line {line} of {self.name} is not a JSON object; fix or delete it")
            content = text[at:end]
            if not content.isascii() or "\\ud" in content or "\\uD" in content:
                try:
                    value = _decoded(content.encode("latin-1"))
                except UnicodeError:
                    raise BadInput(f"data: line {line} of {self.name} is not UTF-8; save the file as UTF-8") from None
            yield Record(value, line, start + at, end - at)
            at, line = end, line + content.count("\n")

    def _csv_records(self, stream: IO[bytes]) -> Iterator[Record]:
        top = re.split(r"\r\n?|\n", self._start)
        self._delimiter = max(DELIMITERS, key=next((line for line in top if not _is_above_header(line)), "").count)
        self._columns, offset, end, line, next_line = [], 0, 0, 1, 1

        def lines() -> Iterator[bytes]:
            nonlocal end, next_line
            while content := stream.readline(MAX_OBJECT_BYTES + 1):
                end, next_line = end + len(content), next_line + 1
                if end - offset > MAX_OBJECT_BYTES:
                    raise self._too_large(line)
                yield content

        try:
            for cells in self._rows(lines()):
                is_above = not self._columns and _is_above_header(self._delimiter.join(cells))
                if is_above or not any(cell.strip(" \x1a") for cell in cells):
                    pass
                elif not self._columns:
                    self._columns = [cell.strip() for cell in cells]
                elif len(cells) < len(self._columns) and not stream.read(1):
                    raise self._torn(line, is_one_line=True)
                elif len(cells) < len(self._columns) or any(cells[len(self._columns) :]):
                    fault = f"has {len(cells)} cells, and the header {len(self._columns)}"
                    raise BadInput(f"data: line {line} of {self.name} {fault}; fix or delete it")
                else:
                    yield Record(self._row(cells), line, offset, end - offset)
                offset, line = end, next_line
        except csv.Error as error:
            if "end of data" in str(error):
                raise self._torn(line, is_one_line=next_line == line + 1) from None
            raise BadInput(f"data: line {line} of {self.name} is not CSV ({error}); fix or delete it") from None

    def _rows(self, lines: Iterable[bytes]) -> Iterator[list[str]]:
        csv.field_size_limit(2**31 - 1)
        texts = (_whole_characters(line).decode("utf-8-sig") for line in lines)
        return csv.reader(texts, delimiter=self._delimiter, skipinitialspace=True, strict=True)

    def _row(self, cells: list[str]) -> Json:
        # Quoted line breaks are the file's own, and depend on the system that saved it.
        texts = (None if cell in ("", "null", "\\N") else cell.replace("\r\n", "\n") for cell in cells)
        return dict(zip(self._columns, texts, strict=False))

    def _torn(self, line: int, is_one_line: bool) -> BadInput:
        cause = (
            f"{self.name} is cut off in the record at line {line}, as when an export is copied before it is finished"
        )
        return BadInput(f"data: {cause}; {'delete that last line, or ' if is_one_line else ''}export it again")

    def _too_large(self, line: int) -> BadInput:
        fault = f"is larger than {MAX_OBJECT_BYTES >> 20} MiB"
        return BadInput(
            f"data: the record at line {line} of {self.name} {fault}; export JSON Lines, or a shorter period"
        )


def _is_above_header(line: str) -> bool:
    """A title, a comment, or Excel's line that names the delimiter."""
    cells = re.split(f"[{''.join(DELIMITERS)}]", line)
    return bool(COMMENT.match(line)) or sum(bool(cell.strip()) for cell in cells) < 2


def _may_go_on(error: json.JSONDecodeError) -> bool:
    """Whether the fault may only be that the text ends, perhaps within a word such as `false` or an escape."""
    rest = error.doc[error.pos : error.pos + 11]
    return error.msg.startswith("Unterminated string") or (len(rest) <= 10 and not rest.startswith(("}", "]")))


def _in_utf8(stream: IO[bytes], encoding: str, newline: str | None) -> IO[bytes]:
    text = io.TextIOWrapper(stream, encoding, newline=newline)

    class Recoded(io.RawIOBase):
        rest = b""

        def readable(self) -> bool:
            return True

        def readinto(self, buffer: Any) -> int:
            content = self.rest or text.read(len(buffer)).encode()
            size = min(len(buffer), len(content))
            buffer[:size], self.rest = content[:size], content[size:]
            return size

    return io.BufferedReader(Recoded())


def _encoding_of(start: bytes) -> str:
    if not (encoding := json.detect_encoding(start)).startswith("utf-8"):
        return encoding
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeError:
        return codecs.lookup(encoding_of(start)).name.removesuffix("-sig")
    return "utf-8"


def _whole_characters(content: bytes) -> bytes:
    if b"\\ud" not in content and b"\\uD" not in content:
        return content
    return SURROGATES.sub(lambda found: rb"\ufffd" if found[1] else found[0], content)


def _decoded(content: bytes) -> Json:
    return cast(Json, json.loads(_whole_characters(content).decode()))
