"""Reads the images that a user gives, and makes of each one that every provider takes."""

import base64
import hashlib
import io
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.api.base import BadInput, Json
from hyperagents.records.media import format_of

MOST_BYTES, MOST_PIXELS = 20 * 2**20, 50_000_000
# Claude has the lowest limits: 5 MB as base64, and this side in a request with many images.
MOST_SENT_BYTES, LONGEST_SIDE = 3_700_000, 2000
FORMATS = "PNG, JPEG, WebP, GIF, BMP or TIFF"
NAME = re.compile(r"[^\n]{0,1000}[^\n/\\]\.(?:png|jpe?g|jfif|gif|webp|bmp|tiff?|avif|hei[cf])", re.IGNORECASE)
ADDRESS = re.compile(r"[a-z][a-z0-9+]{1,10}://", re.IGNORECASE)
AS_TEXT = "If this column is meant as text, list only the columns of images in options.images, or set it to []"
ORIENTATION = 0x0112


class BadImage(BadInput):
    """Its message goes on from the name of the place that has the image."""


@dataclass(frozen=True)
class Image:
    """Store `content` among a Dataset's attachments, and put `input` into a task's inputs."""

    content: bytes
    input: Json

    @classmethod
    def of(cls, given: bytes) -> "Image":
        """Raises BadInput. The image is turned upright, and converted or scaled down if a provider would refuse it."""
        import PIL.Image

        _check_bytes(len(given))
        if not (kind := format_of(given)):
            raise BadImage(f"is not an image that can be read; save it as {FORMATS}")
        try:
            with warnings.catch_warnings(action="ignore"), PIL.Image.open(io.BytesIO(given), formats=[kind]) as image:
                _check_pixels(*image.size)
                if kind == "tiff" and getattr(image, "n_frames", 1) > 1:
                    raise BadImage("has several pages; save each as an image, and list them in the cell")
                image.load()
                is_fit = (
                    kind in ("png", "jpeg")
                    and image.mode in ("RGB", "L", "P", "1")
                    and not image.has_transparency_data
                    and image.getexif().get(ORIENTATION, 1) == 1
                    and max(image.size) <= LONGEST_SIDE
                    and len(given) <= MOST_SENT_BYTES
                )
                content, (width, height) = (given, image.size) if is_fit else _converted(image)
        except BadImage:
            raise
        except PIL.Image.DecompressionBombError:
            raise BadImage(f"is over the limit of {MOST_PIXELS:,} pixels; scale it down") from None
        except Exception:  # Pillow's decoders raise many kinds
            raise BadImage(f"cannot be read as {kind.upper()}, and may be cut off; save it as {FORMATS}") from None
        stored = {"type": "image", "sha256": hashlib.sha256(content).hexdigest()}
        source = {} if is_fit else {"source": hashlib.sha256(given).hexdigest()}
        return cls(content, stored | {"width": width, "height": height, "bytes": len(content)} | source)


def is_pillow_image(value: Any) -> bool:
    return hasattr(value, "getbands") and hasattr(value, "save")


def is_struct(value: Any) -> bool:
    """Whether it is an image as Hugging Face's data sets keep one in Parquet."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def holds_image(value: Any) -> bool:
    """Whether the value is an image itself, and does not merely name one."""
    if is_struct(value):
        content, name = value["bytes"], str(value["path"])
        return isinstance(content, bytes) and bool(format_of(content) or NAME.fullmatch(name))
    return is_pillow_image(value) or (isinstance(value, bytes | bytearray) and bool(format_of(bytes(value[:16]))))


def names_image(text: str) -> bool:
    """Whether the text is an image's path, its address or a data URL. A sentence that ends in a file's name is not."""
    name = text.partition("?")[0] if ADDRESS.match(text) else text
    return text.startswith("data:image/") or bool(NAME.fullmatch(name))


def content_of(value: Any) -> bytes:
    """The bytes of a value that `holds_image`."""
    if not is_pillow_image(value):
        return bytes(value["bytes"] if is_struct(value) else value)
    _check_pixels(*value.size)
    try:
        return _converted(value)[0]
    except (OSError, ValueError) as error:
        raise BadImage(f"cannot be read ({error}); open it again") from None


def from_data_url(url: str) -> bytes:
    try:
        return base64.b64decode(url.partition(";base64,")[2])
    except ValueError:
        raise BadImage("is a data URL with broken base64; write it again") from None


def file_inside(root: Path, name: str, start: str = "") -> Path:
    """The file that a cell names, from the folder `start` below `root`, or else from `root`. It never leaves `root`."""
    if ADDRESS.match(name):
        raise BadImage("is an address, and none is fetched; download the images, and give their paths")
    fix = f"put the images in {root.resolve().name}/ or below it, and give paths from there"
    if os.path.isabs(name) or re.match(r"[A-Za-z]:[\\/]", name):
        raise BadImage(f"is an absolute path; {fix}")
    paths = [
        Path(os.path.normpath(Path(folder, name.replace("\\", "/")))) for folder in (start, "") if "\0" not in name
    ]
    for path in paths:
        if path.parts[:1] == ("..",) or not Path(os.path.realpath(root / path)).is_relative_to(root.resolve()):
            raise BadImage(f"leads outside the data's folder; {fix}")
        if os.path.isfile(root / path):
            return root / path
    raise BadImage(f"is not there; {fix}")


def read_file(path: Path) -> bytes:
    try:
        _check_bytes(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise BadImage(f"cannot be read ({error.strerror}); fix the path or the file") from None


def _check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise BadImage(f"has {size / 2**20:.1f} MiB, and the limit is {MOST_BYTES >> 20} MiB; scale it down")


def _check_pixels(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise BadImage(f"has {width:,} by {height:,} pixels, and the limit is {MOST_PIXELS:,} in all; scale it down")


def _converted(image: Any) -> tuple[bytes, tuple[int, int]]:
    import PIL.Image
    import PIL.ImageOps

    is_photo, image = image.format in ("JPEG", "MPO"), PIL.ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # converting would clip all above 255 to white
        image = image.convert("F")
        low, high = image.getextrema()
        image = image.point(lambda value: (value - low) * (255 / (high - low or 1))).convert("L")
    if image.has_transparency_data:  # some servers put black behind it, which hides black drawings
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if image.mode in ("L", "1") else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), PIL.Image.Resampling.LANCZOS)
    image.info.clear()
    forms: list[Json] = [{"format": "PNG"}, *({"format": "JPEG", "quality": each} for each in (92, 75, 50))]
    for form in forms[is_photo:]:
        image.save(saved := io.BytesIO(), **form)
        if saved.tell() <= MOST_SENT_BYTES:
            break
    return saved.getvalue(), image.size
