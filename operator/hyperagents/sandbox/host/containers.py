"""Provides a worker with fresh containers of one task: sidecars in a Pod, or bubblewrap on unpacked images."""

import asyncio
import contextlib
import re
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hyperagents.api.container import Container, Phase, TaskContainers
from hyperagents.api.progress import Blocked, Reason
from hyperagents.archive.tree import text_files
from hyperagents.runtime.settings import (
    IN_CONTAINER,
    LINK_FOLDER,
    LINKS,
    MOUNTS,
    PYTHON_FOLDER,
    SandboxSettings,
    container_python,
    container_server,
)
from hyperagents.sandbox.guest_files import provide_server
from hyperagents.sandbox.host import bubblewrap
from hyperagents.sandbox.host.client import Sandbox, SandboxDied, SandboxError
from hyperagents.sandbox.host.environment import Environments
from hyperagents.sandbox.host.shared import AFTER_DEATH_SECONDS, PACKAGES, TOKEN_TABLES, connect
from hyperagents.sandbox.http import CallHandler
from hyperagents.sandbox.images import cache
from hyperagents.sandbox.images.lookup import OUTAGE_FIX, ImageError, RegistryOutage

USUAL_VARIABLES = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
# An unprivileged user namespace has only one user. So apt must stay root, and tar must not change files' owners.
ONE_USER_VARIABLES = {"TAR_OPTIONS": "--no-same-owner"}
ONE_USER_APT = {"apt/apt.conf.d/99-hyperagents": 'APT::Sandbox::User "root";\n'}
NEWER_BUBBLEWRAP = (
    "install version 0.11 or later. If your system has none, run `micromamba create -p ~/bubblewrap -c conda-forge "
    "bubblewrap` and put ~/bubblewrap/bin first on PATH. Ubuntu 24.04 also needs the AppArmor profile in "
    "docs/containers.md"
)
# Succeeds if there are other processes than these two: the server and this check.
HAS_PROCESSES = "import os, sys; sys.exit(sum(map(str.isdigit, os.listdir('/proc'))) <= 2)"
LOOK_SECONDS = 60
# What a container runtime would write.
ETC = {
    "hosts": f"127.0.0.1 localhost {bubblewrap.HOST_NAME}\n::1 localhost\n",
    "hostname": f"{bubblewrap.HOST_NAME}\n",
    "resolv.conf": "nameserver 127.0.0.1\n",
}


def require_tools() -> None:
    """Raises Blocked unless this machine has the tools that the embedded engine needs to run a task's image."""
    if obstacle := bubblewrap.container_obstacle():
        raise Blocked(Reason.SANDBOX_UNFIT, f"{obstacle}; {NEWER_BUBBLEWRAP}")
    if missing := [name for name in ("skopeo", "umoci") if not shutil.which(name)]:
        fix = f"install {' and '.join(missing)}, as with `apt install {' '.join(missing)}`"
        raise Blocked(Reason.SANDBOX_UNFIT, f"tasks' images cannot be pulled and unpacked here; {fix}")
    cache.require_usable()


@dataclass(frozen=True)
class _Inspection:
    unused: Callable[[], Awaitable[Sandbox]]

    async def fresh(self) -> Sandbox:
        return await self.unused()


class ContainerHost:
    """One container runs at a time."""

    def __init__(self, settings: SandboxSettings, containers: TaskContainers, on_call: CallHandler) -> None:
        self._settings, self.containers, self._on_call = settings, containers, on_call
        self._scratch = tempfile.TemporaryDirectory(prefix="hyperagents-", ignore_cleanup_errors=True)
        self._is_in_pod = settings.isolation == "sidecar"
        self._control = settings.control or Path(self._scratch.name, "control")
        self.packages, self.token_tables = self._control / PACKAGES, self._control / TOKEN_TABLES
        self._mounts: dict[str, tuple[Path, str | None]] = {}
        self._log = Path(self._scratch.name, "server.log")
        self._running = contextlib.AsyncExitStack()
        self._current: Sandbox | None = None
        self._is_unused, self._rootfs = False, Path()

    async def __aenter__(self) -> Self:
        if not self._is_in_pod:
            require_tools()
            provide_server(self._control)
            for place in (PYTHON_FOLDER, LINK_FOLDER):
                (self._control / place).mkdir()
        return self

    async def __aexit__(self, *_: object) -> None:
        # A sidecar is left to end with the worker. If it ended sooner, the kubelet would restart it for nothing.
        if not self._is_in_pod:
            await self._running.aclose()
        self._scratch.cleanup()

    def show(self, name: str, folder: Path, file: str | None) -> None:
        """Adds a mount to the agent's container: a folder, or one file in it."""
        self._mounts[name] = folder, file

    @property
    def inspection(self) -> Environments:
        """For checks that run no agent code. The trial then gets the same container, which saves a start."""
        return _Inspection(self._unused)

    async def fresh(self) -> Sandbox:
        """An agent container in which no agent code has run."""
        sandbox = await self._unused()
        self._is_unused = False
        sandbox.kill_only_largest()
        return sandbox

    async def has_processes(self) -> bool:
        """Whether something that was started in the container still runs, such as a server."""
        assert self._current
        argv = [*self._current.python, "-I", "-S", "-c", HAS_PROCESSES]
        return (await self._current.run(argv, "/", LOOK_SECONDS)).code == 0

    async def end_agent(self, *, keeping: bool = False) -> None:
        assert self._current
        self._current.tunnels.shut()
        self._current.kill_only_largest(False)
        if not (keeping or self.containers.keeps_processes):
            await self._current.kill_processes()

    async def for_verifier(self, *, keeping: bool = False) -> Sandbox:
        """A new container if the task has a verifier of its own. Otherwise the agent's, with its processes ended."""
        if self.containers.verifier:
            return await self._start("verify", self.containers.verifier)
        await self.end_agent(keeping=keeping)
        assert self._current
        return self._current

    async def _unused(self) -> Sandbox:
        if self._current and self._is_unused:
            with contextlib.suppress(SandboxDied, SandboxError):
                await self._current.reset()
                return self._current
        sandbox = await self._start("agent", self.containers.agent)
        self._is_unused = True
        return sandbox

    async def _start(self, phase: Phase, container: Container) -> Sandbox:
        await self._stop()
        slot = "agent" if self.containers.has_one_shape else phase
        link = Path(LINKS if self._is_in_pod else self._scratch.name, slot)
        link.mkdir(exist_ok=True)
        self._log.write_text("")

        async def start(_: Path) -> asyncio.subprocess.Process | None:
            return None if self._is_in_pod else await self._start_here(phase, container, link)

        def why_not() -> str:
            return f"a container of {container.image} did not start. {self._log.read_text(errors='replace')}"

        sandbox = self._current = await connect(link, start, why_not, self._on_call)
        self._running.push_async_callback(sandbox.close)
        try:
            await self._configure(sandbox, phase, container)
        except (SandboxDied, SandboxError) as error:
            raise Blocked(Reason.SANDBOX_UNFIT, f"a container of {container.image} cannot be set up: {error}") from None
        return sandbox

    async def _stop(self) -> None:
        if self._current and self._is_in_pod:
            with contextlib.suppress(SandboxDied, SandboxError):
                await self._current.reset()  # clears the volumes that the Pod's next container will share
            if not await self._current.close():
                raise Blocked(Reason.INTERRUPTED, "the task's container stopped answering and did not exit")
            await asyncio.sleep(AFTER_DEATH_SECONDS)
        await self._running.aclose()
        self._current, self._is_unused = None, False

    async def _configure(self, sandbox: Sandbox, phase: Phase, container: Container) -> None:
        own = USUAL_VARIABLES | sandbox.variables
        added = {
            name: re.sub(r"\$\((\w+)\)", lambda found: own.get(found[1], found[0]), value)
            for name, value in container.env.items()
        }
        sandbox.control, sandbox.python = IN_CONTAINER, container_python()
        sandbox.variables, sandbox.added_variables = own | added, own | added
        sandbox.workdir = container.workdir or sandbox.first_folder
        sandbox.mounts = {name: str(Path(MOUNTS, name, file or "")) for name, (_, file) in self._mounts.items()}
        limits = self._settings.limits if phase == "agent" else self._settings.verifier_limits
        await sandbox.reset()
        await sandbox.put(sandbox.workdir, {})
        await sandbox.hold_to(limits.for_container().model_dump())
        if not self._is_in_pod:
            has_apt = (self._rootfs / "etc/apt/apt.conf.d").is_dir()
            await sandbox.put("/etc", text_files(ETC | (ONE_USER_APT if has_apt else {})))

    async def _start_here(self, phase: Phase, container: Container, link: Path) -> asyncio.subprocess.Process:
        try:
            image = await self._running.enter_async_context(cache.unpacked(container.image))
            python = await self._running.enter_async_context(cache.python())
            layer = self._running.enter_context(cache.writable_layer())
        except RegistryOutage as error:
            message = f"the image {container.image} cannot be pulled for now; {OUTAGE_FIX}: {error}"
            raise Blocked(Reason.PROVIDER_UNAVAILABLE, message) from None
        except (ImageError, OSError) as error:
            raise Blocked(Reason.SANDBOX_UNFIT, f"the image {container.image} cannot be pulled: {error}") from None
        self._rootfs = image.rootfs
        shown = {IN_CONTAINER: self._control, f"{IN_CONTAINER}/{PYTHON_FOLDER}": python}
        shown[f"{IN_CONTAINER}/{LINK_FOLDER}"] = link
        if phase == "agent":
            shown |= {f"{MOUNTS}/{name}": folder for name, (folder, _) in self._mounts.items()}
        argv = bubblewrap.container_command(image.rootfs, layer, shown)
        for name, value in (ONE_USER_VARIABLES | image.variables).items():
            argv += ["--setenv", name, value]
        argv += ["--dir", image.workdir, "--chdir", image.workdir, *container_server()]
        with self._log.open("w") as log:
            server = await asyncio.create_subprocess_exec(
                *argv, stdin=asyncio.subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._running.push_async_callback(_end, server)
        return server


async def _end(server: asyncio.subprocess.Process) -> None:
    """Bubblewrap outlives the last process in the container, so waiting for it makes the layer safe to remove."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(5):
            await server.wait()
    if server.returncode is None:
        server.kill()
        await server.wait()
        await asyncio.sleep(AFTER_DEATH_SECONDS)
