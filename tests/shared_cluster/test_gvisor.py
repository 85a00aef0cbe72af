"""The channel between worker and sandbox, as two containers of one gVisor sandbox.

runsc is driven directly, with this machine's programs as the image. So the test stands in for containerd's shim, which
adds each hint's `source`, and no kubelet is involved.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from hyperagents.cluster.job_manifest import job_manifest
from hyperagents.cluster.pod_options import job_with_options
from hyperagents.cluster.settings import Images, OperatorSettings
from support.manifests import ROOT
from support.world import World

pytestmark = pytest.mark.skipif(not shutil.which("runsc") or os.geteuid() != 0, reason="needs runsc, and root")
WORKER = """
import asyncio
from hyperagents.runtime.settings import SandboxSettings
from hyperagents.sandbox import host

async def main():
    async with host.SandboxHost(SandboxSettings(isolation="sidecar", control="/control"), None) as sandboxes:
        sandbox = await sandboxes.fresh()
        script = "id -u; touch /control/mine || echo read-only"
        print((await sandbox.run(["sh", "-c", script], sandbox.root, 300)).output)

asyncio.run(main())
"""


def bundle(folder, name, command, annotations, container=None):
    (root := folder / name / "root").mkdir(parents=True)
    mounts = [{"destination": "/proc", "type": "proc", "source": "proc"}]
    for mount in container["volumeMounts"] if container else ():
        (source := folder / mount["name"]).mkdir(exist_ok=True)
        source.chmod(0o777)
        options = ["rprivate", "ro" if mount.get("readOnly") else "rw"]
        kind = annotations.get(f"dev.gvisor.spec.mount.{mount['name']}.type", "bind")
        mounts.append({"destination": mount["mountPath"], "source": str(source), "type": kind, "options": options})
    shown = ["/usr", "/etc", "/bin", "/lib", "/lib64", *([str(ROOT), sys.prefix] if name == "worker" else [])]
    mounts += [{"destination": path, "source": path, "type": "bind", "options": ["ro"]} for path in shown]
    user = container["securityContext"]["runAsUser"] if container else 0
    process = {"args": command, "cwd": "/", "env": ["PATH=/usr/bin:/bin"], "user": {"uid": user, "gid": user}}
    place = {"container-type": "container", "sandbox-id": "pod"} if container else {"container-type": "sandbox"}
    config = {
        "ociVersion": "1.0.0",
        "root": {"path": str(root), "readonly": True},
        "process": process,
        "mounts": mounts,
        "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}]},
        "annotations": annotations | {f"io.kubernetes.cri.{key}": value for key, value in place.items()},
    }
    (folder / name / "config.json").write_text(json.dumps(config))
    return ["--bundle", folder / name, name]


def test_a_worker_reaches_its_sandbox_under_gvisor(tmp_path):
    settings = OperatorSettings(namespaces=["a"], storage="s3://b", images=Images(registry="r", tag="t"))
    world = World(sandbox={"runtimeClassName": "gvisor"}).play()
    order = next(order for order in world.orders.values() if order.work.type == "edit")
    template = job_with_options(job_manifest(world.run, "job", order, "ip", settings), settings)["spec"]["template"]
    (sandbox,), (worker,) = template["spec"]["initContainers"], template["spec"]["containers"]
    hints = template["metadata"]["annotations"]
    hints = hints | {"dev.gvisor.spec.mount.control.source": str(tmp_path / "control")}
    runsc = ["runsc", f"--root={tmp_path / 'state'}", "--network=none", "--ignore-cgroups"]
    try:
        for arguments in (
            bundle(tmp_path, "pod", ["sleep", "3600"], hints),
            bundle(tmp_path, "sandbox", sandbox["command"], hints, sandbox),
        ):
            subprocess.run([*runsc, "run", "--detach", *arguments], check=True)
        arguments = bundle(tmp_path, "worker", [sys.executable, "-c", WORKER], hints, worker)
        said = subprocess.run([*runsc, "run", *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout
    finally:
        subprocess.run([*runsc, "delete", "--force", "pod"], check=False)
    assert (said.split()[0], said.split()[-1]) == ("65533", "read-only")
