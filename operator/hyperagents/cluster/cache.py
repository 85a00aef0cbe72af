"""What the operator knows of the cluster, from watches, from lists and from the replies to its own writes."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from hyperagents.api.base import API_VERSION, RUN_LABEL, BadInput, Json
from hyperagents.api.errors import parse
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.run import EvolutionRun
from hyperagents.reconcile.state import Object

RunKey = tuple[str, str]
"""A namespace and a run's name. What belongs to no run has an empty name."""

OUR_KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in (EvolutionRun, Generation, Evaluation)}
API_VERSIONS = dict.fromkeys(OUR_KINDS, API_VERSION) | {"Job": "batch/v1", "Pod": "v1", "ResourceQuota": "v1"}
RUNS_OWN_KINDS = ("Job", "Pod")
"""Of these, only the ones with a run's label are followed."""
OBJECT_BYTES = 10_000
REMEMBERED_DELETIONS = 10_000
SILENCE_SECONDS = 15


@dataclass(frozen=True)
class Entry:
    uid: str
    version: int
    value: Object | Json
    """Our own kinds are parsed, unless that fails."""
    error: str | None = None
    weight: int = 1
    """A large spec counts as several objects."""


class Cache:
    def __init__(self, on_change: Callable[[RunKey], None]) -> None:
        self._on_change = on_change
        self._entries: dict[RunKey, dict[str, dict[str, Entry]]] = defaultdict(lambda: defaultdict(dict))
        self.size = 0
        self._deleted: OrderedDict[str, None] = OrderedDict()
        self._unwatched: dict[str, tuple[int, float]] = {}
        """By uid, a version that no watch has delivered yet, and since when. The oldest comes first."""

    @property
    def watch_is_silent(self) -> bool:
        return any(time.monotonic() - since > SILENCE_SECONDS for _, since in islice(self._unwatched.values(), 1))

    def take_event(self, kind: str, body: Json, *, deleted: bool) -> None:
        (self.remove if deleted else self.put)(kind, body)
        uid, version = body["metadata"]["uid"], int(body["metadata"]["resourceVersion"])
        if uid in self._unwatched and self._unwatched[uid][0] <= version:
            del self._unwatched[uid]

    def __contains__(self, key: RunKey) -> bool:
        return key in self._entries

    def runs(self) -> list[RunKey]:
        return list(self._entries)

    def of(self, key: RunKey, kind: str) -> dict[str, Entry]:
        return self._entries.get(key, {}).get(kind, {})

    def put(self, kind: str, body: Json) -> None:
        """Never goes back in time, though a watch may repeat what a write has already returned."""
        metadata, key = body["metadata"], _run_of(kind, body)
        version, known = int(metadata["resourceVersion"]), self.of(key, kind).get(metadata["name"])
        if metadata["uid"] not in self._deleted and not (known and known.version >= version):
            weight = 1 + (len(str(body["spec"])) // OBJECT_BYTES if kind in OUR_KINDS else 0)
            self._entries[key][kind][metadata["name"]] = Entry(metadata["uid"], version, *_parsed(kind, body), weight)
            self.size += weight - (known.weight if known else 0)
            self._unwatched.setdefault(metadata["uid"], (version, time.monotonic()))
            self._on_change(key)

    def remove(self, kind: str, body: Json) -> None:
        self.forget(_run_of(kind, body), kind, body["metadata"]["name"], body["metadata"]["uid"])

    def forget(self, key: RunKey, kind: str, name: str, uid: str) -> None:
        self._deleted[uid] = None
        self._unwatched.pop(uid, None)
        if len(self._deleted) > REMEMBERED_DELETIONS:
            self._deleted.popitem(last=False)
        if (known := self.of(key, kind).get(name)) and known.uid == uid:
            del self._entries[key][kind][name]
            self.size -= known.weight
            if not any(self._entries[key].values()):
                del self._entries[key]
            self._on_change(key)

    def keep_only(self, namespace: str, kind: str, present: set[str], listed_at: int) -> None:
        """Takes a whole list's uids. A watch that lost its place never reports what was deleted in the gap."""
        for key in (key for key in self.runs() if key[0] == namespace):
            for name, entry in list(self.of(key, kind).items()):
                if entry.uid not in present and entry.version <= listed_at:
                    self.forget(key, kind, name, entry.uid)


def _run_of(kind: str, body: Json) -> RunKey:
    metadata = body["metadata"]
    if kind in OUR_KINDS:
        return metadata["namespace"], metadata["name"] if kind == "EvolutionRun" else body["spec"]["run"]
    return metadata["namespace"], metadata.get("labels", {}).get(RUN_LABEL, "") if kind in RUNS_OWN_KINDS else ""


def _parsed(kind: str, body: Json) -> tuple[Object | Json, str | None]:
    if kind == "ResourceQuota":
        return {"spec": body.get("spec", {})}, None
    if kind not in OUR_KINDS:
        return {"metadata": body["metadata"] | {"managedFields": None}, "status": body.get("status", {})}, None
    try:
        return parse(OUR_KINDS[kind], body), None
    except BadInput as error:
        return body, str(error)
