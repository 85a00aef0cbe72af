"""A run's archive as keys and bytes, on local disk or in a bucket."""

import asyncio
import gzip
import json
import re
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from hyperagents.api.base import ApiModel, BadInput
from hyperagents.api.progress import Blocked, Reason
from hyperagents.archive import layout
from hyperagents.archive.store_environment import BadSetting, allows_http, store_environment
from hyperagents.archive.store_login import aws_login

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

M = TypeVar("M", bound=ApiModel)
T = TypeVar("T")
READS_AT_ONCE = 32
# obstore's own async calls end on threads that Python does not know, and can crash a process that is exiting.
_THREADS = ThreadPoolExecutor(2 * READS_AT_ONCE)


class Damaged(Blocked):
    def __init__(self, key: str, how: str = "is damaged") -> None:
        is_derived = how == "is damaged" and (key in (layout.LEDGER, layout.NOTICES) or key.startswith("holders/"))
        fix = "delete it, and it is made again" if is_derived else "restore it from a backup"
        super().__init__(Reason.ARCHIVE_DAMAGED, f"the archive's {key} {how}; {fix}")


class Store(Protocol):
    """A failure that is not a missing key raises Blocked."""

    async def get(self, key: str, most_bytes: int | None = None) -> bytes | None: ...
    async def put(self, key: str, data: bytes) -> None: ...
    async def keys(self, prefix: str) -> list[str]: ...


class Bucket:
    def __init__(self, location: str | Path, settings: dict[str, str] | None = None) -> None:
        """`location` is a folder or a URL. Without `settings`, a bucket uses the user's variables or AWS profile."""
        from obstore.store import LocalStore, from_url  # workers reach the archive through the gateway instead

        self.location = str(location)
        self._store: ObjectStore
        with self._outages():
            if isinstance(location, Path):
                self._store = LocalStore(location)
                return
            # GCS answers 429 to a second write of one object within a second, so quicker retries would all fail.
            pause = timedelta(seconds=1 if location.startswith("gs://") else 0.1)
            settings = settings or {}
            if login := aws_login(location, settings):
                settings = login.defaults(settings) | settings
            with store_environment(settings):
                self._store = from_url(
                    location,
                    credential_provider=login,
                    client_options={"allow_http": allows_http(), "timeout": timedelta(seconds=120)},
                    retry_config={
                        "max_retries": 5,
                        "retry_timeout": timedelta(seconds=20),
                        "backoff": {"init_backoff": pause},
                    },
                )

    async def get(self, key: str, most_bytes: int | None = None) -> bytes | None:
        from obstore.exceptions import GenericError

        def get() -> bytes | None:
            try:
                if most_bytes:
                    with suppress(GenericError):  # a range request fails on an empty file
                        return bytes(self._store.get(key, options={"range": (0, most_bytes)}).bytes())
                return bytes(self._store.get(key).bytes())
            except FileNotFoundError:
                return None

        return await self._in_thread(get)

    async def put(self, key: str, data: bytes) -> None:
        await self._in_thread(lambda: self._store.put(key, data))

    async def keys(self, prefix: str) -> list[str]:
        return sorted(
            entry["path"] for entry in await self._in_thread(lambda: self._store.list(prefix or None).collect())
        )

    async def folders(self) -> list[str]:
        return sorted((await self._in_thread(self._store.list_with_delimiter))["common_prefixes"])

    async def entries(self) -> list["ObjectMeta"]:
        return await self._in_thread(lambda: list(self._store.list().collect()))

    async def delete(self, keys: list[str]) -> None:
        await self._in_thread(lambda: self._store.delete(keys))

    async def _in_thread(self, request: Callable[[], T]) -> T:
        with self._outages():
            return await asyncio.get_running_loop().run_in_executor(_THREADS, request)

    @contextmanager
    def _outages(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, BadSetting) as error:
            cause = _cause_of(error)
            raise Blocked(Reason.STORAGE_UNAVAILABLE, f"the archive at {self.location} fails: {cause}") from error
        except BaseException as error:
            # a Rust panic, which is not an Exception and cannot be imported
            if type(error).__name__ != "PanicException":
                raise
            cause = f"no request can be made of its settings ({error}); check its endpoint, region and keys"
            raise Blocked(Reason.STORAGE_UNAVAILABLE, f"the archive at {self.location} fails: {cause}") from None


def _cause_of(error: Exception) -> str:
    """Finds why a connection failed. obstore's summary says only "error sending request"; the cause is in its dump."""
    summary, _, dump = str(error).partition("\n\nDebug source")
    connection = dump.partition("hyper_util::client::legacy::Error(")[2]
    if refused := re.search(r"InvalidCertificate\(\s*(\w+)", connection):
        fix = "name its authority in the chart's egress.caBundle, or on your machine in SSL_CERT_FILE"
        return f"its certificate is not trusted ({refused[1]}); check the endpoint, or {fix}"
    reasons = re.findall(r'"[^"]+"|\w+', connection)
    return f"{summary}: {reasons[-1]}" if reasons else summary


async def require(store: Store, key: str) -> bytes:
    if (data := await store.get(key)) is None:
        raise Damaged(key, "is missing")
    return data


async def required(store: Store, key: str, parse: Callable[[bytes], T]) -> T:
    return parsed(key, await require(store, key), parse)


async def read(store: Store, key: str, model: type[M]) -> M | None:
    data = await store.get(key)
    return None if data is None else parsed(key, data, model.model_validate_json)


def parsed(key: str, data: bytes, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(data)
    except (ValueError, TypeError, EOFError, gzip.BadGzipFile, zlib.error):
        raise Damaged(key) from None


async def several(requests: Iterable[Awaitable[T]]) -> list[T]:
    """Awaits many requests to a store, a few at a time. The first failure is raised once all have ended."""
    slots = asyncio.Semaphore(READS_AT_ONCE)

    async def in_turn(request: Awaitable[T]) -> T:
        async with slots:
            return await request

    tasks = [asyncio.ensure_future(in_turn(request)) for request in requests]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]


async def copy_keys(source: Store, keys: Iterable[str], target: Store) -> None:
    async def copy(key: str) -> None:
        await target.put(key, await require(source, key))

    await several(map(copy, keys))


async def mark_format(store: Store) -> None:
    """Marks the archive as the current format. Nothing else needs migrating, since formats only add keys and fields."""
    marker = json.dumps({"version": layout.FORMAT_VERSION}).encode()
    if (found := await store.get(layout.FORMAT)) == marker:
        return
    if found is not None:
        await check_format(store, "the run's archive")
    await store.put(layout.FORMAT, marker)


async def check_format(store: Store, location: str) -> None:
    if (data := await store.get(layout.FORMAT)) is None:
        if await store.get(layout.RUN) is not None:
            raise Damaged(layout.FORMAT, "is missing")
        raise BadInput(f"{location} holds no run; give a run's output folder or its status.archive")
    try:
        version = json.loads(data)["version"]
    except (ValueError, KeyError, TypeError):
        if await store.get(layout.RUN) is not None:
            raise Damaged(layout.FORMAT) from None
        raise BadInput(f"{location}/{layout.FORMAT} is not a run's; name another place") from None
    if version not in range(1, layout.FORMAT_VERSION + 1):
        raise BadInput(f"{location} has archive format {version}, which this release cannot read; upgrade hyperagents")
