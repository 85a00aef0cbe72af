"""What the operator knows of the cluster, from watches, from lists and from the replies to its own writes."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from hyperagents.api.base import API_VERSION, RUN_LABEL, BadInput, Json
from hyperagents.api.errors import parse
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.run import EvolutionRun
from hyperagents.reconcile.state import Object
from hyperagents.search.inventory import Inventory, Item

RunKey = tuple[str, str]
"""A namespace and a run's name. What belongs to no run has an empty name."""

OUR_KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in (EvolutionRun, Generation, Evaluation)}
API_VERSIONS = dict.fromkeys(OUR_KINDS, API_VERSION) | {"Job": "batch/v1", "Pod": "v1", "ResourceQuota": "v1"}
RUNS_OWN_KINDS = ("Job", "Pod")
"""For these kinds, only objects with a run's label are watched."""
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
        """By uid, a version that no watch has delivered yet, and when the cache learned of it.

        The oldest comes first.
        """
        self._inventories: dict[RunKey, tuple[str, Inventory]] = {}
        """Each inventory is stored with the uid of its run."""
        self._last_outcomes: dict[RunKey, datetime] = {}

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

    def inventory_of(self, run: EvolutionRun) -> Inventory:
        """The run's inventory, brought up to date. It does not change until the next call."""
        key, uid = (run.metadata.namespace, run.name), run.metadata.uid
        if key in self._inventories and self._inventories[key][0] == uid:
            inventory = self._inventories[key][1]
            inventory.catch_up()
            return inventory
        entries = (entry for kind in ("Generation", "Evaluation") for entry in self.of(key, kind).values())
        inventory = Inventory(item for entry in entries if (item := _item_of(entry, uid)))
        if key in self:
            self._inventories[key] = uid, inventory
        return inventory

    def last_outcome_at(self, key: RunKey) -> datetime | None:
        """When an agent of this run last got its outcome. Safe to call from another thread."""
        return self._last_outcomes.get(key)

    def put(self, kind: str, body: Json) -> None:
        """Stores the object, unless the cache has the same or a newer version.

        A watch can lag behind our own writes.
        """
        metadata, key = body["metadata"], _run_of(kind, body)
        version, known = int(metadata["resourceVersion"]), self.of(key, kind).get(metadata["name"])
        if metadata["uid"] not in self._deleted and not (known and known.version >= version):
            weight = 1 + (len(str(body["spec"])) // OBJECT_BYTES if kind in OUR_KINDS else 0)
            entry = Entry(metadata["uid"], version, *_parsed(kind, body), weight)
            self._entries[key][kind][metadata["name"]] = entry
            self._update_inventory(key, known, entry)
            if isinstance(entry.value, Generation) and (finished_at := entry.value.status.finished_at):
                self._last_outcomes[key] = max(finished_at, self._last_outcomes.get(key, finished_at))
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
            self._update_inventory(key, known, None)
            if not any(self._entries[key].values()):
                del self._entries[key]
                self._inventories.pop(key, None)
                self._last_outcomes.pop(key, None)
            self._on_change(key)

    def keep_only(self, namespace: str, kind: str, present: set[str], listed_at: int) -> None:
        """Forgets objects that a full list did not include.

        An interrupted watch never reports the deletions it missed.
        """
        for key in (key for key in self.runs() if key[0] == namespace):
            for name, entry in list(self.of(key, kind).items()):
                if entry.uid not in present and entry.version <= listed_at:
                    self.forget(key, kind, name, entry.uid)

    def _update_inventory(self, key: RunKey, before: Entry | None, after: Entry | None) -> None:
        if key not in self._inventories:
            return
        uid, inventory = self._inventories[key]
        old, new = (entry and _item_of(entry, uid) for entry in (before, after))
        if isinstance(old, Generation) and not (isinstance(new, Generation) and new.spec.index == old.spec.index):
            del self._inventories[key]  # it may have been a copy, which hid another Generation with its index
        elif new:
            inventory.put(new)
        elif old:
            inventory.remove(old)


def _item_of(entry: Entry, run_uid: str) -> Item | None:
    """The entry's object, if it belongs to this run and not to an earlier run of the same name."""
    value = entry.value
    if isinstance(value, Generation):
        return value if value.owner_uid == run_uid else None
    if isinstance(value, Evaluation):
        owners = [owner.uid for owner in value.metadata.owner_references if owner.kind == "EvolutionRun"]
        return value if not owners or run_uid in owners else None
    return None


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
