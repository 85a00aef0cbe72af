"""The most tokens that an image can be billed as. Providers count its pixels, and not its bytes."""

import base64
import io
import math
import re
import warnings

from hyperagents.api.base import Json
from hyperagents.api.spec import Model

# Claude shrinks an image to 4,784 tokens at most. Models that use tiles may enlarge a small one to nearly that.
SMALL_IMAGE_TOKENS = 5000
# gpt-4o-mini bills up to 48,169 for an image of any size.
LARGE_IMAGE_TOKENS = 50_000
# In pixels, the side of the smallest square that is one token: for GPT and Gemini, and for any model.
COARSE_PATCH, FINE_PATCH = 28, 16
HEADER_CHARACTERS = 2**18


def most_tokens(model: Model, encoded: str) -> int:
    if model.is_claude:
        return SMALL_IMAGE_TOKENS
    if "gpt-4o-mini" in model.name or not (size := _size_of(encoded)):
        return LARGE_IMAGE_TOKENS
    patch = COARSE_PATCH if re.search("gpt-|gemini-", model.name) else FINE_PATCH
    return min(LARGE_IMAGE_TOKENS, SMALL_IMAGE_TOKENS + math.prod(math.ceil(side / patch) for side in size))


def usual_tokens(model: Model, image: Json) -> int:
    """For estimates: about what a stored image is billed as."""
    width, height = image.get("width", 1000), image.get("height", 1000)
    if "gpt-4o-mini" in model.name:
        return 2833 + 5667 * min(6, math.ceil(width / 512) * math.ceil(height / 512))
    return int(min(2500, max(260, width * height // 750)))


def _size_of(encoded: str) -> tuple[int, int] | None:
    """Agents are not trusted, so this reads only the formats whose headers Pillow parses without a decoder."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            header = io.BytesIO(base64.b64decode(encoded[:HEADER_CHARACTERS]))
            return Image.open(header, formats=("JPEG", "PNG")).size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
