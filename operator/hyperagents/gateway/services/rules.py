"""Which requests from an agent may reach a service, and which parts of the reply may come back."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from urllib.parse import unquote

from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.service import Service
from hyperagents.gateway.credentials import ReadSecret
from hyperagents.gateway.wire.request import Rejected
from hyperagents.sandbox.http import HttpRequest

MOST_BYTES = 16 * 2**20
LONGEST_PATH = 8000
REQUEST_HEADERS = re.compile(r"accept|accept-language|content-type|idempotency-key|last-event-id|mcp-[-a-z0-9]+")
REPLY_HEADERS = re.compile(r"content-type|retry-after|mcp-[-a-z0-9]+")
PRINTABLE = re.compile(r"[ -~]*")
# Servers disagree on whether these mean a parent folder or a separator, and on how many times to decode them.
AMBIGUOUS = re.compile(r"[\\;]|//|/\.+(/|$)|%(2[ef5]|5c|3[bf]|23|[01]|7f|(?![0-9a-f]{2}))", re.IGNORECASE)


def address_for(service: Service, request: HttpRequest) -> str:
    """The URL to send the request to. Raises Rejected unless the service's `allow` permits the request."""
    path, mark, query = request.path.partition("?")
    if not re.fullmatch(r"[!\"$-~]*", request.path) or AMBIGUOUS.search(path) or not _is_plain_text(path):
        why = "a path may not have `..`, `//`, `;`, a backslash, or an encoded slash, dot or percent sign"
        raise Rejected(why, "bad_path")
    if len(request.path) > LONGEST_PATH or len(request.body) > MOST_BYTES:
        limit = f"{LONGEST_PATH:,} characters of path and {MOST_BYTES >> 20} MiB of body"
        raise Rejected(f"a request to a service may have {limit}", "too_large", status=413)
    asked = f"{request.method} {unquote(path) or '/'}"
    if not any(fnmatchcase(asked, rule.replace("[", "[[]")) for rule in service.allow):
        allowed = f"the service {service.name} allows only {', '.join(service.allow)}"
        raise Rejected(f"{asked!r:.200} is refused; {allowed}", "not_allowed", status=403)
    return (service.url.rstrip("/") + path if path else service.url) + mark + query


def _is_plain_text(path: str) -> bool:
    """Some servers read broken UTF-8, or a full-width dot or slash, as the ASCII character."""
    return not re.search("[\ufffd\u2024-\u2026\ufe52\ufe68\uff0e\uff0f\uff3c]", unquote(path))


def kept(headers: Mapping[str, str], names: re.Pattern[str]) -> dict[str, str]:
    found = {name.lower(): value for name, value in headers.items() if names.fullmatch(name.lower())}
    return {name: value for name, value in found.items() if PRINTABLE.fullmatch(value) and len(value) <= 1000}


def own_headers(service: Service, field: str, read_secret: ReadSecret) -> dict[str, str]:
    """The headers from the service's Secret. Raises Blocked if the Secret is missing or has an invalid entry."""
    if not service.headers_from:
        return {}
    where, name = f"{field}.headersFrom", service.headers_from.name
    headers = {key.lower(): value.decode(errors="replace").strip() for key, value in read_secret(name).items()}
    if not headers:
        fix = f"create Secret {name!r} with an entry for each header; `hyperagents run` looks for it in the manifest"
        raise Blocked(Reason.KEY_MISSING, f"{where}: {fix}")
    for key, value in headers.items():
        if not PRINTABLE.fullmatch(value) or key in ("content-length", "transfer-encoding"):
            fix = "give it one line of ASCII text, or remove it"
            raise Blocked(Reason.KEY_MISSING, f"{where}: the entry {key!r} of Secret {name!r} is no header; {fix}")
    return headers


def masked(data: bytes, headers: Mapping[str, str]) -> bytes:
    """Services quote credentials in their errors, with or without a scheme such as `Bearer`."""
    for secret in (value.rpartition(" ")[2] for value in headers.values()):
        data = data.replace(secret.encode(), b"[secret]") if len(secret) >= 12 else data
    return data
