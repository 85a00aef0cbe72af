"""A table's columns of images. Every image is hashed, and only those of the tasks that are kept are decoded."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from hyperagents.api.base import Json
from hyperagents.domain import Dataset, Image
from hyperagents.domain.images import AS_TEXT, BadImage, file_inside, from_data_url, is_struct, names_image, read_file
from hyperagents.records.media import with_images
from hyperagents_domains.labels.cells import SAMPLE, as_list
from hyperagents_domains.tables import Row
from hyperagents_domains.tables.table import ImageCell


@dataclass(frozen=True)
class _Found:
    content: bytes | Path
    place: str


class ImageReader:
    def __init__(self, data: Path, *, is_guessing: bool = False) -> None:
        self._root, self._is_guessing = data if data.is_dir() else data.parent, is_guessing
        self._found: dict[str, _Found] = {}
        self._digests: dict[Path, str] = {}

    def columns(self, rows: Sequence[Row], names: Sequence[str]) -> list[str]:
        """Those of the columns in which most cells that are filled hold or name images."""
        filled = {name: [row for row in rows if row[name] not in ("", "[]")][:SAMPLE] for name in names}
        return [name for name, some in filled.items() if sum(self._is_image(r, name) for r in some) > len(some) / 2]

    def cell(self, row: Row, column: str) -> Json | list[Json] | str:
        items, is_list = _items(row[column])
        images = [self.image(item, row, column) for item in items]
        return "" if not images else images if is_list else images[0]

    def image(self, item: str | bytes, row: Row, column: str) -> Json:
        """What stands for the image in a task, until `finished` decodes it."""
        is_path = isinstance(item, str) and not item.startswith("data:")
        place = f"the image {f'{item!r:.100} ' if is_path else ''}under {column!r} in {row.place}"
        content: bytes | Path
        with _naming(place, f". {AS_TEXT}" if is_path and self._is_guessing else ""):
            if isinstance(item, str) and is_path:
                content = file_inside(self._root, item, row.folder)
                if content not in self._digests:
                    self._digests[content] = hashlib.sha256(read_file(content)).hexdigest()
                digest = self._digests[content]
            else:
                content = from_data_url(item) if isinstance(item, str) else item
                digest = hashlib.sha256(content).hexdigest()
        self._found.setdefault(digest, _Found(content, place))
        return {"type": "image", "sha256": digest}

    def finished(self, dataset: Dataset) -> Dataset:
        """With each image checked, converted if it must be, and attached."""
        if not self._found:
            return dataset
        attachments: dict[str, bytes] = {}
        converted = []

        @cache
        def decoded(digest: str) -> Json:
            found = self._found[digest]
            with _naming(found.place):
                image = Image.of(read_file(found.content) if isinstance(found.content, Path) else found.content)
            attachments[image.input["sha256"]] = image.content
            converted.append("source" in image.input)
            return image.input

        def stored(image: Json) -> Json:
            """An image that was not read here belongs to an earlier run's task."""
            return decoded(image["sha256"]) if image["sha256"] in self._found else image

        def inputs(given: Mapping[str, object]) -> Json:
            return {name: with_images(value, stored) for name, value in given.items()}

        splits = {split: [replace(t, inputs=inputs(t.inputs)) for t in each] for split, each in dataset.splits.items()}
        size = sum(map(len, attachments.values())) / 2**20
        origin = (
            f"{len(attachments):,} images, {size:,.1f} MiB; {sum(converted):,} are turned, converted or scaled down"
        )
        return replace(
            dataset,
            splits=splits,
            attachments=list(attachments.values()),
            files=list(self._digests),
            origins=[*dataset.origins, origin],
        )

    def _is_image(self, row: Row, column: str) -> bool:
        items, _ = _items(row[column])
        return bool(items) and all(isinstance(each, bytes) or self._is_name(each, row) for each in items)

    def _is_name(self, text: str, row: Row) -> bool:
        """A text with spaces may be a sentence that ends in a file's name, so it counts only if the file is there."""
        if not names_image(text) or " " not in text:
            return names_image(text)
        with suppress(BadImage):
            return bool(file_inside(self._root, text, row.folder))
        return len(text.split()) <= 3


def _items(cell: str) -> tuple[Sequence[str | bytes], bool]:
    """A cell's images or their names, and whether it has them as a list."""
    if isinstance(cell, ImageCell):
        return cell.contents, cell.is_list
    if cell.startswith(("{", "[{")):
        with suppress(ValueError, RecursionError):
            structs = value if isinstance(value := json.loads(cell), list) else [value]
            if all(is_struct(each) and each["bytes"] is None for each in structs):
                return [str(each["path"]) for each in structs], structs is value
    listed = as_list(cell)
    return ([cell] if cell else [], False) if listed is None else (listed, True)


@contextmanager
def _naming(place: str, hint: str = "") -> Iterator[None]:
    try:
        yield
    except BadImage as error:
        raise BadImage(f"data: {place} {error}{hint}") from None
