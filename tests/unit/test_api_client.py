"""The operator's client and its Lease, against a server on loopback that misbehaves when told to."""

import asyncio
import contextlib
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from kubernetes.aio import config

from hyperagents.cluster.client import ApiError, Client
from hyperagents.cluster.leader import Lease


@pytest.fixture
def serving(monkeypatch):
    @contextlib.asynccontextmanager
    async def serve(handle):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", handle)
        async with TestServer(app) as server:
            address = f"http://127.0.0.1:{server.port}"
            monkeypatch.setattr(config, "load_incluster_config", lambda **given: point(address, **given))
            async with Client() as client:
                yield client

    def point(address, client_configuration):
        client_configuration.host = address

    return serve


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def test_a_throttled_request_is_sent_again_when_the_server_says_and_never_through_a_proxy(serving, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    pauses, sleep, refusals = [], asyncio.sleep, ["3", "900"]
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))

    async def handle(request):
        if not refusals:
            return web.json_response({"fine": True})
        return web.Response(status=429, text="Too many requests", headers={"Retry-After": refusals.pop(0)})

    async with serving(handle) as client:
        assert (await client.get("/x"), [pause for pause in pauses if pause]) == ({"fine": True}, [3, 30])
        refusals += ["1"] * 20
        with pytest.raises(ApiError, match="Too many requests"):
            await client.get("/x")


async def test_a_watch_goes_on_from_its_last_event_until_the_server_has_forgotten_that(serving):
    def at(type, version):
        return {"type": type, "object": {"metadata": {"resourceVersion": version}}}

    gone = {"type": "ERROR", "object": {"code": 410, "message": "too old"}}
    replies, seen = {"1": [at("ADDED", "2"), at("BOOKMARK", "7")], "7": [at("DELETED", "8"), gone]}, []

    async def handle(request):
        return web.Response(text="".join(json.dumps(e) + "\n" for e in replies[request.query["resourceVersion"]]))

    async def watch(client):
        async for type, _ in client.watch("/x", "", 1):
            seen.append(type)

    async with serving(handle) as client:
        with pytest.raises(ApiError, match="too old"):
            await watch(client)
    assert seen == ["ADDED", "DELETED"]


@pytest.mark.timeout(60)
async def test_a_leader_that_is_cut_off_stops_before_the_standby_starts_and_one_that_ends_hands_on(serving):
    stored, cut_off, story = {"metadata": {"resourceVersion": 0}}, set(), []

    async def handle(request):
        if request.path.split("/")[5] in cut_off:
            return web.Response(status=500)
        if request.method == "PUT":
            if (body := await request.json())["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"]:
                return web.Response(status=409)
            stored.update(spec=body["spec"], metadata={"resourceVersion": body["metadata"]["resourceVersion"] + 1})
        metadata = stored["metadata"] | {"name": "lease", "namespace": request.path.split("/")[5]}
        return web.json_response(
            stored | {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
        )

    def replica(client, name):
        async def work():
            story.append(f"{name} starts")
            try:
                await asyncio.Event().wait()
            finally:
                story.append(f"{name} stops")

        return asyncio.create_task(Lease(client, name, name, seconds=4).lead(work))  # the server knows it by namespace

    async with serving(handle) as client:
        first = replica(client, "a")
        await until(lambda: story)
        second = replica(client, "b")
        cut_off.add("a")
        await until(lambda: "b starts" in story)
        for each in (first, second):
            each.cancel()
        await asyncio.wait([first, second])
    assert (story, stored["spec"]) == (["a starts", "a stops", "b starts", "b stops"], {})
