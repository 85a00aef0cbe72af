"""Replies that a judge gave in an earlier run. The same model is not paid to answer the same question again."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from hyperagents.api.base import Json
from hyperagents.api.spec import Model
from hyperagents.archive import layout
from hyperagents.archive.reusable import JUDGED, Copy, list_copies, run_of
from hyperagents.archive.store import Store, required
from hyperagents.records.call import Call


def digest(parts: Any, *, sort_keys: bool = False) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=sort_keys, default=repr).encode()).hexdigest()[:24]


def model_identity(model: Model) -> Json:
    """The address counts, since two servers may have different models under one name. Keys and prices do not."""
    decisive = model.model_dump(include={"name", "parameters", "max_output_tokens", "protocols"})
    return decisive | {"address": (model.api_base or "").rstrip("/")}


def question_digest(model: Model, prompt: str | list[Json]) -> str:
    return digest([model_identity(model), prompt], sort_keys=True)


class Replies(Protocol):
    """`nth` is how often this grading has asked the question before, as one that takes a vote does."""

    async def find(self, question: str, nth: int) -> Call | None: ...
    async def keep(self, call: Call, nth: int) -> None: ...


@dataclass(frozen=True)
class TrialsReplies:
    """Those of the trial whose answer is reused."""

    calls: Sequence[Call]

    async def find(self, question: str, nth: int) -> Call | None:
        return next(iter([call for call in self.calls if call.question == question][nth:]), None)

    async def keep(self, call: Call, nth: int) -> None:
        """The new trial's record has it."""


@dataclass(frozen=True)
class StoredReplies:
    """Those about answers that no agent was asked for: the judge's check, `Flattery` and `DoNothing`."""

    store: Store
    copies: dict[str, Copy]
    repeat: int = 0

    @classmethod
    async def load(cls, store: Store) -> "StoredReplies":
        return cls(store, {each.name: each for each in await list_copies(store, JUDGED)})

    async def find(self, question: str, nth: int) -> Call | None:
        if not (copy := self.copies.get(f"{question}.{self.repeat}.{nth}")):
            return None
        call = await required(self.store, copy.key, Call.model_validate_json)
        return call.but(paid_by=call.paid_by or await run_of(self.store, copy))

    async def keep(self, call: Call, nth: int) -> None:
        await self.store.put(f"{layout.JUDGED}/{call.question}.{self.repeat}.{nth}", call.encode())
