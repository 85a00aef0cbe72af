"""Bounds the size of JSON schemas. For some providers, litellm replaces each `$ref` with a copy of its definition.

Definitions that refer to each other make a small schema grow exponentially, and all of it is billed.
"""

import json
from collections.abc import Iterator, Sequence
from copy import deepcopy

from hyperagents.api.base import Json
from hyperagents.api.spec import OFFLINE, Model
from hyperagents.gateway.providers import models
from hyperagents.gateway.wire.request import Rejected, without

MOST_INLINED_BYTES = 256 * 2**10
TAKE_REFERENCES = (*models.OPENAI_STYLE, "azure")


def inlined_bytes(model: Model, schemas: Sequence[Json]) -> int:
    """How much larger a request may grow. Raises Rejected. litellm must be loaded, unless the model is offline."""
    if model.name == OFFLINE or models.provider_of(model.name) in TAKE_REFERENCES:
        return 0
    from litellm.litellm_core_utils.prompt_templates.common_utils import unpack_defs

    size = 0
    try:
        for schema in (each for each in schemas if '"$ref"' in json.dumps(each)):
            room = MOST_INLINED_BYTES - size
            size += max(unpack_defs(*deepcopy(way), max_inlined_bytes=room) for way in _ways_to_read(schema))
    except ValueError:
        grown = f"grow by over {MOST_INLINED_BYTES >> 10} KiB once each $ref is written out for this model"
        raise Rejected(f"the request's schemas {grown}; nest fewer definitions") from None
    except (AttributeError, TypeError, RecursionError):
        raise Rejected("a schema's $ref cannot be followed; make each definition a schema object") from None
    return size


def _ways_to_read(schema: Json) -> Iterator[tuple[Json, Json]]:
    """Yields a schema's body and definitions, in each way that litellm splits them: for Gemini, and for others."""
    current = schema.get("$defs", {})
    yield without(schema, ["$defs"]), current
    if older := schema.get("components", {}).get("schemas", {}) | schema.get("definitions", {}):
        yield without(schema, ("$defs", "definitions", "components")), older | current
