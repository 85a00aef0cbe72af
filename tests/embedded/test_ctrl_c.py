"""Ctrl-C as a terminal sends it: to every process of the command's group."""

import asyncio
import os
import signal
import subprocess
import threading
import time

import pytest

from hyperagents.client.blocking import run_blocking
from support.command import until
from support.manifests import agent_files, documents


def interrupted(workplace, arguments, is_ready, presses):
    """Returns the exit code and all that the command's processes printed."""
    with subprocess.Popen(
        [*workplace.program, *arguments],
        cwd=workplace.folder,
        env=workplace.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            until(lambda: is_ready() or process.poll() is not None, "the moment to interrupt", pause=0.02)
            for _ in range(presses):
                os.killpg(process.pid, signal.SIGINT)
                time.sleep(0.02)
            output, _ = process.communicate()
        finally:
            process.kill()
    return process.returncode, output


@pytest.mark.parametrize("presses", [1, 2])
@pytest.mark.parametrize("sign", ["tmp/*/*.log", "solving"], ids=["as the first worker starts", "in a task"])
def test_a_run_stops_quietly_and_cleans_up(workplace, sign, presses):
    (scratch := workplace.folder / "tmp").mkdir()
    workplace.environment["TMPDIR"] = str(scratch)
    task = f"Path({str(workplace.folder / 'solving')!r}).touch(); time.sleep(600)"
    workplace.write(documents(agent=agent_files(task)))
    arguments = ["run", "run.yaml", "--out", "out", "--no-sandbox"]
    code, output = interrupted(workplace, arguments, lambda: any(workplace.folder.glob(sign)), presses)
    assert code in (130, -signal.SIGINT), output
    assert "Traceback" not in output
    assert not list(scratch.iterdir())


def test_a_command_that_waits_for_kubectl_stops_quietly(workplace):
    (kubectl := workplace.folder / "kubectl").write_text("#!/bin/sh\ntouch called\nexec sleep 600\n")
    kubectl.chmod(0o755)
    workplace.environment["PATH"] = f"{workplace.folder}:{os.environ['PATH']}"
    assert interrupted(workplace, ["get", "some-run"], (workplace.folder / "called").exists, 1) == (130, "")


def test_it_counts_when_the_kernel_hands_it_to_another_thread():
    ran_on = []

    async def work():
        await asyncio.sleep(0.2)  # until the main thread sleeps
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        await asyncio.sleep(20)
        ran_on.append(True)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a test that runs in the background ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            run_blocking(work())
    finally:
        signal.signal(signal.SIGINT, usual)
    assert not ran_on
