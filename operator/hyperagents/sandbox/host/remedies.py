"""What to do on this machine when bubblewrap does not work."""

import shlex
import shutil
import sys
from pathlib import Path

INSTALLERS = {
    "apt-get": "sudo apt-get install bubblewrap",
    "dnf": "sudo dnf install bubblewrap",
    "pacman": "sudo pacman -S bubblewrap",
    "zypper": "sudo zypper install bubblewrap",
    "apk": "sudo apk add bubblewrap",
}
DOCKER = (
    "This is a container, so start it with `docker run --security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
)
PODMAN = "This is a container, so start it with `podman run --security-opt unmask=ALL --security-opt label=disable`"
# Each setting, the value that forbids user namespaces, and one that allows them.
SWITCHES = (("user.max_user_namespaces", "0", "15000"), ("kernel.unprivileged_userns_clone", "0", "1"))
APPARMOR_SWITCH = "kernel.apparmor_restrict_unprivileged_userns"


def remedy(root: Path = Path("/")) -> str:
    """One or more sentences, without the last full stop."""

    def setting(name: str) -> str | None:
        file = root / "proc/sys" / name.replace(".", "/")
        return file.read_text().strip() if file.exists() else None

    if sys.platform != "linux":
        return "It exists only for Linux, so use a Linux machine or a virtual one"
    steps, program = [], shutil.which("bwrap")
    if not program:
        installers = (f"`{command}`" for tool, command in INSTALLERS.items() if shutil.which(tool))
        steps.append(f"Install it with {next(installers, 'your package manager')}")
    is_podman, is_docker = (root / "run/.containerenv").exists(), (root / ".dockerenv").exists()
    if is_podman or is_docker:
        steps.append(PODMAN if is_podman else DOCKER)
    if setting(APPARMOR_SWITCH) == "1":
        if is_podman or is_docker:  # the host's profiles do not apply inside an unconfined container
            steps.append(f"On its host, run `sudo sysctl {APPARMOR_SWITCH}=0`")
        else:
            steps.append(f"AppArmor keeps it from making user namespaces, so allow that with `{_profile(program)}`")
    steps += [
        f"User namespaces are turned off, so run `sudo sysctl {name}={allowing}`"
        for name, forbidding, allowing in SWITCHES
        if setting(name) == forbidding
    ]
    return ". ".join(steps) or "It needs a kernel that lets every user make user namespaces; ask your administrator"


def _profile(program: str | None) -> str:
    path, file = Path(program or "/usr/bin/bwrap").resolve(), "/etc/apparmor.d/hyperagents-bwrap"
    text = f'abi <abi/4.0>, profile hyperagents-bwrap "{path}" flags=(unconfined) {{ userns, }}'
    return f"echo {shlex.quote(text)} | sudo tee {file} && sudo apparmor_parser --replace {file}"


def refusal(obstacle: str) -> str:
    return (
        f"{obstacle}, and this would run code that nobody has read. {remedy()}. Or use a cluster, or pass "
        "--no-sandbox on a machine that you can throw away"
    )
