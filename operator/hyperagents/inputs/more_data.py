"""For `eval --data`: has a run's own domain load further tasks, with the packages that the run installed for it."""

import asyncio
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from hyperagents.api.base import BadInput
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import DomainSpec
from hyperagents.archive.store import Store
from hyperagents.domain import Dataset, Task
from hyperagents.domain.traits import asks_once
from hyperagents.inputs import domain_packages, own_process
from hyperagents.inputs.datasets import as_stored, open_domain

Get = Callable[[str], bytes | None]


async def load_more(
    store: Store, spec: DomainSpec, prepared: PreparedDomain, path: Path, example: Task, scratch: Path
) -> tuple[Dataset, bool]:
    """The tasks, and whether the agent gets their inputs just as they are stored."""
    load, loop = _Load(spec, prepared, path, example, scratch), asyncio.get_running_loop()
    if not (packages := await domain_packages.unpacked(store, prepared, scratch)):
        return await load.here(store)

    def get(key: str) -> bytes | None:
        return asyncio.run_coroutine_threadsafe(store.get(key), loop).result()

    return await own_process.call_async(packages, partial(_in_own_process, load), get)


def about_the_data(error: BadInput) -> BadInput:
    return BadInput(f"--data: {str(error).removeprefix('data: ')}")


@dataclass(frozen=True)
class _Load:
    spec: DomainSpec
    prepared: PreparedDomain
    path: Path
    example: Task
    scratch: Path

    async def here(self, store: Store) -> tuple[Dataset, bool]:
        domain = await open_domain(store, self.spec, self.prepared, self.scratch)
        try:
            return as_stored(domain.load_more(self.path, self.example)), asks_once(domain)
        except BadInput as error:
            raise about_the_data(error) from None
        except Exception:
            raise BadInput(f"--data: the domain failed to load it:\n{traceback.format_exc(limit=-3)}") from None


@dataclass(frozen=True)
class _ParentsStore:
    """Opening a domain only reads."""

    read: Get

    async def get(self, key: str) -> bytes | None:
        return self.read(key)


def _in_own_process(load: _Load, get: Get) -> tuple[Dataset, bool]:
    return asyncio.run(load.here(cast(Store, _ParentsStore(get))))
