"""Serves runs on loopback.

Any site that the user visits can send requests here, or point its own host name at this address. So the server answers
only to its loopback names and its own origin. Other users of the machine can connect too, so the server reveals nothing
without the token in the address that it printed. It sets no cookie, since a browser would send the cookie to every
port.
"""

import asyncio
import contextlib
import json
import re
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from hyperagents.api.base import BadInput, Json
from hyperagents.api.progress import Blocked
from hyperagents.client.wording import visible
from hyperagents.viewer import page
from hyperagents.viewer.data.documents import Hidden
from hyperagents.viewer.served_run import ServedRun
from hyperagents.viewer.state import runs_state

# Any port, since an SSH tunnel may give the server another.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
NEEDS_TOKEN = "it needs the token; open the whole address that `hyperagents view` last printed"
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page holds the rest of its policy
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Viewer:
    def __init__(self, runs: Sequence[ServedRun]) -> None:
        self._runs, self.token = runs, secrets.token_urlsafe(24)
        self._compared: tuple[object, Json] = None, {}

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[str]:
        """Yields the address to open."""
        app = web.Application(middlewares=[self._guard])
        # A single run is also at the root.
        for prefix in ["/runs/{run:[0-9]{1,6}}/", *(["/"] if len(self._runs) == 1 else [])]:
            app.router.add_get(prefix, self._page)
            app.router.add_get(f"{prefix}api/state", self._state)
            app.router.add_post(f"{prefix}api/act", self._act)
            app.router.add_get(f"{prefix}api/{{path:.+}}", self._document)
        if len(self._runs) > 1:
            app.router.add_get("/", self._runs_page)
            app.router.add_get("/api/state", self._runs_state)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/?token={self.token}"
        finally:
            await runner.cleanup()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        response: web.StreamResponse
        try:
            if refusal := self._refusal(request):
                response = web.Response(status=403, text=refusal)
            elif self._has_token(request):
                response = await handler(request)
            elif "/api/" in request.path:
                response = web.Response(status=403, text=NEEDS_TOKEN)
            else:
                response = web.Response(status=403, text=page.gate_page(), content_type="text/html")
        except (BadInput, Blocked) as error:
            status = 403 if isinstance(error, Hidden) else 503 if isinstance(error, Blocked) else 400
            response = web.Response(status=status, text=visible(str(error)))
        response.headers.update(HEADERS)
        return response

    def _refusal(self, request: web.Request) -> str | None:
        headers, host = request.headers, request.headers.get("Host", "")
        if not OWN_HOST.fullmatch(host):
            return "this server answers only to 127.0.0.1 and localhost"
        # A link on another site may lead to the page, which that site cannot read.
        is_visit = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        is_foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not is_visit
        if is_foreign or headers.get("Origin", f"http://{host}") != f"http://{host}":
            return "this server answers only to its own page"
        return None

    def _has_token(self, request: web.Request) -> bool:
        given = request.query.get("token") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        return secrets.compare_digest(given.encode(errors="replace"), self.token.encode())

    def _run(self, request: web.Request) -> ServedRun:
        if (number := int(request.match_info.get("run", 0))) >= len(self._runs):
            raise web.HTTPNotFound
        return self._runs[number]

    async def _page(self, request: web.Request) -> web.Response:
        run, has_siblings = self._run(request), len(self._runs) > 1
        return await _html(lambda: page.live_run_page(run.label, run.state(), has_siblings=has_siblings))

    async def _state(self, request: web.Request) -> web.Response:
        return await _if_changed(request, self._run(request).state)

    async def _document(self, request: web.Request) -> web.Response:
        run, path = self._run(request), request.match_info["path"]
        return await _json(lambda: run.document(path))

    async def _act(self, request: web.Request) -> web.Response:
        try:
            run, body = self._run(request), await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise BadInput("that text is far too long; shorten it") from None
        return await _json(lambda: run.act(body))

    async def _runs_page(self, request: web.Request) -> web.Response:
        return await _html(lambda: page.live_runs_page(self._side_by_side()))

    async def _runs_state(self, request: web.Request) -> web.Response:
        return await _if_changed(request, self._side_by_side)

    def _side_by_side(self) -> Json:
        runs = {each.label: each.source.refresh() for each in self._runs}
        if (seen := [(run, run.has_engine()) for run in runs.values()]) != self._compared[0]:
            self._compared = seen, runs_state(runs) | {"version": secrets.token_hex(8)}
        return self._compared[1]


async def _html(render: Callable[[], str]) -> web.Response:
    return web.Response(text=await asyncio.to_thread(render), content_type="text/html")


async def _json(read: Callable[[], Any]) -> web.Response:
    return web.json_response(text=await asyncio.to_thread(lambda: json.dumps(read(), separators=(",", ":"))))


async def _if_changed(request: web.Request, read: Callable[[], Json]) -> web.Response:
    state = await asyncio.to_thread(read)
    return web.Response(status=204) if state["version"] == request.query.get("have") else await _json(lambda: state)
