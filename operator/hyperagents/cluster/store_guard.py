"""Stands before the bundled store, and keeps each namespace's key to that namespace's folder.

    python -m hyperagents.cluster.store_guard PORT STORE_URL ARCHIVES_URL

SeaweedFS can tie a key to a prefix, but in 4.18 both `..` in a path and a copy's source get past that. So it knows
only the administrator's key. The guard checks a namespace's signature, and signs the few kinds of request it allows.
"""

import hashlib
import hmac
import os
import re
import sys
from collections.abc import AsyncIterator
from urllib.parse import quote, unquote

import aiohttp
from aiohttp import web
from yarl import URL

from hyperagents.cluster.store_keys import KEY_ID, KEY_SECRET, TEAM, team_key

AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=(?P<key>[-.\w]+)/(?P<scope>[-\w/]+), ?"
    r"SignedHeaders=(?P<headers>[-\w;]+), ?Signature=(?P<signature>[0-9a-f]{64})",
    re.ASCII,
)
HEADERS = re.compile(
    r"host|range|accept-encoding|if-(none-)?match|content-(length|type|md5)"
    r"|x-amz-(date|content-sha256|checksum-[-\w]+|sdk-checksum-algorithm)"
)
LISTING = {"list-type", "prefix", "delimiter", "continuation-token", "start-after", "max-keys", "encoding-type"}
MULTIPART = {"uploads", "uploadId", "partNumber"}
# Accepts only the exact form that clients send, so that the store cannot parse other keys from it than the guard did.
DELETION = re.compile(
    r'(<\?xml [-\w ."=]*\?>\s*)?<Delete( xmlns="[-\w:/.]*")?>(<Object><Key>[^<>&]*</Key></Object>)*</Delete>'
)
MOST_DELETION_BYTES = 2**21
HOP_BY_HOP = ("connection", "transfer-encoding", "keep-alive")


class Guard:
    def __init__(self, store: str, archives: str, admin_id: str, admin_secret: str) -> None:
        """`archives` is the URL under which each namespace has its folder."""
        self._store, self._admin_id, self._admin_secret = store, admin_id, admin_secret
        self._bucket, _, prefix = archives.partition("://")[2].partition("/")
        self._prefix = f"{prefix}/" if prefix else ""

    def application(self) -> web.Application:
        app = web.Application(client_max_size=MOST_DELETION_BYTES, handler_args={"auto_decompress": False})
        app.cleanup_ctx.append(self._connected)
        app.router.add_route("*", "/{path:.*}", self._handle)
        return app

    async def _connected(self, _: web.Application) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding", "Content-Type"),
            connector=aiohttp.TCPConnector(limit=0),  # or one namespace's slow downloads would hold up the others
        ) as self._session:
            yield

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        if request.raw_path == "/healthz":
            return await self._forward(request, {}, None)
        if not (signed := AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))):
            return _refusal("sign the request with your namespace's key")
        is_admin, folder = signed["key"] == self._admin_id, signed["key"].removeprefix(TEAM)
        secret = self._admin_secret if is_admin else team_key(self._admin_secret, folder)[1]
        text = _text_to_sign(request, signed["scope"], signed["headers"])
        if not hmac.compare_digest(_signature(secret, signed["scope"], text), signed["signature"]):
            return _refusal("the key is not this store's")
        names, home = signed["headers"].split(";"), f"{self._prefix}{folder}/"
        body = await request.read() if "delete" in request.query else request.content if request.body_exists else None
        if not is_admin and not (all(map(HEADERS.fullmatch, names)) and self._stays_in(home, request, body)):
            return _refusal(f"this key may only read, write, list and delete under {self._bucket}/{home}")
        headers = {n: v for n, v in request.headers.items() if n.lower() in names or HEADERS.fullmatch(n.lower())}
        headers["Authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self._admin_id}/{signed['scope']}, SignedHeaders={signed['headers']}, "
            f"Signature={_signature(self._admin_secret, signed['scope'], text)}"
        )
        return await self._forward(request, headers, body)

    def _stays_in(self, home: str, request: web.Request, body: object) -> bool:
        def is_inside(key: str) -> bool:
            return key.startswith(home) and _is_plain(key)

        query = request.query
        bucket, _, key = unquote(request.rel_url.raw_path).removeprefix("/").partition("/")
        if bucket != self._bucket or len(set(query)) < len(query) or not all(map(_is_plain, query.values())):
            return False
        if key:
            # Any other POST could be a form that names its own key.
            is_known = request.method in ("GET", "HEAD", "PUT", "DELETE") or set(query) in ({"uploads"}, {"uploadId"})
            return is_known and is_inside(key) and set(query) <= MULTIPART and "/" not in "".join(query.values())
        if request.method == "POST" and set(query) == {"delete"} and isinstance(body, bytes):
            text = body.decode(errors="replace")
            return bool(DELETION.fullmatch(text)) and all(map(is_inside, re.findall("<Key>([^<]*)", text)))
        places = [query.get("prefix", ""), *(query[n] for n in ("continuation-token", "start-after") if n in query)]
        return request.method == "GET" and set(query) <= LISTING and all(map(is_inside, places))

    async def _forward(self, request: web.Request, headers: dict[str, str], body: object) -> web.StreamResponse:
        url = URL(self._store + request.rel_url.raw_path_qs, encoded=True)
        try:
            reply = await self._session.request(request.method, url, headers=headers, data=body, allow_redirects=False)
        except aiohttp.ClientError:
            return web.Response(status=503, text="the store is starting")
        async with reply:
            kept = {name: value for name, value in reply.headers.items() if name.lower() not in HOP_BY_HOP}
            response = web.StreamResponse(status=reply.status, headers=kept)
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
        return response


def _is_plain(text: str) -> bool:
    return not re.search(r"(^|/)\.\.?(/|$)|[%\\\x00-\x1f]", text)


def _text_to_sign(request: web.Request, scope: str, names: str) -> str:
    """The text to sign under AWS Signature Version 4. The store checks the date, and the body against its digest."""
    query = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in request.query.items())
    lines = [
        request.method,
        request.rel_url.raw_path,
        "&".join(map("=".join, query)),
        *(f"{name}:{' '.join(request.headers.get(name, '').split())}" for name in names.split(";")),
        "",
        names,
        request.headers.get("x-amz-content-sha256", ""),
    ]
    digest = hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()
    return "\n".join(("AWS4-HMAC-SHA256", request.headers.get("x-amz-date", ""), scope, digest))


def _signature(secret: str, scope: str, text: str) -> str:
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(errors="replace"), "sha256")
    return key.hex()


def _refusal(reason: str) -> web.Response:
    return web.Response(status=403, text=f"<Error><Code>AccessDenied</Code><Message>{reason}</Message></Error>")


if __name__ == "__main__":
    port, store, archives = sys.argv[1:]
    guard = Guard(store, archives, os.environ[KEY_ID], os.environ[KEY_SECRET])
    web.run_app(guard.application(), port=int(port), access_log=None, print=None, shutdown_timeout=2)
