"""Ctrl-C as a terminal sends it: to every process of the command's group."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import pytest

from hyperagents.client.blocking import run_blocking
from hyperagents.runtime.scratch import held
from support.command import until
from support.manifests import agent_files, documents

RUN = ["run", "run.yaml", "--out", "out", "--no-sandbox"]


def interrupted(workplace, arguments, is_ready, presses, how=signal.SIGINT):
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
                os.killpg(process.pid, how)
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
    code, output = interrupted(workplace, RUN, lambda: any(workplace.folder.glob(sign)), presses)
    assert code in (130, -signal.SIGINT), output
    assert "Traceback" not in output
    assert not list(scratch.iterdir())


def stopped_in_a_task(workplace, how):
    """Returns the exit code, the output and TMPDIR. The run has a mount."""
    (scratch := workplace.folder / "tmp").mkdir()
    workplace.environment["TMPDIR"] = str(scratch)
    (workplace.folder / "index").write_text("large")
    solving = workplace.folder / "solving"
    task = f"""
    if not Path({str(solving)!r} + "-again").exists():
        Path({str(solving)!r}).touch(); time.sleep(600)
    return "even", []
    """
    mounts = {"mounts": [{"name": "index", "source": {"path": "index"}}]}
    workplace.write(documents(agent=agent_files(task), agent_spec=mounts, generations=0))
    return *interrupted(workplace, RUN, solving.exists, 1, how), scratch


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_being_told_to_stop_is_like_ctrl_c(workplace, how):
    code, output, scratch = stopped_in_a_task(workplace, how)
    assert (code, "Traceback" in output, list(scratch.iterdir())) == (130, False, []), output


def test_a_python_program_that_is_told_to_stop_cleans_up_first(workplace):
    workplace.program = [
        sys.executable,
        "-c",
        "import hyperagents; hyperagents.run('run.yaml', 'out', no_sandbox=True)",
    ]
    code, output, scratch = stopped_in_a_task(workplace, signal.SIGTERM)
    assert (code, "Traceback" in output, list(scratch.iterdir())) == (143, False, []), output


def test_the_next_run_removes_what_a_kill_left_and_nothing_else(workplace):
    _, _, scratch = stopped_in_a_task(workplace, signal.SIGKILL)
    # os.walk passes over the folders that the orphaned worker removes meanwhile.
    assert any("index" in [*folders, *files] for _, folders, files in os.walk(scratch))
    (other := scratch / "hyperagents-checkout").mkdir()
    (in_use := scratch / "hyperagents-in-use").mkdir()
    (workplace.folder / "solving-again").touch()
    with held(in_use):
        workplace.command(*RUN)
    assert set(scratch.iterdir()) == {other, in_use}


@pytest.mark.in_process
def test_a_full_tmpdir_gives_one_line(workplace, monkeypatch):
    usage = shutil.disk_usage(workplace.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=4096))
    workplace.write(documents())
    assert "too little room in" in workplace.command(*RUN, code=1)


def test_a_command_that_waits_for_kubectl_stops_quietly(workplace):
    (kubectl := workplace.folder / "kubectl").write_text("#!/bin/sh\ntouch called\nexec sleep 600\n")
    kubectl.chmod(0o755)
    workplace.environment["PATH"] = f"{workplace.folder}:{os.environ['PATH']}"
    assert interrupted(workplace, ["get", "some-run"], (workplace.folder / "called").exists, 1) == (130, "")


def test_sigterm_ends_a_command_whose_kubectl_hangs(workplace):
    (kubectl := workplace.folder / "kubectl").write_text("#!/bin/sh\ntouch called\nexec sleep 600\n")
    kubectl.chmod(0o755)
    variables = workplace.environment | {"PATH": f"{workplace.folder}:{os.environ['PATH']}"}
    program = "from hyperagents.cli import main; main.CLEANUP_SECONDS = 1; main.main()"
    command = [sys.executable, "-c", program, "get", "some-run"]
    with subprocess.Popen(command, cwd=workplace.folder, env=variables, start_new_session=True) as process:
        try:
            until((workplace.folder / "called").exists, "kubectl to be called")
            process.terminate()
            assert process.wait(300) == -signal.SIGALRM
        finally:
            os.killpg(process.pid, signal.SIGKILL)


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
