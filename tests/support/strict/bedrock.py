"""Claude on Amazon Bedrock, through Converse and InvokeModel. The model's own rules are Anthropic's."""

import base64
import json
import re
import struct
import zlib

from support import wire
from support.strict.anthropic import Anthropic
from support.strict.server import FULL, STALL, WAIT, Reply

SETTINGS = {"maxTokens": "max_tokens", "temperature": "temperature", "topP": "top_p", "stopSequences": "stop_sequences"}
EVENT_STREAM = {"Content-Type": "application/vnd.amazon.eventstream"}


def error(status, kind, message):
    return Reply(status, {"message": message}, {"x-amzn-ErrorType": kind})


def invalid(message):
    return error(400, "ValidationException", message)


def from_converse(blocks):
    converted = []
    for block in blocks:
        ((kind, value),) = block.items()
        if kind == "cachePoint":
            converted[-1]["cache_control"] = {"type": "ephemeral"}
        elif kind == "toolUse":
            converted.append(
                {"type": "tool_use", "id": value["toolUseId"], "name": value["name"], "input": value["input"]}
            )
        elif kind == "toolResult":
            content = from_converse(value["content"])
            converted.append({"type": "tool_result", "tool_use_id": value["toolUseId"], "content": content})
        elif kind == "reasoningContent":
            text = value["reasoningText"]
            converted.append({"type": "thinking", "thinking": text["text"], "signature": text.get("signature")})
        else:
            converted.append({"type": kind, kind: value})
    return converted


def to_converse(block):
    if block["type"] == "tool_use":
        return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}
    if block["type"] == "thinking":
        return {"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}}
    return {"text": block["text"]}


def frame(kind, payload):
    """One message of AWS's binary event stream."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    whole = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return whole + struct.pack(">I", zlib.crc32(whole))


def converse_events(reply):
    yield frame("messageStart", {"role": "assistant"})
    for index, block in enumerate(reply["output"]["message"]["content"]):
        place, deltas = {"contentBlockIndex": index}, [block]
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            yield frame("contentBlockStart", place | {"start": start})
            deltas = [{"toolUse": {"input": json.dumps(call["input"])}}]
        elif thought := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {name: value}} for name, value in thought["reasoningText"].items()]
        yield from (frame("contentBlockDelta", place | {"delta": delta}) for delta in deltas)
        yield frame("contentBlockStop", place)
    yield frame("messageStop", {"stopReason": reply["stopReason"]})
    yield frame("metadata", {"usage": reply["usage"], "metrics": reply["metrics"]})


class Bedrock(Anthropic):
    credentials = {
        "aws_access_key_id": "AKIAFAKEFORTESTS0000",
        "aws_secret_access_key": "fake-secret-for-tests",
        "aws_region_name": "us-east-1",
    }
    ERRORS = {
        "too long": (FULL, invalid("Input is too long for requested model.")),
        "too many tokens": (
            WAIT,
            error(429, "ThrottlingException", "Too many tokens, please wait before trying again."),
        ),
        "no profile": (
            STALL,
            invalid("Invocation with on-demand throughput isn't supported. Retry with an inference profile."),
        ),
    }
    invalid = staticmethod(invalid)

    def answer(self, request):
        body = dict(request.body)
        if not (route := re.fullmatch(r"/model/(.+)/(converse|invoke)(-stream|-with-response-stream)?", request.route)):
            raise error(404, "UnknownOperationException", "Not found")
        model, operation, streams = route.groups()
        signer = f"AWS4-HMAC-SHA256 Credential={self.credentials['aws_access_key_id']}/"
        if not request.headers.get("authorization", "").startswith(signer):
            raise error(403, "UnrecognizedClientException", "The security token included in the request is invalid.")
        if not model.startswith(("us.", "eu.", "global.")):
            raise self.ERRORS["no profile"][1]
        if operation == "converse":
            reply = self.converse(request, model)
            return Reply(200, list(converse_events(reply)), EVENT_STREAM) if streams else Reply(200, reply)
        if body.pop("anthropic_version", None) != "bedrock-2023-05-31" or body.keys() & {"model", "stream"}:
            raise invalid("Malformed input request, please reformat your input and try again.")
        betas = body.pop("anthropic_beta", [])
        reply = self.complete(request, body | {"model": model}, betas)
        if not streams:
            return Reply(200, reply)
        events = [event.partition(b"data: ")[2].strip() for event in wire.events("Messages", reply)]
        return Reply(200, [frame("chunk", {"bytes": base64.b64encode(e).decode()}) for e in events], EVENT_STREAM)

    def converse(self, request, model):
        given = request.body
        body = {"model": model, "max_tokens": 4096, "system": from_converse(given.get("system", []))}
        body["messages"] = [each | {"content": from_converse(each["content"])} for each in given["messages"]]
        body["tools"] = [tool for tool in given.get("toolConfig", {}).get("tools", []) if "toolSpec" in tool]
        body |= {SETTINGS.get(name, name): value for name, value in given.get("inferenceConfig", {}).items()}
        body |= given.get("additionalModelRequestFields", {})
        betas = body.pop("anthropic_beta", [])
        reply = self.complete(request, body, betas)
        used = reply["usage"]["input_tokens"], reply["usage"]["output_tokens"]
        return {
            "output": {"message": {"role": "assistant", "content": [to_converse(each) for each in reply["content"]]}},
            "stopReason": reply["stop_reason"],
            "usage": {"inputTokens": used[0], "outputTokens": used[1], "totalTokens": sum(used)},
            "metrics": {"latencyMs": 1},
        }
