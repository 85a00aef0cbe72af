"""What a run knows of the earlier runs that its seed comes from."""

from hyperagents.api.base import ApiModel, Split


class KnownTable(ApiModel):
    """One domain's tasks in one run. It holds digests only, so no label travels with it."""

    domain: str
    rows: dict[Split, list[str]]
    """The fingerprints of the tasks in each split."""
    groups: dict[Split, list[str]]
    """The fingerprints of the tasks' groups in each split."""
    looks: dict[str, int] | None = None
    """By fingerprint, the looks at a task or a group, besides the ancestor's own at its whole test split."""


class Ancestor(ApiModel):
    """One run, or several that were folded into one."""

    run: str
    looks: int
    """How many times that run looked at its test split, not counting the looks that it inherited."""
    tables: list[KnownTable]


class Ancestry(ApiModel):
    ancestors: list[Ancestor] = []
    """The oldest first."""
    lost: str | None = None
    """An even earlier run whose rows are unknown: its successor did not record them, and its archive was not found."""


class ScoredData(ApiModel):
    """Tasks that `eval --data` looked at. They are in no split, but a later run may have them in its test split."""

    looks: dict[str, int] = {}
    """By fingerprint."""
