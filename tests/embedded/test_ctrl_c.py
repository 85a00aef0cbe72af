"""Ctrl-C as a terminal sends it: to every process of the command's group."""

import os
import signal
import subprocess
import time

import pytest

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
