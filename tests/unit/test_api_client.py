"""The operator's client and its Lease, against a server on loopback that misbehaves when told to."""

import asyncio
import contextlib
import ssl
import subprocess

import aiohttp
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


async def test_deleting_asks_kubernetes_to_remove_dependents_in_the_background(serving):
    policies = []

    async def handle(request):
        policies.append((await request.json())["propagationPolicy"])
        return web.json_response({})

    async with serving(handle) as client:
        await client.delete("/jobs/one")
        await client.delete_all("/jobs", "some-label")
    assert policies == ["Background", "Background"]


async def test_an_authority_with_no_key_identifier_serves_the_client_and_kopf_but_only_for_its_own_host(
    tmp_path, monkeypatch
):
    """As the authorities of old EKS clusters are, which Python 3.13 refuses unless it is told not to be strict."""
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-config", "/dev/null"]
    without = ["-addext", "subjectKeyIdentifier=none", "-addext", "authorityKeyIdentifier=none"]
    authority = ["-subj", "/CN=authority", "-addext", "basicConstraints=critical,CA:TRUE"]
    authority += ["-keyout", tmp_path / "ca.key", "-out", tmp_path / "ca"]
    leaf = ["-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    leaf += ["-CA", tmp_path / "ca", "-CAkey", tmp_path / "ca.key"]
    for arguments in (authority, leaf):
        subprocess.run([*request, *without, *arguments], check=True, capture_output=True)
    tls, default_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context
    tls.load_cert_chain(certificate, key)

    def strict_context(**given):
        context = default_context(**given)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def point(client_configuration):
        client_configuration.host, client_configuration.ssl_ca_cert = address, str(tmp_path / "ca")
        client_configuration.api_key["BearerToken"] = "bearer first"

    async def handle(request):
        return web.json_response({"login": request.headers["Authorization"]})

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    monkeypatch.setattr(config, "load_incluster_config", point)
    app = web.Application()
    app.router.add_get("/", handle)
    await (server := TestServer(app)).start_server(ssl=tls)
    address = f"https://127.0.0.1:{server.port}"
    async with server, Client() as client, await client.new_session() as session:
        with pytest.raises(aiohttp.ClientConnectorCertificateError, match="Key Identifier"):
            await session.get(address, ssl=strict_context(cafile=tmp_path / "ca"))
        assert await client.get("/") == await (await session.get(address)).json() == {"login": "bearer first"}
        with pytest.raises(aiohttp.ClientConnectorCertificateError, match="mismatch"):
            await session.get(f"https://localhost:{server.port}")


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
