"""Adjusts requests to what a model's replies reveal: more output tokens for reasoning, and Ollama's window.

If one of our defaults made a request fail, the request is sent again. The agent is not blamed, and sees only the last
reply.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.spec import OFFLINE, USUAL_OUTPUT_TOKENS, Model
from hyperagents.gateway.caller import Caller
from hyperagents.gateway.notices import NoticeBoard
from hyperagents.gateway.providers import ollama, pricing
from hyperagents.gateway.providers.output_limit import default_limit, shows_reasoning
from hyperagents.gateway.wire.request import Request
from hyperagents.records.call import Call
from hyperagents.records.call_faults import Failure, Kind, asks_for_fewer_tokens


class DiscardedReply(Failure):
    """A reply that is paid for and discarded, since the same request will now get a better one."""

    def __init__(self, text: str) -> None:
        super().__init__(text, 400)


@dataclass(frozen=True)
class Attempt:
    request: Request
    model: Model
    """The model as it is called, which differs from the spec for Ollama."""
    access: Mapping[str, str]
    had_reasoned: bool
    served: ollama.OllamaModel | None = None
    window: int = 0


class Fitter:
    def __init__(self, role: str, model: Model, notices: NoticeBoard, ollama_models: ollama.OllamaModels) -> None:
        self._role, self._model, self._notices, self._ollama_models = role, model, notices, ollama_models
        # Both facts are stored as notices, so that a restarted gateway still knows them.
        self._has_reasoned = notices.has_said(f"reasons/{role}")
        self._has_ollamas_fingerprint = notices.has_said(f"ollama/{role}")

    def output_limit(self, *, has_reasoned: bool = False) -> int:
        given = self._model.max_output_tokens
        return given or default_limit(self._model, writes_much=self._role == "meta", has_reasoned=has_reasoned)

    async def longest_window(self, access: Mapping[str, str]) -> int | None:
        if served := await self._ollama(access):
            return served.longest_window
        if self._model.name == OFFLINE or self._model.api_base:  # at another address, a name may stand for any model
            return None
        return pricing.listing(self._model.name).get("max_input_tokens")

    def with_room(self, request: Request) -> Request:
        return request.with_output_limit(self.output_limit(has_reasoned=True)) if self._has_reasoned else request

    async def attempt(self, request: Request, access: Mapping[str, str]) -> Attempt:
        plain = Attempt(request, self._model, access, self._has_reasoned)
        if not (served := await self._ollama(access)):
            return plain
        model = served.as_sent(request, window := served.window_for(request))
        access = {**access, "api_base": ollama.address_of(model)}
        return replace(plain, model=model, access=access, served=served, window=window)

    async def flaw(self, attempt: Attempt, answer: Call) -> Failure | None:
        """The reason to discard this reply, if there is one."""
        request, completion = attempt.request, answer.reply or {}
        self._notice_reasoning(answer)
        if attempt.served:
            if ollama.has_cut_prompt(attempt.window, completion):
                return Failure(f"context_length_exceeded: the prompt filled the window of {attempt.window} tokens", 400)
            if ollama.has_filled(attempt.window, completion) and attempt.served.widen(attempt.window, request):
                return DiscardedReply("the reply filled Ollama's window, which is now larger")
        elif completion.get("system_fingerprint") == ollama.FINGERPRINT and await self._notice_ollama(attempt.access):
            return DiscardedReply("the server is Ollama, which may have cut the prompt")
        if (
            answer.is_cut_off
            and not attempt.had_reasoned
            and self.with_room(request).output_limit > request.output_limit
        ):
            return DiscardedReply(
                "the model's reasoning used up the default limit of output tokens, which is now higher"
            )
        return None

    def next_request(self, attempt: Attempt, failure: Failure, caller: Caller) -> Request | None:
        """The adjusted request to retry, or None if none of our defaults caused the failure.

        Raises Blocked if Ollama's window is too small even for the seed's first request.
        """
        request = attempt.request
        if isinstance(failure, DiscardedReply):
            return request if attempt.had_reasoned else self.with_room(request)
        if attempt.served and failure.kind is Kind.FULL:
            if attempt.served.widen(attempt.window, request):
                return request
            said = attempt.served.too_small(self._role, attempt.window)
            if caller.by_seed and not caller.has_paid:  # in any other request, an agent has made the prompt grow
                raise Blocked(Reason.MODEL_REFUSED, said)
            self._notices.say(f"window/{self._role}", said)
        elif self._may_lower(request) and asks_for_fewer_tokens(failure, request.output_limit):
            return request.with_output_limit(max(USUAL_OUTPUT_TOKENS, request.output_limit // 2))
        return None

    def _may_lower(self, request: Request) -> bool:
        # the thinking budget must stay below the limit
        has_budget = "budget_tokens" in request.arguments.get("thinking", {})
        return not self._model.max_output_tokens and request.output_limit > USUAL_OUTPUT_TOKENS and not has_budget

    async def _ollama(self, access: Mapping[str, str]) -> ollama.OllamaModel | None:
        if self._model.name == OFFLINE:
            return None
        return await self._ollama_models.find(self._model, access, has_fingerprint=self._has_ollamas_fingerprint)

    def _notice_reasoning(self, answer: Call) -> None:
        if shows_reasoning(answer) and (limit := self.output_limit(has_reasoned=True)) > self.output_limit():
            self._has_reasoned = True
            said = f"the {self._role} model reasons, so its replies may have {limit:,} tokens"
            self._notices.say(f"reasons/{self._role}", f"{said}; its maxOutputTokens sets another limit")

    async def _notice_ollama(self, access: Mapping[str, str]) -> bool:
        """Tells the user that the server is Ollama. Returns whether Ollama's own API can be reached."""
        self._has_ollamas_fingerprint = True
        if is_reached := await self._ollama(access) is not None:
            said = "so its requests go by Ollama's own API, with a window that fits"
        else:
            said = "behind a proxy, where it may cut long prompts; name it ollama_chat/..., with Ollama's own apiBase"
        self._notices.say(f"ollama/{self._role}", f"the {self._role} model is served by Ollama, {said}")
        return is_reached
