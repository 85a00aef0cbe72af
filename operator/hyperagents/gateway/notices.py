"""Keeps what the user should be told. The driver copies it into the run's status."""

import asyncio

from hyperagents.api.progress import shorten
from hyperagents.archive import layout
from hyperagents.archive.store import Store, read
from hyperagents.records.orders import Notices

MOST_NOTICES = 10
# A wait that is shorter than this is not shown.
NOTICEABLE_SECONDS = 10


class NoticeBoard:
    def __init__(self, store: Store, stored: Notices) -> None:
        self._store, self._stored = store, stored
        self._said = dict(stored.said)
        self._flushing = asyncio.Lock()
        self.waiting: dict[str, str] = {}

    @classmethod
    async def open(cls, store: Store) -> "NoticeBoard":
        return cls(store, await read(store, layout.NOTICES, Notices) or Notices())

    def say(self, topic: str, text: str) -> None:
        """Adds a notice, unless there already is one on this topic."""
        if len(self._said) < MOST_NOTICES:
            self._said.setdefault(topic, shorten(text))

    def has_said(self, topic: str) -> bool:
        return topic in self._said

    def withdraw(self, prefix: str) -> None:
        self._said = {topic: text for topic, text in self._said.items() if not topic.startswith(prefix)}

    async def flush(self) -> None:
        async with self._flushing:
            notices = Notices(said=self._said, waiting=self.waiting)
            if notices != self._stored:
                await self._store.put(layout.NOTICES, notices.encode())
                self._stored = notices
