"""A user's own service, reached through the real gateway."""

import asyncio
import json
import socket
from types import SimpleNamespace

import pytest
from aiohttp import web

from hyperagents.agents.relay import Relay, Session
from hyperagents.api.base import BadInput
from hyperagents.api.progress import Blocked, Reason
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout, transcripts
from hyperagents.archive.store import read
from hyperagents.cluster.settings import Services
from hyperagents.gateway.accounts import allowance
from hyperagents.gateway.client import GatewayClient
from hyperagents.gateway.protocol import AT_LIMIT_HEADER, pack_request, service_path
from hyperagents.gateway.services import rules
from hyperagents.records import call_faults
from hyperagents.records.orders import Notices
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.sandbox.http import HttpRequest
from support.gateway import flaky_line, open_account
from support.manifests import run_document

TOKEN = "a-long-service-token"


@pytest.fixture
async def service():
    """`answer` makes its replies. Probes are counted apart."""
    state = SimpleNamespace(seen=[], probes=0, answer=None, probe_status=404)

    async def handle(request):
        if request.method == "HEAD":
            state.probes += 1
            return web.Response(status=state.probe_status)
        state.seen.append(SimpleNamespace(line=f"{request.method} {request.raw_path}", headers=request.headers))
        return await state.answer(request) if state.answer else web.Response(text=f"found {await request.text()}")

    async def start():
        await web.TCPSite(runner, "127.0.0.1", state.port).start()

    runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.1)
    await runner.setup()
    with socket.create_server(("127.0.0.1", 0)) as free:
        state.port = free.getsockname()[1]
    state.start, state.stop = start, lambda: next(iter(runner.sites)).stop()
    await start()
    yield state
    await runner.cleanup()


@pytest.fixture
def connect(gateway, service):
    async def start(secret=None, **fields):
        spec = {"name": "search", "url": f"http://127.0.0.1:{service.port}/api", "headersFrom": {"name": "auth"}}
        spec |= {"allow": ["GET /query*", "POST /", "PUT /notes/*"], "callsPerSecond": 10_000} | fields
        secret = {"Authorization": f"Bearer {TOKEN}\n".encode()} if secret is None else secret
        return await gateway(spec={"agent": {"services": [spec]}}, secrets={"auth": secret})

    return start


def call(account, line, body=b"", on_piece=None, **headers):
    method, _, path = line.partition(" ")
    request = HttpRequest(method, service_path(account.key, "search") + path, headers, body)
    return account.client.call(account.terms, account.key, request, on_piece)


def answering(*statuses):
    left = list(statuses)

    async def answer(request):
        return web.Response(status=left.pop(0) if left else 200)

    return answer


async def test_a_request_gets_the_credentials_and_is_recorded(connect, service):
    account = await open_account(await connect())
    forged = {"host": "other", "authorization": "mine", "cookie": "a", "x-http-method-override": "DELETE"}
    assert (await call(account, "GET /query/a%20b?q=..%2F", **forged, **{"mcp-session-id": "7"})).body == b"found "
    assert (await call(account, "POST", b"this")).body == b"found this"
    assert [each.line for each in service.seen] == ["GET /api/query/a%20b?q=..%2F", "POST /api"]
    headers = service.seen[0].headers
    assert [headers.get(name) for name in forged] == [f"127.0.0.1:{service.port}", f"Bearer {TOKEN}", None, None]
    assert headers["mcp-session-id"] == "7"
    statement = await account.close()
    assert [(c.service.method, c.service.status, c.service.reply, c.spend.tokens) for c in statement.calls] == [
        ("GET", 200, "found ", 0),
        ("POST", 200, "found this", 0),
    ]
    assert "## service search\n\nPOST  this\n\n200 found this" in transcripts.draw(statement.calls, "")
    assert (statement.waited, statement.gave_up) == (False, False)


async def test_nothing_but_what_is_allowed_gets_there(connect, service):
    account = await open_account(await connect())
    steps = [
        "..",
        "%2e%2e",
        ".%2E",
        "%252e%252e",
        "..;",
        "..\\",
        "..%5c",
        "%c0%ae%c0%ae",
        "%ef%bc%8e%ef%bc%8e",
        "%u002e",
    ]
    refused = [f"GET /query/{step}/admin" for step in steps]
    refused += ["GET /query%2f..%2fadmin", "GET /query//admin", "GET /query/..", "GET /query%00", "GET /query#a"]
    refused += [
        "GET /query?a\r\nHost:b",
        "GET /admin",
        "GET /admin?/query",
        "GET ",
        "DELETE /query",
        "POST /x",
        "get /query",
    ]
    assert {line: (await call(account, line)).status in (400, 403) for line in refused} == dict.fromkeys(refused, True)
    assert (await call(account, "GET @127.0.0.1:9/query")).status == 404
    assert service.seen == []
    assert all(each.fault.owner == "Agent" for each in (await account.close()).calls)


@pytest.mark.parametrize(
    ("kind", "says_so", "status"), [("edit", False, 404), ("edit", True, 200), ("grader", True, 404)]
)
async def test_a_meta_agent_gets_a_service_only_if_it_says_so(connect, kind, says_so, status):
    account = await open_account(await connect(metaAgent=says_so), kind=kind)
    assert (await call(account, "GET /query")).status == status


async def test_no_redirect_cookie_or_credential_comes_back(connect, service):
    async def answer(request):
        headers = {"Location": "/api/admin", "Set-Cookie": "session=1", "Mcp-Session-Id": "7", AT_LIMIT_HEADER: "true"}
        return web.Response(status=307, text=f"you sent {request.headers['Authorization']}", headers=headers)

    account, service.answer = await open_account(await connect()), answer
    reply, _ = await call(account, "GET /query"), await call(account, "GET /query")
    assert (reply.status, reply.body, set(reply.headers)) == (
        307,
        b"you sent Bearer [secret]",
        {"content-type", "mcp-session-id"},
    )
    assert [(each.line, each.headers.get("Cookie")) for each in service.seen] == [("GET /api/query", None)] * 2


async def test_size_and_number_are_bounded(connect, service, monkeypatch):
    monkeypatch.setattr(rules, "MOST_BYTES", 10)
    monkeypatch.setattr(allowance, "MOST_OTHER_REQUESTS", 3)
    account = await open_account(await connect())
    assert [(await call(account, "POST", b"x" * size)).status for size in (11, 10, 1, 1)] == [413, 400, 200, 403]
    assert (len(service.seen), (await account.close()).calls[-1].fault.cause) == (2, "OverLimit")


async def test_calls_over_the_rate_wait_their_turn(connect, service):
    account = await open_account(await connect(callsPerSecond=1))
    asking = [asyncio.create_task(call(account, f"GET /query{n}")) for n in range(60)]
    await asyncio.wait(asking, return_when=asyncio.FIRST_COMPLETED)
    assert (await account.close()).gave_up
    await asyncio.gather(*asking)
    assert 1 <= len(service.seen) < 30


async def test_calls_that_are_abandoned_use_up_no_turn(connect, service):
    first = await open_account(client := await connect(callsPerSecond=2))
    asking = [asyncio.create_task(call(first, f"GET /query{n}")) for n in range(100)]
    await asyncio.wait(asking, return_when=asyncio.FIRST_COMPLETED)
    await asyncio.sleep(0.2)
    await first.close()
    await asyncio.gather(*asking)
    second = await open_account(client, "b")
    asking = asyncio.create_task(call(second, "GET /query-next"))
    await asyncio.wait([asking], timeout=20)  # their turns would last 50 s
    assert (asking.done(), service.seen[-1].line) == (True, "GET /api/query-next")


async def test_throttling_that_lasts_while_the_service_is_well_reaches_the_agent(connect, service, monkeypatch):
    monkeypatch.setattr(call_faults, "PATIENCE_WITH_NOTHING_TO_LOSE", 0)
    account, service.answer = await open_account(await connect()), answering(*[429] * 10)
    assert ((await call(account, "GET /query")).status, len(service.seen)) == (429, call_faults.LEAST_TRIES)
    assert (await account.close()).gave_up


@pytest.mark.parametrize("line", ["GET /query", "POST"])
async def test_a_service_that_is_down_is_waited_for(connect, service, line):
    account = await open_account(await connect())
    await service.stop()
    asking = asyncio.create_task(call(account, line))
    await asyncio.sleep(0.2)
    await service.start()
    assert ((await asking).status, len(service.seen)) == (200, 1)
    statement = await account.close()
    assert (statement.waited, statement.gave_up, any(each.fault for each in statement.calls)) == (True, False, False)


async def test_one_that_stays_down_blocks_calls_and_the_preflight(connect, service, monkeypatch):
    monkeypatch.setattr(call_faults, "PATIENCE_WITH_NOTHING_TO_LOSE", 0)
    client = await connect()
    await client.probe("meta", preflight=True, extras=True)
    await service.stop()
    for asking in (call(await open_account(client), "GET /query"), client.probe("meta", preflight=True, extras=True)):
        with pytest.raises(Blocked, match=r"the service search at .* is not available") as raised:
            await asking
        assert raised.value.problem.reason is Reason.PROVIDER_UNAVAILABLE


@pytest.mark.parametrize("status", [429, 503])
async def test_a_read_is_repeated_and_a_write_is_not(connect, service, status):
    account = await open_account(client := await connect())
    service.answer = answering(status)
    assert ((await call(account, "GET /query")).status, len(service.seen)) == (200, 2)
    service.answer = answering(status)
    assert ((await call(account, "PUT /notes/1")).status, len(service.seen)) == (status, 3)
    assert (await account.close()).gave_up
    await client.settle()
    assert "a PUT to the service search failed" in str(await read(client, layout.NOTICES, Notices))


async def test_a_write_whose_connection_breaks_is_sent_once(connect, service):
    async def hang_up(request):
        request.transport.abort()
        return web.Response()

    account = await open_account(await connect())
    await call(account, "GET /query")
    service.answer = hang_up
    assert ((await call(account, "PUT /notes/1")).status, len(service.seen)) == (502, 2)


@pytest.mark.parametrize("status", [401, 404, 500])
async def test_an_error_of_a_service_that_is_well_is_its_answer(connect, service, status):
    account, service.answer = await open_account(await connect()), answering(status)
    assert ((await call(account, "GET /query")).status, len(service.seen)) == (status, 1)
    assert not (await account.close()).gave_up


async def test_credentials_that_the_service_refuses_stall_the_run(connect, service):
    service.answer, service.probe_status = answering(401), 401
    with pytest.raises(Blocked, match="check the headers in headersFrom") as raised:
        await call(await open_account(await connect()), "GET /query")
    assert raised.value.problem.reason is Reason.SERVICE_REFUSED


async def test_a_health_path_decides_whether_it_is_well(connect, service):
    account, service.answer = await open_account(await connect(healthPath="/well")), answering(500, 404, 200, 200)
    assert (await call(account, "GET /query")).status == 200
    assert [each.line.removeprefix("GET /api") for each in service.seen] == ["/query", "/well", "/well", "/query"]


@pytest.mark.parametrize(("secret", "said"), [({}, "create Secret 'auth'"), ({"X-Key": b"a\nb"}, "one line of ASCII")])
async def test_a_missing_or_unfit_secret_is_named(connect, secret, said):
    with pytest.raises(Blocked, match=rf"services\[0\].headersFrom: .*{said}"):
        await (await connect(secret)).check()


async def test_a_write_is_not_repeated_when_the_workers_line_drops_or_the_gateway_is_new(connect, service):
    async def cut_and_answer(request):
        cut()
        return web.Response(text="once")

    service.answer = cut_and_answer
    async with flaky_line((await connect()).url) as (url, cut), GatewayClient(url, "token", "other-0") as client:
        account = await open_account(client)
        assert ((await call(account, "POST")).body, len(service.seen)) == (b"once", 1)
        packed = pack_request(HttpRequest("POST", service_path(account.key, "search")))
        query = {"key": account.key, "id": "sent-to-an-earlier-gateway", "received": "0"}
        assert (await client._request("POST", "/call", query, packed, (412,))).status == 412
        assert (len(service.seen), (await account.close()).gave_up) == (1, True)


LISTEN = """
import http.client, sys, time, urllib.parse
url = urllib.parse.urlsplit(sys.argv[1])
connection = http.client.HTTPConnection(url.netloc)
connection.request("POST", url.path, iter([b"in ", b"chunks"]))
print(connection.getresponse().readline().decode(), end="", flush=True)
connection.close()
connection.request("GET", url.path + "/query")
print(connection.getresponse().readline().decode(), end="", flush=True)
time.sleep(600)
"""


async def test_a_stream_that_stays_open_reaches_the_sandbox_and_does_not_stop_its_clock(connect, service):
    async def stream(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        body = await request.text()
        await response.prepare(request)
        for piece in (f"data: {body} {TOKEN[:5]}", f"{TOKEN[5:]}\n\n"):
            await response.write(piece.encode())
            await asyncio.sleep(0.05)
        return response if request.method == "POST" else await asyncio.sleep(600)

    service.answer, relay, lines = stream, Relay(client := await connect()), []
    session = Session((await open_account(client)).terms, seconds=1)

    async def listen(sandbox):
        async with relay.holding(session):
            url = sandbox.gateway_url + service_path(session.key, "search")
            async with sandbox.process(["python3", "-c", LISTEN, url], "/") as process:
                with session.clock.paused():
                    lines.extend([await process.read_line(), await process.read_line()])
                await process.wait()

    async with SandboxHost(SandboxSettings(isolation="none"), relay.on_call) as host:
        with pytest.raises(TimeoutError):
            await listen(await host.fresh())
    assert lines == [b"data: in chunks [secret]", b"data:  [secret]"]
    assert (len(session.statement.calls), session.statement.gave_up) == (2, False)
    assert TOKEN not in json.dumps(session.statement.wire())


@pytest.mark.parametrize(
    ("listed", "url", "is_allowed"),
    [
        ([], "http://search.tools", False),
        (["search.tools"], "http://Search.tools:8080/api", True),
        (["search.tools:80"], "http://search.tools", True),
        (["search.tools:80"], "https://search.tools", False),
        (["search.tools"], "http://search.tools.example.org", False),
        (["*.tools"], "http://search.tools:1", True),
        (["*.tools"], "http://mytools", False),
        (["[::1]:9"], "http://[::1]:9", True),
    ],
)
def test_a_cluster_allows_only_the_hosts_that_its_chart_lists(listed, url, is_allowed):
    run = EvolutionRun.model_validate(run_document(agent={"services": [{"name": "s", "url": url, "allow": ["GET /"]}]}))
    if is_allowed:
        Services(allow_hosts=listed).check(run.spec)
    else:
        with pytest.raises(BadInput, match=r"services\.allowHosts"):
            Services(allow_hosts=listed).check(run.spec)
