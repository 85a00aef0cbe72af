"""Whose settings reach a cluster's store: its own, or those in the user's shell."""

import json
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hyperagents.api.progress import Blocked
from hyperagents.archive.store import Bucket

OWN_KEYS = {"AWS_ACCESS_KEY_ID": "the-stores", "AWS_SECRET_ACCESS_KEY": "secret"}


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        self.send_error(404)

    def do_PUT(self):
        """Takes one write a second, as GCS does for one object."""
        body, now = self.rfile.read(int(self.headers["Content-Length"])), time.monotonic()
        is_too_soon = any(code == 200 and now - then < 1 for then, code, _ in self.server.requests)
        self.server.requests.append((now, 429 if is_too_soon else 200, body))
        self.send_response(429 if is_too_soon else 200)
        self.send_header("ETag", "1")
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def server(monkeypatch):
    """It is both the store, under /store, and the endpoint in the user's shell, under /users."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        users = {
            "AWS_ACCESS_KEY_ID": "the-users",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_SESSION_TOKEN": "the-users-token",
            "AWS_ENDPOINT_URL_S3": f"{server.url}/users",
            "AWS_REQUEST_PAYER": "true",
            "AZURE_STORAGE_TOKEN": "the-users-token",
        }
        for name, value in users.items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


async def request_made(server, location, settings):
    before = dict(os.environ)
    assert await Bucket(location, settings).get("key") is None
    assert os.environ == before
    (request,) = server.requests
    return request


@pytest.mark.parametrize("further", [{}, {"AWS_ALLOW_HTTP": "true"}, {"AWS_PROFILE": "unknown-to-obstore"}])
async def test_a_store_with_credentials_gets_nothing_of_the_users(server, further):
    settings = OWN_KEYS | further | {"AWS_ENDPOINT_URL": f"{server.url}/store"}
    path, headers = await request_made(server, "s3://bucket/run", settings)
    assert path == "/store/bucket/run/key"
    assert "Credential=the-stores/" in headers["Authorization"]
    assert "the-users" not in str(headers)
    assert "x-amz-request-payer" not in headers


async def test_the_same_holds_for_azure(server):
    settings = {
        "AZURE_STORAGE_ACCOUNT_NAME": "account",
        "AZURE_STORAGE_ACCOUNT_KEY": "c2VjcmV0",
        "AZURE_STORAGE_ENDPOINT": f"{server.url}/store",
    }
    _, headers = await request_made(server, "az://container/run", settings)
    assert headers["Authorization"].startswith("SharedKey account:")


async def test_a_store_without_credentials_keeps_its_endpoint_and_takes_the_users_keys(server):
    path, headers = await request_made(server, "s3://bucket/run", {"AWS_ENDPOINT_URL": f"{server.url}/store"})
    assert (path, headers["x-amz-security-token"]) == ("/store/bucket/run/key", "the-users-token")


async def test_a_bucket_url_is_read_with_the_users_variables(server):
    path, headers = await request_made(server, "s3://bucket/run", None)
    assert (path, headers["x-amz-security-token"]) == ("/users/bucket/run/key", "the-users-token")


async def test_line_breaks_around_settings_are_ignored_in_a_secret_and_in_the_shell(server, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "the-users-token\n")
    settings = {"AWS_ENDPOINT_URL": f" {server.url}/store\n", "AWS_REGION": "eu-west-1\r\n"}
    path, headers = await request_made(server, "s3://bucket/run", settings)
    assert (path, headers["x-amz-security-token"]) == ("/store/bucket/run/key", "the-users-token")
    assert "/eu-west-1/" in headers["Authorization"]


@pytest.mark.parametrize(
    ("odd", "said"),
    [
        ({"AWS_ENDPOINT_URL": "127.0.0.1:9"}, "AWS_ENDPOINT_URL is not an address"),
        ({"AWS_SESSION_TOKEN": "hush\0"}, "'AWS_SESSION_TOKEN' cannot be"),
        ({"AWS_SESSION_TOKEN": "hush\nhush"}, "check its endpoint, region and keys"),
    ],
)
async def test_a_setting_that_cannot_be_sent_is_an_error_and_no_panic(server, odd, said):
    before = dict(os.environ)
    with pytest.raises(Blocked, match=said) as raised:
        await Bucket("s3://bucket/run", OWN_KEYS | {"AWS_ENDPOINT_URL": server.url} | odd).get("key")
    assert "hush" not in str(raised.value)
    assert os.environ == before


async def test_a_connection_that_fails_says_why():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with pytest.raises(Blocked, match=r'error sending request: "Connection refused"$'):
            await Bucket("s3://bucket/run", OWN_KEYS | endpoint).get("key")


async def test_a_write_that_gcs_throttles_waits_and_succeeds(server):
    account = {"gcs_base_url": server.url, "disable_oauth": True}
    account |= dict.fromkeys(("client_email", "private_key", "private_key_id"), "")
    bucket = Bucket("gs://bucket/run", {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account), "GOOGLE_ALLOW_HTTP": "yes"})
    await bucket.put("ledger.json", b"first")
    await bucket.put("ledger.json", b"second")
    assert [body for _, code, body in server.requests if code == 200] == [b"first", b"second"]
    assert len(server.requests) <= 3
