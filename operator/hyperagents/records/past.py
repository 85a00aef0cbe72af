"""The edits and notes of earlier runs, which a successor's editors are told of. All of it comes from train."""

from hyperagents.api.base import ApiModel
from hyperagents.records.orders import Memo, Tried


class PastScore(ApiModel):
    """How an edit's parent and its child did on one train task."""

    domain: str
    position: int
    task: str
    before: float
    after: float


class PastEdit(ApiModel):
    runs_ago: int = 1
    tried: Tried
    """Its indexes are those of its own run."""
    memo: Memo
    problem: str = ""
    scores: list[PastScore] = []
    kept_by: list[int] = []
    """The inherited agents that descend from it, by their indexes in the latest of the earlier runs."""


class PastNote(ApiModel):
    runs_ago: int = 1
    index: int
    text: str


class Past(ApiModel):
    edits: list[PastEdit] = []
    """The oldest first, as with the notes."""
    notes: list[PastNote] = []
    models: list[str] = []
    """The task models of the latest of those runs."""
