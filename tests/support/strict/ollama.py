"""Ollama's own API."""

import json

from support.strict.server import DONE, INPUT_TOKENS, OUTPUT_TOKENS, THOUGHT, WAIT, Reply, StrictProvider

DEFAULT_WINDOW = 4096


class Ollama(StrictProvider):
    """It never says that the context is full: it cuts the prompt, and answers."""

    credentials = {}
    ERRORS = {"busy": (WAIT, Reply(503, {"error": "server busy, please try again. maximum pending requests exceeded"}))}
    takes_tools, cut_prompts = True, 0

    def serve(self, request):
        if request.route == "/api/show":
            details = {"general.architecture": "qwen3", "qwen3.context_length": 40960}
            return Reply(200, {"template": "{{ .Tools }}", "model_info": details, "capabilities": ["tools"]})
        return super().serve(request)

    def answer(self, request):
        body = request.body
        if request.route != "/api/chat":
            raise Reply(404, {"error": "not found"})
        if body.get("tools") and not self.takes_tools:
            raise Reply(400, {"error": f"{body['model']} does not support tools"})
        for message in body["messages"]:
            arguments = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
            if not isinstance(message.get("content") or "", str) or not all(isinstance(a, dict) for a in arguments):
                raise Reply(400, {"error": "json: cannot unmarshal into Go struct field ChatRequest.messages"})
        window, read = body.get("options", {}).get("num_ctx", DEFAULT_WINDOW), INPUT_TOKENS
        if len(json.dumps(body["messages"])) // 4 > window:
            self.cut_prompts, read = self.cut_prompts + 1, window
        calls = [{"function": {"name": "bash", "arguments": each}} for _, each in self.next_calls(request, None)]
        message = {"role": "assistant", "thinking": THOUGHT, "content": "" if calls else DONE}
        reply = {"model": body["model"], "message": message | ({"tool_calls": calls} if calls else {}), "done": True}
        reply |= {"done_reason": "stop", "prompt_eval_count": read, "eval_count": OUTPUT_TOKENS}
        if body.get("stream", True):
            return Reply(200, [json.dumps(reply).encode() + b"\n"], {"Content-Type": "application/x-ndjson"})
        return Reply(200, reply)
