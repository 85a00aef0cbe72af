"""A program in the sandbox can look up its own user and host."""

import os
from pathlib import Path

import pytest

from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox.host import bubblewrap
from hyperagents.sandbox.host.shared import SandboxHost

pytestmark = pytest.mark.usefixtures("sandboxed")

LOOK_UP = """
import getpass, grp, os, pwd, socket
user = pwd.getpwuid(os.getuid())
print(getpass.getuser(), user.pw_name, grp.getgrgid(os.getgid()).gr_name, user.pw_dir == os.environ["HOME"])
print(socket.gethostbyname("localhost"), socket.gethostbyname(socket.gethostname()))
"""
FOUND = "sandbox sandbox sandbox True\n127.0.0.1 127.0.0.1\n"


async def output_of(script, rootfs=None):
    async with SandboxHost(SandboxSettings(isolation="bubblewrap", rootfs=rootfs), None) as host:
        sandbox = await host.fresh()
        return (await sandbox.run(["python3", "-c", script], sandbox.root, 60)).output


async def test_on_this_machines_programs():
    assert await output_of(LOOK_UP) == FOUND


@pytest.mark.skipif(not os.path.exists("/usr/bin/python3"), reason="the image borrows the system's Python")
@pytest.mark.parametrize("files", [[], ["hosts", "passwd", "os-release"]])
async def test_in_an_image_whatever_its_etc_holds(tmp_path, monkeypatch, files):
    for name in files:
        (tmp_path / "etc").mkdir(exist_ok=True)
        (tmp_path / "etc" / name).touch()
    system = [argument for path in bubblewrap.SYSTEM[:6] for argument in bubblewrap._shown(Path(path), Path(path))]
    image = bubblewrap._image
    monkeypatch.setattr(bubblewrap, "_image", lambda rootfs: system + image(rootfs))
    script = LOOK_UP + "print(os.path.exists('/etc/os-release'), os.access('/etc', os.W_OK))"
    assert await output_of(script, tmp_path) == f"{FOUND}{bool(files)} False\n"
