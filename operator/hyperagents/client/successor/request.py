"""What a user asks of a successor."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hyperagents.api.base import Json
from hyperagents.api.source import Source
from hyperagents.archive.tree import Tree
from hyperagents.inputs.manifest import Manifest

Say = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    """Whatever is unset stays as in the earlier run."""

    data: Source | None = None
    """An address, an absolute path, or a path into `files`."""
    files: dict[str, Tree] = field(default_factory=dict)
    """Folders to write beside the manifest, by name."""
    domain: str | None = None
    """The domain that `data` is for."""
    claim: str | None = None
    """The volume claim that is mounted at `data`, and after a slash any path inside it."""
    model: str | Json | None = None
    meta_model: str | Json | None = None
    generations: int | None = None
    budget: Json | None = None
    spec: Json = field(default_factory=dict)
    """Further fields of the manifest."""
    manifest: Manifest | None = None
    """The earlier run's manifest, for its Secrets and for the place that its paths start from."""


class NothingToDo(Exception):
    """No successor is needed now. The message says why."""


class Unfinished(Exception):
    """The line's newest run needs a person. The message says why."""
