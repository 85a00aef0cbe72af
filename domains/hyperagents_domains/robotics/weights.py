"""Checks a policy's weights, which are untrusted, before any library reads them."""

import base64
import json
import math
import struct
from typing import Any

from hyperagents_domains.robotics.simulation.settings import layer_sizes

HEADER_LENGTH = struct.Struct("<Q")
MOST_HEADER_BYTES = 2**16
FLOAT_BYTES = 4


class BadWeights(Exception):
    pass


def shapes(hidden_layers: list[int]) -> dict[str, list[int]]:
    return {
        f"layers.{number}.{part}": shape
        for number, (inputs, outputs) in enumerate(layer_sizes(hidden_layers))
        for part, shape in {"weight": [outputs, inputs], "bias": [outputs]}.items()
    }


def decode(encoded: Any, hidden_layers: list[int]) -> bytes:
    """A safetensors file that holds exactly this network, as finite 32-bit floats."""
    try:
        content = base64.b64decode(encoded, validate=True)
        (length,) = HEADER_LENGTH.unpack_from(content)
        if length > MOST_HEADER_BYTES:
            raise ValueError
        start = HEADER_LENGTH.size + length
        header, data = json.loads(content[HEADER_LENGTH.size : start]), content[start:]
        found = {name: (entry["dtype"], entry["shape"]) for name, entry in header.items()}
        spans = sorted((*entry["data_offsets"], name) for name, entry in header.items())
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, struct.error):
        raise BadWeights("they are not a safetensors file") from None

    wanted = shapes(hidden_layers)
    for name, shape in wanted.items():
        if found.get(name) != ("F32", shape):
            raise BadWeights(f"{name} must be 32-bit floats of shape {shape}")
    if len(found) > len(wanted):
        raise BadWeights("they hold tensors that are not the policy's")
    end = 0
    for *span, name in spans:
        begin, end = end, end + FLOAT_BYTES * math.prod(wanted[name])
        if span != [begin, end]:
            raise BadWeights(f"the offsets of {name} do not fit its shape")
    if end != len(data):
        raise BadWeights(f"they have {len(data):,} bytes of data, not {end:,}")
    if not all(map(math.isfinite, struct.unpack(f"<{end // FLOAT_BYTES}f", data))):
        raise BadWeights("they hold NaN or infinity")
    return content
