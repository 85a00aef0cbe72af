"""Gemini: its own API, its OpenAI-style endpoint, and Vertex AI."""

import functools
import json
import re
import subprocess
from urllib.parse import parse_qs, urlsplit

from support.strict.chat import ChatServer
from support.strict.server import (
    DECLINED,
    DONE,
    FULL,
    INPUT_TOKENS,
    KEY,
    OUTPUT_TOKENS,
    STALL,
    THINKING_TOKENS,
    WAIT,
    Reply,
    StrictProvider,
    sign,
)

QUOTA = "You exceeded your current quota, please check your plan and billing details."
NO_SIGNATURE = "Function call is missing a thought_signature in functionCall parts."
USAGE = {
    "promptTokenCount": INPUT_TOKENS,
    "candidatesTokenCount": OUTPUT_TOKENS - THINKING_TOKENS,
    "thoughtsTokenCount": THINKING_TOKENS,
    "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
}


def error(code, status, message, *details):
    return Reply(code, {"error": {"code": code, "message": message, "status": status, "details": list(details)}})


def invalid(message):
    return error(400, "INVALID_ARGUMENT", message)


def exhausted(quota, delay):
    violation = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]}
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    return error(429, "RESOURCE_EXHAUSTED", QUOTA, violation, retry)


def blocked(**fields):
    return Reply(200, fields | {"usageMetadata": {"promptTokenCount": INPUT_TOKENS, "totalTokenCount": INPUT_TOKENS}})


def field(part, camel):
    """Google reads a field's name in either spelling."""
    return part.get(camel) or part.get(re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", camel))


HTTP_ERRORS = {
    "too long": (
        FULL,
        invalid("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
    ),
    "the minute's quota": (WAIT, exhausted("GenerateRequestsPerMinutePerProjectPerModel", "1s")),
    "the day's quota": (STALL, exhausted("GenerateRequestsPerDayPerProjectPerModel", "40000s")),
    "expired key": (STALL, invalid("API key expired. Please renew the API key.")),
    "overloaded": (WAIT, error(503, "UNAVAILABLE", "The model is overloaded. Please try again later.")),
}


class Gemini(StrictProvider):
    base = "/v1beta"
    ERRORS = HTTP_ERRORS | {
        "blocked prompt": (DECLINED, blocked(promptFeedback={"blockReason": "PROHIBITED_CONTENT"})),
        "safety": (DECLINED, blocked(candidates=[{"finishReason": "SAFETY", "index": 0}])),
        "recitation": (DECLINED, blocked(candidates=[{"finishReason": "RECITATION", "index": 0}])),
    }

    def answer(self, request):
        if not re.fullmatch(r"/v1beta/models/[^/]+:(streamG|g)enerateContent", request.route):
            raise error(404, "NOT_FOUND", "Not found")
        if KEY not in (request.headers.get("x-goog-api-key"), *parse_qs(urlsplit(request.path).query).get("key", ())):
            raise invalid("API key not valid. Please pass a valid API key.")
        return self.generate(request)

    def generate(self, request):
        asked = 0
        for content in [*request.body["contents"], {"parts": []}]:
            if asked != sum(bool(field(part, "functionResponse")) for part in content["parts"]):
                raise invalid("The number of function response parts must equal the number of function call parts.")
            calls = [part for part in content["parts"] if field(part, "functionCall")]
            # Google also takes a placeholder, which loses the model's reasoning. This does not.
            if calls and field(calls[0], "thoughtSignature") != sign(field(calls[0], "functionCall")["args"]):
                raise invalid(NO_SIGNATURE)
            asked = len(calls)
        calls = self.next_calls(request, self.ERRORS["too long"][1])
        parts = [{"functionCall": {"name": "bash", "args": arguments}} for _, arguments in calls] or [{"text": DONE}]
        parts[0]["thoughtSignature"] = sign(calls[0][1] if calls else DONE)
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
        reply = {"candidates": [candidate], "usageMetadata": USAGE, "responseId": str(len(self.requests))}
        return Reply(200, [f"data: {json.dumps(reply)}\r\n\r\n".encode()] if ":stream" in request.route else reply)


class GeminiOpenAIStyle(ChatServer):
    base = "/v1beta/openai"
    # This endpoint puts an error in a list.
    ERRORS = {name: (kind, Reply(reply.status, [reply.body])) for name, (kind, reply) in HTTP_ERRORS.items()}

    def check(self, body):
        for given, _ in self.turns_with_calls(body):
            first = given["tool_calls"][0]
            if first.get("extra_content") != {"google": {"thought_signature": sign(first["id"])}}:
                raise Reply(400, [invalid(NO_SIGNATURE).body])

    def add_reasoning(self, message):
        for first in message.get("tool_calls", [])[:1]:
            first["extra_content"] = {"google": {"thought_signature": sign(first["id"])}}


@functools.cache
def private_key():
    return subprocess.run(["openssl", "genrsa", "2048"], check=True, capture_output=True, text=True).stdout


class Vertex(Gemini):
    """It is also the endpoint that gives a service account its token."""

    base = ""
    ERRORS = {name: each for name, each in Gemini.ERRORS.items() if name not in ("expired key", "the day's quota")}

    @property
    def credentials(self):
        account = {"type": "service_account", "project_id": "tests", "client_email": "tests@tests.invalid"}
        account |= {"private_key": private_key(), "token_uri": f"{self.url}/token"}
        return {"vertex_credentials": json.dumps(account), "vertex_project": "tests", "vertex_location": "global"}

    def serve(self, request):
        if request.route != "/token":
            return super().serve(request)
        if "assertion" not in parse_qs(request.body["form"]):
            return Reply(400, {"error": "invalid_grant"})
        return Reply(200, {"access_token": KEY, "expires_in": 3600, "token_type": "Bearer"})

    def answer(self, request):
        model = r"/v1(beta1)?/projects/tests/locations/global/publishers/google/models/[^/]+"
        if not re.fullmatch(rf"{model}:(streamG|g)enerateContent", request.route):
            raise error(404, "NOT_FOUND", "Not found")
        if request.bearer != KEY:
            raise error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
        return self.generate(request)
