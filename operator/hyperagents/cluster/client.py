"""Plain JSON to and from the API server. The typed models of `kubernetes` would drop fields that they do not know."""

import json
from collections.abc import AsyncIterator
from typing import Self

import aiohttp
from kubernetes.aio import client, config

from hyperagents.api.base import Json

REQUEST_SECONDS = 30
PAGE = 200  # a page is held and parsed whole, and every run waits meanwhile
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
        try:
            config.load_incluster_config()
        except config.ConfigException:
            await config.load_kube_config()
        self._api = client.ApiClient()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._api.close()

    async def get(self, path: str) -> Json:
        return await self._request("GET", path)

    async def pages(self, path: str, selector: str = "") -> AsyncIterator[tuple[list[Json], int]]:
        """Some items at a time, each time with the resource version of the whole list."""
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

    async def replace_status(self, body: Json) -> Json:
        """Fails with 409 unless the body's resourceVersion is current."""
        return await self._request("PUT", f"{_path(body)}/status", body=body)

    async def delete(self, path: str, uid: str) -> None:
        await self._request("DELETE", path, body={"propagationPolicy": "Background", "preconditions": {"uid": uid}})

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
        request = await self._api.param_serialize(
            method,
            path,
            query_params=[(name, value) for name, value in (query or {}).items() if value],
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._api.call_api(*request, _request_timeout=REQUEST_SECONDS)
            reply: Json = json.loads(await response.read())
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise ApiError(0, f"{method} {path} got no answer: {error!r}") from error
        if response.status >= 400:
            raise ApiError(response.status, reply.get("message", f"{method} {path} failed"))
        return reply
