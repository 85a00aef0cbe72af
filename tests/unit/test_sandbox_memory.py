"""The real server and real processes, when memory runs out. Files stand in for the cgroup."""

import contextlib

import pytest

from hyperagents.runtime.settings import SandboxLimits, SandboxSettings
from hyperagents.sandbox.guest.watchdog import cgroup_memory
from hyperagents.sandbox.host import bubblewrap
from hyperagents.sandbox.host.client import Completed, SandboxDied
from hyperagents.sandbox.host.shared import SandboxHost

MIB = 2**20
LIMIT_FILES = {"v2": "memory.max", "v1": "memory/memory.limit_in_bytes"}


def stat(version, **mebibytes):
    return "".join(f"{'total_' * (version == 'v1')}{name} {amount * MIB}\n" for name, amount in mebibytes.items())


def write_limit(cgroup, version, limit):
    """Returns the path of memory.stat."""
    (file := cgroup / LIMIT_FILES[version]).parent.mkdir(exist_ok=True)
    file.write_text(f"{limit}\n")
    return file.with_name("memory.stat")


@pytest.mark.parametrize(("version", "used"), [("v2", 100 + 20 + 3 + 4), ("v1", 100 + 20 + 3)])
def test_only_memory_that_the_kernel_cannot_reclaim_counts(tmp_path, version, used):
    held = {"active_anon": 100, "inactive_anon": 20, "unevictable": 3, "shmem": 15}
    cache = {"active_file": 500, "inactive_file": 300}
    kernel = {"anon": 108, "file": 815, "slab_reclaimable": 60, "pagetables": 4} if version == "v2" else {"rss": 108}
    write_limit(tmp_path, version, 1024 * MIB).write_text(stat(version, **held, **cache, **kernel))
    assert cgroup_memory(str(tmp_path)) == (used * MIB, 1024 * MIB)


def test_without_a_limit_or_figures_there_is_nothing_to_watch(tmp_path):
    write_limit(tmp_path, "v1", 1024 * MIB)  # as under gVisor
    write_limit(tmp_path, "v2", "max").write_text(stat("v2", active_anon=1))
    assert cgroup_memory(str(tmp_path)) is None


@contextlib.asynccontextmanager
async def sandbox_with(**limits):
    async with SandboxHost(SandboxSettings(isolation="bubblewrap", limits=SandboxLimits(**limits)), None) as host:
        yield await host.fresh()


@pytest.fixture(params=[*LIMIT_FILES, "no cgroup"])
async def limited(request, sandboxed, tmp_path, monkeypatch):
    """A sandbox of 160 MiB, and a program that uses too much of that and then sleeps."""
    if (version := request.param) == "no cgroup":
        async with sandbox_with(memory=160 * MIB) as sandbox:
            yield sandbox, "import time; hoard = b'x' * 200 * 2**20; time.sleep(50)"
        return
    write_limit(tmp_path, version, 160 * MIB).symlink_to("/tmp/stat")
    usual, cgroup = bubblewrap.command, ["--ro-bind", str(tmp_path), "/sys/fs/cgroup"]
    monkeypatch.setattr(bubblewrap, "command", lambda *given: [usual(*given)[0], *cgroup, *usual(*given)[1:]])
    # The figures, a little below the limit, are in a file of the program's own. So they go when it does.
    greedy = f"""import os, time
hoard, figures = b'x' * 80 * 2**20, os.memfd_create('stat')
os.write(figures, {stat(version, active_anon=155).encode()!r})
os.symlink(f'/proc/{{os.getpid()}}/fd/{{figures}}', '/tmp/stat')
time.sleep(50)"""
    async with sandbox_with() as sandbox:
        yield sandbox, greedy


async def start_beside_a_bystander(sandbox, program):
    script = 'sleep 60 & { python3 -c "$0"; } 2>/dev/null; echo "code $?"; sleep 0.6; kill $! && echo bystander lived'
    return await sandbox.run(["sh", "-c", script, program], sandbox.root, 120)


async def test_an_agent_on_its_own_loses_only_its_largest_process(limited):
    sandbox, greedy = limited
    sandbox.kill_only_largest()
    assert await start_beside_a_bystander(sandbox, greedy) == Completed(0, "code 137\nbystander lived\n")


async def test_an_agent_that_is_itself_the_largest_is_told_the_limit(limited):
    sandbox, greedy = limited
    sandbox.kill_only_largest()
    with pytest.raises(SandboxDied, match="160 MiB of memory"):
        await sandbox.run(["python3", "-c", greedy], sandbox.root, 120)


async def test_shared_tasks_all_hear_of_it_and_the_server_lives(limited):
    sandbox, greedy = limited
    sandbox.kill_only_largest()
    await sandbox.reset()  # which ends that
    with pytest.raises(SandboxDied, match="160 MiB of memory"):
        await start_beside_a_bystander(sandbox, greedy)
    await sandbox.reset()
    assert await sandbox.run(["echo", "again"], sandbox.root, 60) == Completed(0, "again\n")


@pytest.mark.parametrize("limited", LIMIT_FILES, indirect=True)
async def test_a_cgroup_that_is_full_of_page_cache_kills_nothing(limited, request):
    sandbox, _ = limited
    figures = stat(request.node.callspec.params["limited"], active_anon=145, inactive_file=15)
    script = 'printf %s "$0" >/tmp/stat; sleep 0.6; grep -Rl inactive_file /sys/fs/cgroup | wc -l'
    assert await sandbox.run(["sh", "-c", script, figures], sandbox.root, 60) == Completed(0, "1\n")
