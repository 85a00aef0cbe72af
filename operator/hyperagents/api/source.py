"""Where data and code come from."""

from typing import Annotated

from pydantic import Field

from hyperagents.api.base import ApiModel, ObjectName, Rule, Text

SOURCE_KINDS = ("url", "git", "configMap", "persistentVolumeClaim", "path", "upload")
Key = Annotated[str, Field(pattern=r"^[-._a-zA-Z0-9]+$", max_length=253)]


class NameRef(ApiModel):
    name: ObjectName
    """The object's name, in the run's namespace."""


class KeyRef(NameRef):
    key: Key
    """The entry to read."""


class ConfigMapSource(NameRef):
    key: Key | None = None
    """One entry, read as a file. If unset, all entries are read as a folder."""


class ClaimSource(ApiModel):
    claim_name: ObjectName
    """The claim's name, in the run's namespace. It is mounted read-only."""


class GitSource(ApiModel):
    url: Annotated[str, Field(pattern=r"^[^-\s]", max_length=2048)]
    """An https, http, ssh or git address. The embedded engine also takes file addresses."""
    ref: Annotated[str, Field(pattern=r"^[A-Za-z0-9_][-A-Za-z0-9_./+@]*$", max_length=255)] = "HEAD"
    """A branch, a tag or a full commit id."""


class Source(ApiModel):
    """Where files come from. They are copied into the archive, so that they cannot change under a running search."""

    url: Annotated[str, Field(pattern=r"^https?://", max_length=2048)] | None = None
    """A file to download. A zip or tar file is unpacked where a folder is needed or `subPath` is set."""
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", max_length=64)] | None = None
    """The digest that the download must have."""
    git: GitSource | None = None
    """A git repository."""
    config_map: ConfigMapSource | None = None
    """A ConfigMap."""
    persistent_volume_claim: ClaimSource | None = None
    """A volume. Cluster only."""
    path: Text | None = None
    """A file or folder, relative to the manifest. On a cluster, use `hyperagents submit`."""
    upload: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", max_length=64)] | None = None
    """Set by `hyperagents submit`, which uploads a `path` and replaces it with this digest."""
    sub_path: Text | None = None
    """A file or folder inside the source."""
    secret_ref: NameRef | None = None
    """A Secret with `token`, or `username` and `password`, or for ssh `identity` and `known_hosts`."""

    @property
    def is_local(self) -> bool:
        """Whether the source can change while the spec stays the same, and is cheap to read again."""
        return bool(self.path or self.config_map)

    rules = (
        Rule(
            f"[{', '.join(f'has(self.{kind})' for kind in SOURCE_KINDS)}].exists_one(given, given)",
            lambda source: len(source.wire().keys() & SOURCE_KINDS) == 1,
            f"set exactly one of {', '.join(SOURCE_KINDS)}",
        ),
        Rule(
            "!has(self.sha256) || has(self.url)",
            lambda source: source.sha256 is None or source.url is not None,
            "sha256 goes with url; remove it",
        ),
    )
