"""The real server, under bubblewrap and without it."""

import asyncio
import os
import subprocess
from types import SimpleNamespace

import pytest

from hyperagents.agents.python_agent import PythonAgent
from hyperagents.archive.tree import BadTree, File
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.guest.server import Server
from hyperagents.sandbox.host.client import Completed, SandboxDied, SandboxError
from hyperagents.sandbox.host.shared import SandboxHost
from hyperagents.sandbox.http import HttpReply


async def echo(request, on_piece):
    return HttpReply(200, f"{request.headers['authorization']} {request.path} ".encode() + request.body)


@pytest.fixture(params=["bubblewrap", "none"])
async def host(request):
    if request.param == "bubblewrap":
        request.getfixturevalue("sandboxed")
    async with SandboxHost(SandboxSettings(isolation=request.param), echo) as host:
        yield host


only_bubblewrap = pytest.mark.parametrize("host", ["bubblewrap"], indirect=True)


async def shell(sandbox, script, seconds=60):
    return await sandbox.run(["sh", "-c", script], sandbox.root, seconds)


async def test_files_go_in_and_come_out_without_git_or_bytecode(host):
    sandbox, files = (
        await host.fresh(),
        {"a/b é.txt": File(b"\0\xff"), "run": File(b"echo hi", True), "empty": File(b"")},
    )
    await sandbox.put(
        sandbox.root, files | {".git/config": File(b""), "a/__pycache__/x": File(b""), "x.pyc": File(b"")}
    )
    assert (await shell(sandbox, "./run; exit 3")).code == 3
    assert await sandbox.get(sandbox.root) == files
    assert await sandbox.get(sandbox.root, ["run", "absent"]) == {"run": files["run"]}


@pytest.mark.parametrize(
    "script", ["ln -s /etc/passwd x", "ln -s / x", "mkfifo x", "touch 'a\nb'", "touch .GIT", "truncate -s 65M x"]
)
async def test_odd_trees_are_refused(host, script):
    sandbox = await host.fresh()
    assert (await shell(sandbox, script)).code == 0
    with pytest.raises(BadTree):
        await sandbox.get(sandbox.root)


async def test_a_process_that_ignores_sigterm_is_stopped_on_time(host):
    result = await shell(await host.fresh(), "trap '' TERM; echo started; sleep 100", seconds=2)
    assert (result.code, result.output) == (None, "started\n")


async def test_endless_output_is_cut_off(host):
    result = await shell(await host.fresh(), "head -c 140M /dev/zero; sleep 100")
    assert (result.code, len(result.output)) == (-9, 64 * 1024)


async def test_a_missing_program_is_an_error_and_not_a_death(host):
    sandbox = await host.fresh()
    with pytest.raises(SandboxError, match="no-such-program"):
        await sandbox.run(["no-such-program"], sandbox.root, 10)
    assert sandbox.alive


async def test_requests_are_relayed_with_their_key(host):
    sandbox = await host.fresh()
    request = f"u.Request('{sandbox.gateway_url}/v1/x', b'body', {{'Authorization': 'Bearer k'}})"
    code = f"import urllib.request as u; print(u.urlopen({request}).read().decode())"
    assert (await sandbox.run(["python3", "-c", code], sandbox.root, 60)).output == "Bearer k /v1/x body\n"


async def test_a_reset_wipes_deep_and_locked_folders(host):
    sandbox = await host.fresh()
    dig = "import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')"
    assert (await shell(sandbox, f'python3 -c "{dig}" && touch $HOME/x && chmod 0 d/d d')).code == 0
    assert await host.fresh() is sandbox
    assert (await shell(sandbox, "ls -A .; test ! -e $HOME/x")) == Completed(0, "")


@only_bubblewrap
async def test_a_reset_ends_processes_that_left_their_group(host):
    sandbox, count = await host.fresh(), "cat /proc/[0-9]*/comm | grep -c sleep"
    await shell(sandbox, "setsid sleep 100 </dev/null >/dev/null 2>&1 & sleep 1")
    assert (await shell(sandbox, count)).output == "1\n"
    await sandbox.reset()
    assert (await shell(sandbox, count)).output == "0\n"


@only_bubblewrap
async def test_a_reset_removes_shared_memory(host):
    sandbox, count = await host.fresh(), "tail -qn +2 /proc/sysvipc/* | wc -l"
    assert (await shell(sandbox, f"(ipcmk -M 4096; ipcmk -Q; ipcmk -S 1) >/dev/null; {count}")).output == "3\n"
    assert (await shell(await host.fresh(), count)).output == "0\n"


async def test_runners_are_forked_from_the_template_and_do_without_it_once_it_is_killed(host):
    sandbox = await host.fresh()
    source = b"import os, sys\ndef ensemble(): return [sys.argv[1], os.environ['OPENAI_API_KEY']]"
    agent = PythonAgent({"ensemble.py": File(source)}, "ensemble")

    async def ask(key):
        async with agent.running(sandbox, SimpleNamespace(key=key)) as process:
            return await process.call({})

    await agent.install(sandbox, runs=3)
    assert await asyncio.gather(ask("a"), ask("b")) == [["template", "a"], ["template", "b"]]
    await shell(sandbox, "pkill -KILL -P $PPID -f 'runner.py templat[e]'; sleep 0.2")
    assert await ask("c") == ["ensemble", "c"]


@only_bubblewrap
async def test_agent_code_can_neither_kill_read_nor_pose_as_the_server(host):
    sandbox = await host.fresh()
    await shell(sandbox, "for signal in INT TERM STOP KILL; do kill -$signal 1; done")
    assert (await shell(sandbox, "cat /proc/1/environ")).code == 1
    assert (await shell(sandbox, "ls /control; touch /control/x")).output.startswith(
        "http_relay.py\nproxy.py\nrunner.py\nserver.py\ntar_files.py\nwatchdog.py\ntouch:"
    )


async def test_only_bubblewrap_hides_the_users_files_and_network(host, request, tmp_path, provider, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "secret")
    sandbox, is_open = await host.fresh(), request.node.callspec.params["host"] == "none"
    connect = f"import socket; socket.create_connection(('127.0.0.1', {provider.server_port}))"
    assert ((await shell(sandbox, f'python3 -c "{connect}"')).code == 0) == is_open
    assert ((await shell(sandbox, f"test -e {tmp_path} || test -e {__file__}")).code == 0) == is_open
    assert "secret" not in (await shell(sandbox, "env")).output


@pytest.mark.parametrize("host", ["none"], indirect=True)
async def test_without_a_namespace_a_reset_spares_other_processes_and_a_death_is_survived(host):
    with subprocess.Popen(["sleep", "100"]) as bystander:
        sandbox = await host.fresh()
        await sandbox.reset()
        assert bystander.poll() is None
        bystander.kill()
    server = int((await shell(sandbox, "echo $PPID")).output)
    waiting = asyncio.create_task(shell(sandbox, "sleep 5"))
    os.kill(server, 9)
    with pytest.raises(SandboxDied):
        await waiting
    assert (await shell(await host.fresh(), "echo again")).output == "again\n"


async def test_a_reset_ends_only_after_one_that_began_earlier():
    server, anything_left = Server(None, []), iter([True, False, False])
    server.kill_all = lambda: next(anything_left)
    earlier = asyncio.create_task(server.reset([]))
    await asyncio.sleep(0)
    await server.reset([])
    assert earlier.done()
