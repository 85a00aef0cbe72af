"""Reads an export of traces, in a file or a folder, as a stream of conversations.

It reads the files twice. The first pass notes where each conversation's parts are, and the second reads them again
for a few conversations at a time, so memory never holds the export's text, and no temporary file holds it readably.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby, islice
from pathlib import Path

from hyperagents.api.base import Json
from hyperagents.domain import BadInput
from hyperagents_domains.tables.table import listed
from hyperagents_domains.traces.assembly import ODD_ROLE, UNATTACHED, assemble
from hyperagents_domains.traces.entries import Format, Rating, Span
from hyperagents_domains.traces.files import MAX_DEPTH, ExportFile
from hyperagents_domains.traces.formats import langfuse, langsmith, openai, otel
from hyperagents_domains.traces.index import Conversation, Index, Place, key_of
from hyperagents_domains.traces.recording import Recording
from hyperagents_domains.traces.spool import Spool
from hyperagents_domains.traces.trace import NO_CONTENT, NO_MODEL, NO_QUESTION, NO_REPLY

# The first that recognizes an object reads it.
FORMATS: list[Format] = [otel.FORMAT, langfuse.FORMAT, langsmith.FORMAT, openai.FORMAT]
SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".gz")
SAMPLE_RECORDS = 50
SAMPLE_FILES = 20
# Conversations are read again in batches of about so many bytes, which take several times that in memory.
BATCH_BYTES = 24 * 2**20
MAX_CONVERSATION_BYTES = 64 * 2**20
TOO_LARGE = f"conversations larger than {MAX_CONVERSATION_BYTES >> 20} MiB"
UNKNOWN = "records that are neither traces nor scores"


def format_of(path: Path) -> str | None:
    """The name of the format, from the first records. None for a table, and for all else that is not traces."""
    found, records = _sample(path)
    if found is openai.FORMAT and openai.is_table(records):
        return None
    return found.name if found else None


def is_fine_tuning_file(path: Path) -> bool:
    """Whether it has only conversations, with no time, id or rating: examples to follow, rather than a log."""
    found, records = _sample(path)
    return found is openai.FORMAT and openai.is_fine_tuning(records)


class Export:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.format = ""
        self.skipped = Counter[str]()
        """What could not be used. Each reason reads well after its number."""
        self.origins: list[str] = []
        self._files: list[ExportFile] = []
        self._first: tuple[Format, str] | None = None
        """The format, and where it was first seen."""

    def conversations(self) -> Iterator[Recording]:
        """In the order of their first lines. The other fields are complete once the last has been read."""
        self.skipped, self.origins, self._first = Counter(), [], None
        try:
            self._files = [ExportFile(path, name) for path, name in _files_in(self.path)]
        except OSError as error:
            raise BadInput(f"data: {error.filename} cannot be read ({error.strerror}); check its path") from None
        position = 0
        with closing(Index()) as index, closing(Spool()) as spool:
            found = self._index(index)
            for batch in self._batches(index.conversations()):
                for objects, ratings in self._read_again(batch, found, spool):
                    if recording := assemble(objects, ratings, position, self.skipped):
                        position += 1
                        yield recording
            self.skipped += Counter({UNATTACHED: index.ratings_of_nothing()})
        if not position:
            raise self._nothing_usable(found)

    def _index(self, index: Index) -> Format:
        total = Counter[type]()
        for number, file in enumerate(self._files):
            counts, unknown = Counter[type](), 0
            for record in file.records():
                if not (found := self._format_for(record.value, f"line {record.line} of {file.name}")):
                    unknown += 1
                    continue
                entries = _entries(found, record.value, f"line {record.line} of {file.name}")
                index.add(Place(number, record.offset, record.size), entries)
                counts.update(map(type, entries))
            self.skipped += Counter({UNKNOWN: unknown})
            self.origins.append(f"{file.name}: {counts[Span]:,} spans or lines, {counts[Rating]:,} ratings")
            total += counts
        if not self._first:
            names = ", ".join(dict.fromkeys(each.name for each in FORMATS))
            fix = f"give an export in one of these formats: {names}. For a table, use the type labels"
            raise BadInput(f"data: {self.path.name} has no traces; {fix}")
        self.format = self._first[0].name
        if total[Rating] and not total[Span]:
            fix = "export the traces too, put both files in one folder, and give that folder as the data"
            raise BadInput(f"data: {self.path.name} has {self.format} scores, but not the traces that they rate; {fix}")
        return self._first[0]

    def _format_for(self, record: Json, place: str) -> Format | None:
        if not (found := _recognized(record)):
            return None
        self._first = first, first_place = self._first or (found, place)
        if found is not first:
            cause = f"{first_place} is {first.name}, and {place} is {found.name}"
            raise BadInput(f"data: it mixes formats: {cause}; keep one, or give each to a domain of its own")
        return found

    def _batches(self, conversations: Iterable[Conversation]) -> Iterator[list[Conversation]]:
        batch, weight = list[Conversation](), 0
        for conversation in conversations:
            # However short a line is, the objects that are made of it take room.
            if (own := conversation.weight + 1000 * len(conversation.places)) > MAX_CONVERSATION_BYTES:
                self.skipped[TOO_LARGE] += 1
                continue
            batch.append(conversation)
            if (weight := weight + own) >= BATCH_BYTES:
                yield batch
                batch, weight = [], 0
        yield batch

    def _read_again(
        self, batch: Sequence[Conversation], found: Format, spool: Spool
    ) -> list[tuple[list[list[Span]], list[Rating]]]:
        parts = [(list[list[Span]](), list[Rating]()) for _ in batch]
        owners: dict[int, list[int]] = {}
        for number, conversation in enumerate(batch):
            for key in conversation.keys:
                owners.setdefault(key, []).append(number)
        for file, places in groupby(sorted({place for each in batch for place in each.places}), lambda each: each.file):
            for record in self._files[file].read_again([place[1:] for place in places], spool):
                spans: dict[int, list[Span]] = {}
                for entry in _entries(found, record, self._files[file].name):
                    for number in owners.get(key_of(entry), ()):
                        if isinstance(entry, Rating):
                            parts[number][1].append(entry)
                        else:
                            spans.setdefault(number, []).append(entry)
                for number, own in spans.items():
                    parts[number][0].append(own)
        return parts

    def _nothing_usable(self, found: Format) -> BadInput:
        reasons = [f"{count:,} {reason}" for reason, count in self.skipped.most_common()]
        if self.skipped[NO_CONTENT] or self.skipped.keys() <= {NO_MODEL}:
            return BadInput(f"data: {self.path.name} has no message content; {found.how_to_export_content}")
        if self.skipped[TOO_LARGE]:
            fix = "give each conversation a session id of its own, or none"
            return BadInput(f"data: {self.path.name} has only {listed(reasons)}; {fix}")
        if self.skipped[ODD_ROLE]:
            return BadInput(f"data: {self.path.name} has only {listed(reasons)}; rename those roles in the export")
        lacks_messages = self.skipped[NO_REPLY] or self.skipped[NO_QUESTION]
        fix = found.how_to_export_content if lacks_messages else "export a period in which the agent answered users"
        return BadInput(f"data: {self.path.name} has no turn that can be used, only {listed(reasons)}; {fix}")


def _recognized(record: Json) -> Format | None:
    return next((each for each in FORMATS if each.recognizes(record)), None)


def _entries(found: Format, record: Json, place: str) -> list[Span | Rating]:
    try:
        return list(found.read(record))
    except BadInput as error:
        raise BadInput(f"data: {place} {error}") from None
    except RecursionError:
        raise BadInput(f"data: {place} is nested more than {MAX_DEPTH} levels deep; delete it") from None
    except (TypeError, AttributeError, KeyError, ValueError):  # its words may quote a credential
        raise BadInput(f"data: {place} does not have the shape of {found.name}; fix or delete it") from None


def _files_in(path: Path) -> list[tuple[Path, str]]:
    """Each with its name for messages. Blob storage has a folder for each kind of record, and a file for each hour."""
    if not path.is_dir():
        return [(path, path.name)]
    found = (each.relative_to(path) for each in path.rglob("*") if each.suffix.lower() in SUFFIXES and each.is_file())
    shown = (each for each in sorted(found) if not any(part.startswith((".", "__MACOSX")) for part in each.parts))
    return [(path / each, each.as_posix()) for each in shown]


def _sample(path: Path) -> tuple[Format | None, list[Json]]:
    """The format of the first file that has one, with its first records."""
    for file, name in _files_in(path)[:SAMPLE_FILES]:
        records: list[Json] = []
        # A damaged export is still an export, and reading it will say what is wrong.
        with suppress(BadInput, OSError):
            for record in islice(ExportFile(file, name).records(), SAMPLE_RECORDS):
                records.append(record.value)
        formats = [_recognized(record) for record in records]
        if (found := next(filter(None, formats), None)) and 2 * formats.count(None) <= len(formats):
            return found, [record for record, each in zip(records, formats, strict=True) if each is found]
    return None, []
