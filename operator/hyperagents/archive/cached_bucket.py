"""A bucket for reading the same keys again and again."""

from pathlib import Path

from hyperagents.archive.store import Bucket


class CachedBucket(Bucket):
    """A key that was listed is fetched again only once a listing shows that it has changed."""

    def __init__(self, location: str | Path) -> None:
        super().__init__(location)
        self._listed: dict[str, str | None] = {}
        self._fetched: dict[str, tuple[str, bytes | None]] = {}

    async def keys(self, prefix: str) -> list[str]:
        entries = await self._in_thread(lambda: self._store.list(prefix or None).collect())
        self._listed |= {entry["path"]: entry["e_tag"] for entry in entries}
        return sorted(entry["path"] for entry in entries)

    async def get(self, key: str, most_bytes: int | None = None) -> bytes | None:
        if most_bytes or not (tag := self._listed.get(key)):
            return await super().get(key, most_bytes)
        if key not in self._fetched or self._fetched[key][0] != tag:
            self._fetched[key] = tag, await super().get(key)
        return self._fetched[key][1]
