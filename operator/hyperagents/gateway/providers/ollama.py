"""Ollama cuts a prompt that exceeds its window, often 4,096 tokens, and answers as usual.

So each request sets a window that fits, and forbids cutting. Only Ollama's own chat API takes those settings and
reports a cut reply, so requests go there whichever way the model is named.
"""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from hyperagents.api.base import Json
from hyperagents.api.spec import USUAL_OUTPUT_TOKENS, Model
from hyperagents.gateway.providers import models
from hyperagents.gateway.providers.direct import DirectClient
from hyperagents.gateway.wire.request import Request

PROVIDERS, PORT, FINGERPRINT = ("ollama", "ollama_chat"), 11434, "fp_ollama"
LEAST_WINDOW = 8192
# Most text has about four bytes a token. A window takes memory, so it is not sized for the worst case. It grows if it
# turns out too small.
BYTES_PER_TOKEN = 2


@dataclass
class Window:
    """A model's context window.

    Ollama reloads a model when its window changes, so all roles share one window, which only grows.
    """

    longest: int | None = None
    """The context length that the model was trained for, if the server reports it."""
    size: int = 0

    def grow_to(self, tokens: int) -> None:
        size = max(self.size, LEAST_WINDOW, 1 << (tokens - 1).bit_length())
        self.size = min(size, self.longest or size)


class OllamaModel:
    def __init__(self, model: Model, window: Window) -> None:
        self._model, self._window = model, window
        self._fixed = model.parameters.get("num_ctx")

    @property
    def longest_window(self) -> int | None:
        fixed = self._fixed if isinstance(self._fixed, int) else None
        return min(filter(None, (fixed, self._window.longest)), default=None)

    def window_for(self, request: Request) -> int:
        if isinstance(self._fixed, int):
            return min(self._fixed, self._window.longest or self._fixed)
        self._window.grow_to(
            request.most_input_tokens // BYTES_PER_TOKEN + min(request.output_limit, USUAL_OUTPUT_TOKENS)
        )
        return self._window.size

    def widen(self, too_small: int, request: Request) -> bool:
        """Grows the window if possible, and returns whether it is now larger than `too_small`."""
        if too_small < request.most_input_tokens + request.output_limit:
            self._window.grow_to(2 * too_small)
        return self.window_for(request) > too_small

    def as_sent(self, request: Request, window: int) -> Model:
        is_embedding, parameters = request.protocol == "Embeddings", self._model.parameters
        name = f"{'ollama' if is_embedding else 'ollama_chat'}/{_name_of(self._model)}"
        models.introduce(name, "embedding" if is_embedding else "chat")
        whole = {"truncate": False, "shift": False} | parameters.get("extra_body", {})
        parameters = parameters | {"num_ctx": window, "extra_body": whole}
        return self._model.but(name=name, api_base=address_of(self._model), protocols=None, parameters=parameters)

    def too_small(self, role: str, window: int) -> str:
        if window == self._fixed != self._window.longest:
            fix = "start a new run with a larger parameters.num_ctx, or with none, so that the window is set to fit"
        else:
            fix = "that is all that this model can hold, so start a new run with another model or shorter inputs"
        return f"a request does not fit Ollama's window of {window:,} tokens for spec.models.{role}; {fix}"


class OllamaModels:
    """Finds out which of a run's models Ollama serves."""

    def __init__(self, client: DirectClient) -> None:
        self._client = client
        self._windows: dict[tuple[str, str], Window] = defaultdict(Window)
        self._shown: dict[tuple[str, str], Json] = {}

    async def find(self, model: Model, access: Mapping[str, str], *, has_fingerprint: bool) -> OllamaModel | None:
        is_named = models.provider_of(model.name) in PROVIDERS
        is_likely = models.is_own_server(model) and (has_fingerprint or urlsplit(model.api_base or "").port == PORT)
        if not (is_named or is_likely):
            return None
        address, name = key = address_of(model), _name_of(model)
        if key not in self._shown:
            api_key = access.get("api_key") or (os.environ.get("OLLAMA_API_KEY") if is_named else None)
            shown = await self._client.ask(f"{address}/api/show", {"model": name}, api_key)
            if shown is not None:  # otherwise the request itself will show what is wrong
                self._shown[key], self._windows[key].longest = shown, _trained_length(shown)
        is_confirmed = "model_info" in self._shown.get(key, {})
        return OllamaModel(model, self._windows[key]) if is_named or is_confirmed else None


def has_cut_prompt(window: int, completion: Json) -> bool:
    """Whether the prompt was truncated. Ollama versions that do not know `truncate` do this silently."""
    return bool(((completion.get("usage") or {}).get("prompt_tokens") or 0) >= window - 1)


def has_filled(window: int, completion: Json) -> bool:
    usage = completion.get("usage") or {}
    return sum(usage.get(name) or 0 for name in ("prompt_tokens", "completion_tokens")) >= window - 1


def address_of(model: Model) -> str:
    address = model.api_base or os.environ.get("OLLAMA_API_BASE") or f"http://localhost:{PORT}"
    return address.rstrip("/").removesuffix("/v1").removesuffix("/api/chat")


def _name_of(model: Model) -> str:
    return (model.name.partition("/")[2] or model.name).removeprefix("responses/")


def _trained_length(shown: Json) -> int | None:
    details = shown.get("model_info") or {}
    length = details.get(f"{details.get('general.architecture')}.context_length")
    return length if isinstance(length, int) else None
