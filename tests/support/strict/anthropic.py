"""Anthropic's Messages API."""

import re

from support import wire
from support.strict.server import (
    DECLINED,
    DONE,
    FULL,
    INPUT_TOKENS,
    KEY,
    OUTPUT_TOKENS,
    STALL,
    THOUGHT,
    WAIT,
    Reply,
    StrictProvider,
    sign,
)

FIELDS = {"model", "messages", "max_tokens", "system", "tools", "tool_choice", "stream", "stop_sequences", "metadata"}
FIELDS |= {"temperature", "top_p", "top_k", "thinking", "output_config", "context_management", "service_tier"}
FIELDS |= {"cache_control"}
BINDING_BETA = "thinking-binding-controls-2026-08-01"
RETIRED = ("claude-sonnet-4-5",)


def error(status, kind, message, headers=None):
    return Reply(status, {"type": "error", "error": {"type": kind, "message": message}}, headers or {})


def invalid(message):
    return error(400, "invalid_request_error", message)


def message(model, content, stop_reason, **more):
    head = {"id": "msg_01", "type": "message", "role": "assistant", "model": model, "content": content}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    return head | {"stop_reason": stop_reason, "stop_sequence": None, "usage": usage} | more


def generation(model):
    major, minor = re.search(r"claude-[a-z]+-(\d)(?:-(\d)\b)?", model).groups("0")
    return int(major), int(minor)


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def turns_of(messages):
    """Neighbours with the same role are one turn."""
    turns = []
    for each in messages:
        if not turns or turns[-1][0] != each["role"]:
            turns.append((each["role"], []))
        turns[-1][1].extend(blocks_of(each["content"]))
    return turns


def meaning(value):
    """What a thinking block is bound to: neither cache marks, nor how a text is written, nor other thinking."""
    if isinstance(value, list | tuple):
        return [meaning(each) for each in value if not (isinstance(each, dict) and each.get("type") == "thinking")]
    if isinstance(value, dict):
        kept = {name: each for name, each in value.items() if name != "cache_control"}
        return kept | ({"content": wire.text_of(kept.get("content"))} if kept.get("type") == "tool_result" else {})
    return value


def count_marks(value):
    if isinstance(value, dict):
        return bool(value.get("cache_control")) + count_marks(list(value.values()))
    return sum(map(count_marks, value)) if isinstance(value, list) else 0


class Anthropic(StrictProvider):
    ERRORS = {
        "too long": (FULL, invalid("prompt is too long: 200251 tokens > 200000 maximum")),
        "no credit": (STALL, invalid("Your credit balance is too low to access the Anthropic API.")),
        "spending cap": (STALL, invalid("You have reached your specified API usage limits.")),
        "billing": (STALL, error(402, "billing_error", "There is an issue with your payment information.")),
        "retired": (STALL, error(404, "not_found_error", "model: claude-sonnet-4-5")),
        "throttled": (WAIT, error(429, "rate_limit_error", "This would exceed your rate limit.", {"retry-after": 1})),
        "internal": (WAIT, error(500, "api_error", "Internal server error")),
        "overloaded": (WAIT, error(529, "overloaded_error", "Overloaded")),
        "refusal": (
            DECLINED,
            Reply(
                200,
                message(
                    "claude-haiku-4-5", [], "refusal", stop_details={"type": "refusal", "category": "frontier_llm"}
                ),
            ),
        ),
    }
    invalid = staticmethod(invalid)
    usage = {}
    """Further counts for each reply."""

    def answer(self, request):
        body = request.body
        if request.route != "/v1/messages":
            raise error(404, "not_found_error", "Not found")
        if KEY not in (request.headers.get("x-api-key"), request.bearer):
            raise error(401, "authentication_error", "invalid x-api-key")
        if "anthropic-version" not in request.headers:
            raise invalid("anthropic-version: header is required")
        if body["model"].startswith(RETIRED) or not body["model"].startswith("claude-"):
            raise error(404, "not_found_error", f"model: {body['model']}")
        reply = self.complete(request, body, request.headers.get("anthropic-beta", "").split(","))
        return Reply(200, wire.events("Messages", reply) if body.get("stream") else reply)

    def complete(self, request, body, betas):
        turns, age = turns_of(body["messages"]), generation(body["model"])
        self.check_settings(body, age)
        self.check_turns(turns, age)
        head = meaning([blocks_of(body.get("system")), body.get("tools", [])])
        self.check_thinking(body, betas, turns, head)
        calls = self.next_calls(request, self.ERRORS["too long"][1])
        content = [{"type": "tool_use", "id": id, "name": "bash", "input": arguments} for id, arguments in calls]
        thinking = []
        if age >= (5, 5) or body.get("thinking", {}).get("type") in ("enabled", "adaptive"):
            # The newest models leave the text out unless they are asked for it.
            texts = ["", ""] if age >= (5, 5) else [THOUGHT, ""]
            signatures = [sign(len(self.requests), number) for number in range(len(texts))]
            thinking = [
                {"type": "thinking", "thinking": t, "signature": s} for t, s in zip(texts, signatures, strict=True)
            ]
        self.issued |= {id: (thinking, sign(head, meaning(turns))) for id, _ in calls}
        content = thinking + (content or [{"type": "text", "text": DONE}])
        reply = message(body["model"], content, "tool_use" if calls else "end_turn")
        return reply | {"usage": reply["usage"] | self.usage}

    def check_settings(self, body, age):
        if unknown := body.keys() - FIELDS:
            raise self.invalid(f"{min(unknown)}: Extra inputs are not permitted")
        if "max_tokens" not in body:
            raise self.invalid("max_tokens: Field required")
        if not 0 <= body.get("temperature", 1) <= 1:
            raise self.invalid("temperature: range: 0..1")
        if age <= (4, 6) and "temperature" in body and "top_p" in body:
            raise self.invalid("`temperature` and `top_p` cannot both be specified for this model.")
        for name in ("temperature", "top_p"):
            if age > (4, 6) and body.get(name, 1) != 1:
                raise self.invalid(f"`{name}` is deprecated for this model.")
        if not all(stop.strip() for stop in body.get("stop_sequences", ())):
            raise self.invalid("stop_sequences: each stop sequence must contain non-whitespace")
        if (marks := count_marks(body)) > 4:
            raise self.invalid(f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
        if (thinking := body.get("thinking", {})).get("type") == "enabled":
            if thinking["budget_tokens"] < 1024:
                raise self.invalid("thinking.enabled.budget_tokens: Input should be greater than or equal to 1024")
            if thinking["budget_tokens"] >= body["max_tokens"]:
                raise self.invalid("`max_tokens` must be greater than `thinking.budget_tokens`.")
            if body.get("temperature", 1) != 1:
                raise self.invalid("`temperature` may only be set to 1 when thinking is enabled.")

    def check_turns(self, turns, age):
        asked = set()
        for number, (role, blocks) in enumerate([*turns, ("user", [])]):
            if role not in ("user", "assistant", *(["system"] if age >= (5, 0) else [])):
                raise self.invalid(f'messages: Unexpected role "{role}".')
            if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
                raise self.invalid("messages: text content blocks must contain non-whitespace text")
            if asked != {block.get("tool_use_id") for block in blocks[: len(asked)]}:
                raise self.invalid(f"messages.{number}: `tool_use` ids were found without `tool_result` blocks after")
            if any(block["type"] == "tool_result" for block in blocks[len(asked) :]):
                raise self.invalid(f"messages.{number}: unexpected `tool_use_id` found in `tool_result` blocks")
            asked = {block["id"] for block in blocks if block["type"] == "tool_use"}

    def check_thinking(self, body, betas, turns, head):
        binding = body.get("thinking", {}).get("block_binding", {})
        if binding and BINDING_BETA not in betas:
            raise self.invalid("thinking.block_binding: Extra inputs are not permitted")
        history_changed = False
        for number, (_, blocks) in enumerate(turns):
            first_call = next((block["id"] for block in blocks if block["type"] == "tool_use"), None)
            if not first_call:
                continue
            issued, bound_to = self.issued[first_call]
            given = [meaning(block) for block in blocks if block["type"] == "thinking"]
            is_stale = generation(body["model"]) >= (5, 5) and bound_to != sign(head, meaning(turns[:number]))
            history_changed |= is_stale
            if given != issued and (given or not history_changed):
                raise self.invalid(f"messages.{number}: `thinking` blocks must remain as they were in the response.")
            if given and is_stale and binding.get("prefix_mismatch_behavior") != "drop_block":
                raise self.invalid(
                    f"messages.{number}.content.0: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation."
                )
