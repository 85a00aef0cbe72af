"""The images among a program's own rows: Pillow images, bytes, Parquet's structs, data URLs and paths."""

import hashlib
import math
import os
from pathlib import Path
from typing import Any

from hyperagents.api.base import BadInput
from hyperagents.archive.tree import File, Tree
from hyperagents.domain import images
from hyperagents.domain.images import BadImage
from hyperagents.records.media import format_of

FOLDER = "images"


def items_of(cell: Any) -> list[Any]:
    """A cell may hold one image or a list of them."""
    is_array = getattr(getattr(cell, "dtype", None), "kind", "") in ("O", "U") and getattr(cell, "ndim", 0) == 1
    return list(cell) if is_array or isinstance(cell, list | tuple) else [cell]


def is_empty(cell: Any) -> bool:
    is_nan = isinstance(cell, float) and math.isnan(cell)
    is_blank = isinstance(cell, str) and not cell.strip()
    return cell is None or is_nan or is_blank or type(cell).__name__ == "NAType" or not items_of(cell)


def is_given_image(item: Any) -> bool:
    name = _name_of(item)
    return images.holds_image(item) or bool(
        name and images.names_image(name) and (" " not in name or os.path.isfile(name))
    )


def content_of(item: Any) -> bytes:
    """Raises BadImage. Text may come from anywhere, so only a Path object can lead outside the working folder."""
    if not (name := _name_of(item)):
        if not (images.holds_image(item) or images.is_struct(item) or isinstance(item, bytes | bytearray)):
            raise BadImage(f"is a {type(item).__name__}; give a Pillow image, bytes or a path")
        return images.content_of(item)
    if name.startswith("data:"):
        return images.from_data_url(name)
    if isinstance(item, os.PathLike):
        return images.read_file(Path(name))
    try:
        relative = os.path.relpath(name) if os.path.isabs(name) else name
        return images.read_file(images.file_inside(Path.cwd(), relative))
    except BadImage as error:
        other = "" if not os.path.isfile(name) or "outside" not in str(error) else ", or give each as a pathlib.Path"
        raise BadImage(f"{error}{other}") from None


def saved(cell: Any, files: Tree, place: str) -> str | list[str]:
    """Adds the cell's images to `files`, and returns their paths there."""
    paths = []
    for item in (items := items_of(cell)):
        try:
            content = content_of(item)
        except BadImage as error:
            named, hint = (f" {name!r:.80}", f". {images.AS_TEXT}") if (name := _name_of(item)) else ("", "")
            raise BadInput(f"data: the image{named} {place} {error}{hint}") from None
        paths.append(path := f"{FOLDER}/{hashlib.sha256(content).hexdigest()}.{format_of(content) or 'png'}")
        files[path] = File(content)
    return paths[0] if items and items[0] is cell else paths


def _name_of(item: Any) -> str | None:
    name = item["path"] if images.is_struct(item) and item["bytes"] is None else item
    return str(os.fspath(name)).strip() if isinstance(name, str | os.PathLike) else None
