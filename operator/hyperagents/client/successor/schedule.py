"""`continue --newest` on folders: the line's runs lie side by side, and a lock beside them admits one process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.archive import layout
from hyperagents.client.project import MANIFEST, begun_spec
from hyperagents.client.run import Run, load
from hyperagents.client.successor.draft import draft_successor
from hyperagents.client.successor.folder import manifest_in, resumed, write_successor
from hyperagents.client.successor.news import has_news
from hyperagents.client.successor.numbers import number_of, numbered
from hyperagents.client.successor.request import NothingToDo, Request, Say, Unfinished
from hyperagents.inputs.manifest import Manifest, load_manifest
from hyperagents.runtime.scratch import scratch_folder


@dataclass(frozen=True)
class FolderLine:
    first: Path
    """The folder of the line's first run, which may have been deleted."""

    @classmethod
    def named(cls, run: str) -> "FolderLine":
        return cls(Path(os.path.abspath(os.path.expanduser(run))))

    def folder(self, number: int) -> Path:
        return self.first.with_name(numbered(self.first.name, number))

    def numbers(self) -> list[int]:
        """Of the runs that are there, the newest last."""
        found = []
        for name in os.listdir(self.first.parent) if self.first.parent.is_dir() else ():
            number, folder = number_of(name, self.first.name), self.first.with_name(name)
            if number and ((folder / layout.RUN).exists() or manifest_in(folder).exists()):
                found.append(number)
        return sorted(found)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The system releases it when the process ends, however that happens."""
        if not self.numbers():
            raise BadInput(f"{self.first} holds no run; with --newest, name the folder of the line's first run")
        with self.first.with_name(f".{self.first.name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NothingToDo(f"Another process is already making a successor in the line {self.first}") from None
            try:
                yield
            finally:
                self._link_newest()

    def next_run(self, request: Request, say: Say, *, force: bool) -> tuple[Path, Manifest]:
        """The folder to run, and its manifest. The caller holds the lock."""
        number = self.numbers()[-1]
        folder = self.folder(number)
        newest = load(folder) if (folder / layout.RUN).exists() else None
        if newest and number > 1 and not newest.spec.continues:
            raise BadInput(f"{folder} has the name of a run of this line, but continues no run; rename it")
        if newest and newest.has_engine():
            raise NothingToDo(f"The line's newest run, {folder}, is still under way")
        if not newest or newest.status.phase != "Succeeded":
            return folder, self._unfinished(number, newest, request, say)
        notices = list[str]()
        if not (force or _is_worthwhile(newest, request, notices.append)):
            for notice in notices:  # such as that the data is no longer found
                say(notice)
            raise NothingToDo(f"Nothing has changed since {folder}, so nothing is spent. --force continues it anyway")
        out = self.folder(number + 1)
        say(f"Continuing {folder} in {out}.")
        return out, write_successor(newest, out, request, say)

    def _unfinished(self, number: int, run: Run | None, request: Request, say: Say) -> Manifest:
        folder = self.folder(number)
        if number == 1 or not manifest_in(folder).exists():
            stands = f"is {run.status.phase} ({run.status.message})" if run else "has not begun"
            raise Unfinished(f"The line's newest run, {folder}, {stands}. Finish it first")
        if not begun_spec(folder) and number - 1 in self.numbers():
            say(f"Trying {folder} again, since it has not begun.")
            return write_successor(load(self.folder(number - 1)), folder, request, say)
        say(f"Resuming {folder}, with the data and models that it began with. Anything newer waits for the next call.")
        return resumed(folder, request)

    def _link_newest(self) -> None:
        """NAME-newest leads to the newest run that has succeeded, for the commands that follow in a script."""
        link = self.first.with_name(f"{self.first.name}-newest")
        if os.path.lexists(link) and not link.is_symlink():
            return
        for folder in map(self.folder, reversed(self.numbers())):
            with suppress(BadInput):
                if load(folder).status.phase == "Succeeded":
                    (new := link.with_name(f".{link.name}")).unlink(missing_ok=True)
                    new.symlink_to(folder.name)
                    new.replace(link)
                    return


def _is_worthwhile(newest: Run, request: Request, say: Say) -> bool:
    with scratch_folder() as scratch:
        draft_successor(newest, request, say).write(scratch / MANIFEST, "next")
        manifest = load_manifest(scratch / MANIFEST)
        return has_news(newest, replace(manifest, secrets=request.manifest.secrets) if request.manifest else manifest)
