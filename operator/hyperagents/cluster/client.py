"""Plain JSON to and from the API server. The typed models of `kubernetes` would drop fields that they do not know."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Self

import aiohttp
from kubernetes.aio import client, config
from kubernetes.aio.utils import retry

from hyperagents.api.base import Json

REQUEST_SECONDS = 30
PAGE = 200  # a page is held and parsed whole, and every run waits meanwhile
THROTTLED, LONGEST_PAUSE = retry.retry_after_backoff(retries=5), 30
FIELD_MANAGER = "hyperagents"
PLURALS = {"NetworkPolicy": "networkpolicies"}


class ApiError(Exception):
    """A status of 0 means that there was no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def path_of(api_version: str, kind: str, namespace: str, name: str = "") -> str:
    root = "/api/v1" if api_version == "v1" else f"/apis/{api_version}"
    return f"{root}/namespaces/{namespace}/{PLURALS.get(kind, kind.lower() + 's')}/{name}".rstrip("/")


def _path(body: Json, *, named: bool = True) -> str:
    metadata = body["metadata"]
    return path_of(body["apiVersion"], body["kind"], metadata["namespace"], metadata["name"] if named else "")


class Client:
    async def __aenter__(self) -> Self:
        # The pool is unlimited, so that no namespace waits for another's connections. The proxy in the environment is
        # only for the store, so this client ignores it.
        settings = client.Configuration(connection_pool_maxsize=0, client_session_kwargs={"trust_env": False})
        try:
            config.load_incluster_config(client_configuration=settings)
        except config.ConfigException:
            await config.load_kube_config(client_configuration=settings)
        # Python 3.13 would refuse the authority of an old EKS cluster, which lacks a key identifier. The chain and the
        # host's name are still checked.
        settings.disable_strict_ssl_verification = True
        self._api = client.ApiClient(settings)
        self.server: str = settings.host
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._api.close()

    async def new_session(self) -> aiohttp.ClientSession:
        """A session for kopf, with this client's certificate authority and its current token."""
        logins = (await self._api.configuration.auth_settings()).values()
        connector = aiohttp.TCPConnector(limit=0, ssl=self._api.rest_client.ssl_context)
        return aiohttp.ClientSession(connector=connector, headers={each["key"]: each["value"] for each in logins})

    async def get(self, path: str) -> Json:
        return await self._request("GET", path)

    async def pages(self, path: str, selector: str = "") -> AsyncIterator[tuple[list[Json], int]]:
        """Yields a list page by page, each with the resource version of the whole list."""
        more = ""
        while True:
            page = await self._request("GET", path, {"labelSelector": selector, "limit": str(PAGE), "continue": more})
            yield page["items"], int(page["metadata"]["resourceVersion"])
            if not (more := page["metadata"].get("continue")):
                return

    async def create(self, body: Json) -> Json:
        return await self._request("POST", _path(body, named=False), body=body)

    async def create_if_absent(self, body: Json) -> Json | None:
        try:
            return await self.create(body)
        except ApiError as error:
            if error.status == 409:
                return None
            raise

    async def apply(self, body: Json) -> Json:
        query = {"fieldManager": FIELD_MANAGER, "force": "true"}
        return await self._request("PATCH", _path(body), query, body, "application/apply-patch+yaml")

    async def replace(self, body: Json) -> Json:
        """Fails with 409 unless the body's resourceVersion is current."""
        return await self._request("PUT", _path(body), body=body)

    async def merge(self, path: str, patch: Json) -> Json:
        return await self._request("PATCH", path, None, patch, "application/merge-patch+json")

    async def replace_status(self, body: Json) -> Json:
        """Fails with 409 unless the body's resourceVersion is current."""
        return await self._request("PUT", f"{_path(body)}/status", body=body)

    async def delete(self, path: str, uid: str | None = None, version: str | None = None) -> None:
        only_if = {"uid": uid, "resourceVersion": version}
        await self._request("DELETE", path, body={"propagationPolicy": "Background", "preconditions": only_if})

    async def delete_all(self, path: str, selector: str) -> None:
        await self._request("DELETE", path, {"labelSelector": selector}, {"propagationPolicy": "Background"})

    async def _request(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: Json | None = None,
        content_type: str = "application/json",
    ) -> Json:
        async def send() -> Json:
            request = await self._api.param_serialize(
                method,
                path,
                query_params=[(name, value) for name, value in (query or {}).items() if value],
                header_params={"Accept": "application/json", "Content-Type": content_type},
                body=body,
                auth_settings=["BearerToken"],
            )
            response = await self._api.call_api(*request, _request_timeout=REQUEST_SECONDS)
            content = await response.read()
            if response.status >= 400:
                raise client.ApiException(http_resp=response)
            return dict(json.loads(content))

        try:
            return dict(await retry.on_retry_after_error(THROTTLED, retry.is_retry_after_response, send, _pause))
        except client.ApiException as error:
            said = error.body or ""
            with contextlib.suppress(ValueError, KeyError, TypeError):  # throttling and proxies answer in plain text
                said = json.loads(said)["message"]
            raise ApiError(error.status, said.strip() or f"{method} {path} failed") from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise ApiError(0, f"{method} {path} got no answer: {error!r}") from error


async def _pause(seconds: float) -> None:
    await asyncio.sleep(min(seconds, LONGEST_PAUSE))
