"""All that is known of what one run must keep from its agents."""

import filecmp
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Self

from hyperagents.agents.prompt import EXAMPLE_IMAGES
from hyperagents.api.base import SPLITS, Split
from hyperagents.api.run import Prepared
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.inputs.privacy.keys import marks_of_run
from hyperagents.records.media import format_of, images_in, source_of
from hyperagents.records.task import Task
from hyperagents.runtime.settings import SourceSettings, read_mount

if TYPE_CHECKING:
    from hyperagents.inputs.privacy.rows import HeldOutRows

TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
Splits = Mapping[Split, Sequence[Task]]


@dataclass(frozen=True)
class Private:
    own: Sequence[Path] = ()
    """The manifest and the output folder."""
    key_marks: Sequence[str] = ()
    data: Sequence[Path] = ()
    """The files and folders that the domains were read from."""
    tasks: Sequence[Splits] = field(default=(), repr=False)
    """The tasks of each domain."""

    @classmethod
    def of(cls, settings: SourceSettings, data: Sequence[Path] = (), tasks: Sequence[Splits] = ()) -> Self:
        marks = settings.key_marks or marks_of_run(map(read_mount, settings.mounts.glob("*-secret")))
        return cls([path.resolve() for path in settings.private], marks, [path.resolve() for path in data], tasks)

    @cached_property
    def rows(self) -> "HeldOutRows":
        from hyperagents.inputs.privacy.rows import HeldOutRows  # NumPy would slow every other Job

        return HeldOutRows(self.tasks)

    def is_copy_of_data(self, path: Path, name: str, size: int) -> bool:
        """Whether the file is a copy of a table under any name, or of a task's file in a copy of the data's folders.

        Other files of a data folder, such as its licence, give nothing away.
        """
        parts = PurePath(name).parts
        originals = self._tables_by_size.get(size, []) + [
            folder.joinpath(*parts[start:]) for folder in self._folders for start in range(len(parts) - 1)
        ]
        return size > 0 and any(
            each != path and each.is_file() and filecmp.cmp(path, each, shallow=False) for each in originals
        )

    def is_image_of_task(self, path: Path, name: str) -> bool:
        """Whether the file is a task's image, under any name. An agent's examples may keep those of train."""
        if not self._images:
            return False
        with path.open("rb") as file:
            if not format_of(file.read(16)):
                return False
            file.seek(0)
            splits = self._images.get(hashlib.file_digest(file, "sha256").hexdigest())
        return splits is not None and not ("train" in splits and name.startswith(f"{EXAMPLE_IMAGES}/"))

    @cached_property
    def _images(self) -> dict[str, set[Split]]:
        found: dict[str, set[Split]] = {}
        for split, tasks in (each for splits in self.tasks for each in splits.items()):
            for image in (image for task in tasks for image in images_in(task.inputs)):
                for digest in (image["sha256"], source_of(image)):
                    found.setdefault(digest, set()).add(split)
        return found

    @cached_property
    def _folders(self) -> list[Path]:
        return [path for path in self.data if path.is_dir()]

    @cached_property
    def _tables_by_size(self) -> dict[int, list[Path]]:
        tables = [path for folder in self._folders for path in folder.iterdir() if path.suffix.lower() in TABLES]
        found: dict[int, list[Path]] = {}
        for path in filter(Path.is_file, (*self.data, *tables)):
            found.setdefault(path.stat().st_size, []).append(path)
        return found


async def archived_tasks(store: Store, prepared: Prepared) -> list[Splits]:
    """The tasks in the archive. The run is scored on these, even if its sources have changed since."""
    return [
        {split: list((await read_tasks(store, each, split, range(each.sizes[split]))).values()) for split in SPLITS}
        for each in prepared.domains
    ]
