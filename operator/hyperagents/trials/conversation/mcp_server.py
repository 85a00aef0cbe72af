"""Serves a conversation's tools over MCP, at a route of the agent's session. `mcp` is slow to import."""

import asyncio
import json
from collections.abc import MutableMapping
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked
from hyperagents.domain import AgentFailure
from hyperagents.records.trial_faults import ConversationFailure
from hyperagents.sandbox.http import HttpReply, HttpRequest
from hyperagents.trials.conversation.conversation import OVER, Conversation
from hyperagents.trials.conversation.schemas import MESSAGE_USER
from hyperagents.trials.conversation.tool_turns import result_text

SPEAK = types.Tool(
    name=MESSAGE_USER,
    description="Sends a message to the user, and returns the user's reply.",
    input_schema={"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]},
)
REPLY_HEADERS = (b"content-type", b"allow")


class ToolServer:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._server: Server[Any] = Server("hyperagents", on_list_tools=self._list, on_call_tool=self._call)

    async def answer(self, request: HttpRequest) -> HttpReply:
        """The conversation has all the state, so each request stands alone and gets plain JSON, with no stream."""
        sent: list[MutableMapping[str, Any]] = []
        unread = asyncio.Queue[Json]()
        unread.put_nowait({"type": "http.request", "body": request.body})

        async def send(message: MutableMapping[str, Any]) -> None:
            sent.append(message)

        headers = [(name.encode(errors="replace"), v.encode(errors="replace")) for name, v in request.headers.items()]
        scope = {"type": "http", "method": request.method, "path": "/", "query_string": b"", "headers": headers}
        manager = StreamableHTTPSessionManager(self._server, json_response=True, stateless=True)
        # A client that gives up on a request says so, or hangs up.
        self._conversation.was_left |= b'"notifications/cancelled"' in request.body
        try:
            async with manager.run():
                await manager.handle_request(scope, unread.get, send)
        except asyncio.CancelledError:
            self._conversation.was_left = True
            raise
        start, *parts = sent
        kept = {name.decode(): value.decode() for name, value in start["headers"] if name in REPLY_HEADERS}
        return HttpReply(start["status"], b"".join(part.get("body", b"") for part in parts), kept)

    async def _list(self, *_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=each.name, description=each.description, input_schema=each.parameters)
            for each in self._conversation.tools
        ]
        return types.ListToolsResult(tools=[*tools, SPEAK] if self._conversation.has_user else tools)

    async def _call(self, _: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = params.arguments or {}
        try:
            if params.name == MESSAGE_USER and self._conversation.has_user:
                return await self._message_user(arguments.get("message"))
            call = await self._conversation.call_tool(params.name, json.dumps(arguments, ensure_ascii=False))
        except (AgentFailure, Blocked, ConversationFailure):  # whose words may quote what the agent must not see
            self._conversation.stop_agent()
            return _result("The trial has been stopped.", is_error=True)
        return _result(result_text(call), is_error=call.is_error)

    async def _message_user(self, message: object) -> types.CallToolResult:
        if not (isinstance(message, str) and message.strip()):
            return _result("Error: Bad arguments. message: give the text to send", is_error=True)
        heard = await self._conversation.say(message, by_tool=True)
        is_over = self._conversation.is_over
        result = _result("\n\n".join(filter(None, [heard, OVER if is_over else None])))
        result.meta = {"isOver": is_over}
        return result


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)
