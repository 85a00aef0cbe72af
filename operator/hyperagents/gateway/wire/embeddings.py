"""OpenAI's embeddings."""

import hashlib
import json
import re
from collections.abc import Mapping

from hyperagents.api.base import Json
from hyperagents.api.spec import Model
from hyperagents.gateway.wire.base import Wire
from hyperagents.gateway.wire.request import MESSAGE_TOKENS, Parsing, Rejected, Request, typed

# Some providers fetch an input that is an address, as an image or a video.
ADDRESS = re.compile(r"\s*(\w+://\S*|data:\S+|files/\S+)\s*")


class Embeddings(Wire):
    route, litellm_function = "/embeddings", "aembedding"

    def parse(self, given: Json, model: Model, headers: Mapping[str, str]) -> Request:
        parsing = Parsing(given, model)
        arguments = parsing.settings({"dimensions": int}, ("input", "encoding_format"))
        texts = typed(given.get("input"), (str, list), "input")
        texts = [texts] if isinstance(texts, str) or all(isinstance(token, int) for token in texts) else texts
        for text in texts:
            for token in typed(text, (str, list), "an input") if not isinstance(text, str) else ():
                typed(token, int, "a token")
        if any(isinstance(text, str) and ADDRESS.fullmatch(text) for text in texts):
            raise Rejected("an input may not be just an address")
        encoded = json.dumps(arguments := arguments | {"input": texts}, ensure_ascii=False).encode()
        size, digest = len(encoded) + MESSAGE_TOKENS * len(texts), hashlib.sha256(encoded).hexdigest()
        return Request("Embeddings", arguments, [], size, 0, digest, notes=tuple(parsing.notes))

    def probe(self, *, tools: bool, most_tokens: int) -> Json:
        return {"input": "OK"}

    def completion(self, reply: Json) -> Json:
        return reply
