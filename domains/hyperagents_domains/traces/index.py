"""Finds which objects of an export make up each conversation, without holding the export in memory.

The index is a temporary SQLite database. It has offsets and digests, and never any of the export's text.
"""

import hashlib
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from hyperagents.api.base import Json
from hyperagents_domains.traces.entries import Rating, Span
from hyperagents_domains.traces.exchanges import question_in, said_in
from hyperagents_domains.traces.formats.messages import text_of

TABLES = {
    "spans": "trace, file, offset, size, weight",
    "ratings": "name, file, offset, size, weight",
    "names": "name, trace",  # all by which a trace or its spans can be referred to
    "links": "name, trace",  # the trace belongs with the one that has this name
    "sessions": "name, trace",
    "histories": "history, started, is_end, is_distinctive, trace",
    # Where a call's request and its reply come apart, each adds its half to the history that the call ends with.
    "requests": "span, half, started, is_distinctive, trace",
    "replies": "span, half",
}
BATCH = 5_000
# Many people open with the same few words, and get the same reply. Once they have written this much, they differ.
DISTINCTIVE_CHARACTERS = 80


class Place(NamedTuple):
    file: int
    offset: int
    size: int


@dataclass
class Conversation:
    places: set[Place] = field(default_factory=set)
    keys: set[int] = field(default_factory=set)
    """The `key_of` each of its spans and ratings. An object may hold those of other conversations too."""
    weight: int = 0
    """About how many bytes of the export are its own."""


def key_of(entry: Span | Rating) -> int:
    return _digest(entry.about if isinstance(entry, Rating) else entry.trace or entry.id)


class Index:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000")
        for table, columns in TABLES.items():
            self._database.execute(f"CREATE TABLE {table} ({columns.replace(',', ' INTEGER,')} INTEGER)")
        self._rows: dict[str, list[tuple[float, ...]]] = {table: [] for table in TABLES}

    def close(self) -> None:
        self._database.close()

    def add(self, place: Place, entries: Sequence[Span | Rating]) -> None:
        rows = self._rows
        for entry in entries:
            key = key_of(entry)
            rows["ratings" if isinstance(entry, Rating) else "spans"].append((key, *place, place.size // len(entries)))
            if isinstance(entry, Rating):
                continue
            rows["names"] += [(_digest(name), key) for name in entry.names]
            linked = (entry.follows,) if entry.trace else (entry.follows, entry.id, entry.parent)
            rows["links"] += [(_digest(name), key) for name in linked if name]
            if entry.conversation:
                rows["sessions"].append((_digest(entry.conversation), key))
            elif entry.kind != "tool":
                self._add_histories(entry, key)
        if len(rows["spans"]) + len(rows["ratings"]) >= BATCH:
            self._store()

    def conversations(self) -> Iterator[Conversation]:
        """In the order of their first spans. Call it once, after the last `add`."""
        self._store()
        self._database.executescript("""
            CREATE INDEX by_name ON names (name, trace);
            CREATE TABLE traces (trace INTEGER PRIMARY KEY, number INTEGER);
            INSERT INTO traces SELECT trace, min(rowid) FROM spans GROUP BY trace;
            INSERT INTO histories SELECT requests.half + replies.half, started, true, is_distinctive, trace
                FROM requests JOIN replies USING (span);
        """)
        self._database.create_function("conversation", 1, self._join_traces().first_of, deterministic=True)
        rows = self._database.execute("""
            SELECT conversation(number), trace, file, offset, size, weight FROM spans CROSS JOIN traces USING (trace)
            UNION ALL
            SELECT DISTINCT conversation(number), name, file, offset, size, weight
                FROM ratings CROSS JOIN names USING (name) CROSS JOIN traces USING (trace)
            ORDER BY 1
        """)
        for _, own in groupby(rows, itemgetter(0)):
            conversation = Conversation()
            for _, key, file, offset, size, weight in own:
                conversation.places.add(Place(file, offset, size))
                conversation.keys.add(key)
                conversation.weight += weight
            yield conversation

    def ratings_of_nothing(self) -> int:
        query = "SELECT count(*) FROM ratings WHERE NOT EXISTS (SELECT 1 FROM names WHERE name = ratings.name)"
        return int(self._database.execute(query).fetchone()[0])

    def _add_histories(self, span: Span, key: int) -> None:
        """Notes the history that a call goes on from, and the one that it ends with."""
        rows, request, reply, started = self._rows, span.request, span.reply, span.started or 0
        if replies := [place for place, message in enumerate(request) if message["role"] == "assistant"]:
            earlier = request[: replies[-1] + 1]
            rows["histories"].append((_history(earlier, span.user), started, False, _is_distinctive(earlier), key))
        if request and reply:
            whole = reply if question_in(reply) is not None else [*request, *reply]
            rows["histories"].append((_history(whole, span.user), started, True, _is_distinctive(whole), key))
        elif request:
            half = _opening(request, span.user)
            rows["requests"].append((_digest(span.id), half, started, _is_distinctive(request), key))
        elif reply:
            rows["replies"].append((_digest(span.id), _ending(reply[-1])))

    def _store(self) -> None:
        for table, rows in self._rows.items():
            if rows:
                self._database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
                rows.clear()

    def _join_traces(self) -> "_Groups":
        query = self._database.execute
        size = query("SELECT coalesce(max(number), 0) + 1 FROM traces").fetchone()[0]
        groups, has_session = _Groups(size), bytearray(size)
        for pair in query("""
            SELECT own.number, other.number FROM links CROSS JOIN names USING (name)
            CROSS JOIN traces own ON own.trace = links.trace CROSS JOIN traces other ON other.trace = names.trace
        """):
            groups.join(*pair)
        sessions = query("SELECT name, number FROM sessions CROSS JOIN traces USING (trace) ORDER BY name")
        for _, rows in groupby(sessions, itemgetter(0)):
            numbers = [number for _, number in rows]
            for number in numbers:
                groups.join(numbers[0], number)
            has_session[groups.first_of(numbers[0])] = True
        histories = query("""
            SELECT history, is_end, is_distinctive, number FROM histories CROSS JOIN traces USING (trace)
            ORDER BY history, started, is_end DESC, number
        """)
        for _, rows in groupby(histories, itemgetter(0)):
            free = [row[1:] for row in rows if not has_session[groups.first_of(row[3])]]
            for pair in _continuations(free) if len(free) > 1 else ():
                groups.join(*pair)
        return groups


class _Groups:
    """Disjoint sets of numbers."""

    def __init__(self, size: int) -> None:
        self._earlier = array("q", range(size))

    def first_of(self, number: int) -> int:
        earlier = self._earlier
        while earlier[number] != number:
            earlier[number] = earlier[earlier[number]]
            number = earlier[number]
        return number

    def join(self, one: int, other: int) -> None:
        first, second = sorted((self.first_of(one), self.first_of(other)))
        self._earlier[second] = first


def _continuations(rows: Sequence[tuple[int, int, int]]) -> Iterable[tuple[int, int]]:
    """Pairs traces that end with one history with traces that go on from it.

    Each end is continued once, so people who opened alike stay apart. Only a distinctive history may branch, as when
    somebody asks for a reply again.
    """
    ends = {trace for is_end, _, trace in rows if is_end}
    inside = {trace for is_end, _, trace in rows if not is_end} & ends  # the next call of the same trace
    waiting, last = list[int](), None
    for is_end, is_distinctive, trace in dict.fromkeys(rows):
        if trace in inside:
            continue
        if is_end:
            waiting.append(trace)
        elif waiting or (is_distinctive and last is not None):
            last = waiting.pop() if waiting else last
            assert last is not None
            yield last, trace


def _is_distinctive(messages: Sequence[Json]) -> bool:
    return sum(len(text_of(message)) for message in messages if message["role"] == "user") >= DISTINCTIVE_CHARACTERS


def _history(messages: Sequence[Json], user: str | None) -> int:
    return _opening(messages[:-1], user) + _ending(messages[-1])


def _opening(messages: Sequence[Json], user: str | None) -> int:
    return _digest("\0".join([user or "", *(text for _, text in said_in(messages))])) // 4


def _ending(message: Json) -> int:
    calls = [f"{call['id']} {call['function']['name']}" for call in message.get("tool_calls", ())]
    return _digest("\0".join(calls) or text_of(message).strip()) // 4


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
