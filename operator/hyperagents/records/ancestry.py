"""What a run knows of the earlier runs that its seed comes from."""

from hyperagents.api.base import ApiModel, Split


class KnownTable(ApiModel):
    """One domain's tasks in one run. It holds digests only, so no label travels with it."""

    domain: str
    rows: dict[Split, list[str]]
    """The marks of each split's tasks."""
    groups: dict[Split, list[str]]
    """The marks of their groups."""


class Ancestor(ApiModel):
    run: str
    looks: int
    """Its own looks at its test split, without those that it inherited."""
    tables: list[KnownTable]


class Ancestry(ApiModel):
    ancestors: list[Ancestor] = []
    """The oldest first."""
    lost: str | None = None
    """A still earlier run, which left no record in its heir and whose archive was not found."""
