"""Finds out whether a model sees images."""

import io
import re
from collections.abc import Awaitable, Callable

from hyperagents.api.base import Json
from hyperagents.api.spec import OFFLINE, Model
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.providers.upstream import Sent
from hyperagents.records.media import ImagePart

QUESTION = "Name this image's colour in one word."
FIX = "name a model with vision, or leave the images out of the inputs"


def listed_vision(model: Model) -> bool | None:
    """What litellm's table says. It has gaps, and on a server of your own a known name may stand for any model."""
    if model.name == OFFLINE:
        return True
    return None if model.api_base else pricing.listing(model.name).get("supports_vision")


def refusal(role: str, model: Model, why: str = "litellm lists it as having no vision") -> str:
    return f"spec.models.{role}: the tasks have images, and {model.name} does not see them; {FIX}. The reason: {why}"


async def why_blind(send: Callable[[list[Json]], Awaitable[Sent]]) -> str | None:
    """Asks about a tiny image. Some servers drop it without a word, and then count no tokens for it."""
    import PIL.Image

    PIL.Image.new("RGB", (64, 64), "red").save(png := io.BytesIO(), "PNG")
    question = {"type": "text", "text": QUESTION}
    shown = await send([ImagePart.of(png.getvalue()), question])
    if not shown.completion:
        return f"it answers text, and to an image it says: {shown.failure}"
    if re.search(r"\bred\b", str(shown.completion["choices"][0]["message"].get("content")), re.IGNORECASE):
        return None
    counted = _input_tokens(shown)
    if counted and counted == _input_tokens(await send([question])):
        return "it cannot name the colour of a red square, and counts the same tokens with the image as without it"
    return None


def _input_tokens(sent: Sent) -> object:
    return ((sent.completion or {}).get("usage") or {}).get("prompt_tokens")
