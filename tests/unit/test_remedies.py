"""Where bubblewrap is blocked, the message gives the step that unblocks it."""

import pytest

from hyperagents.sandbox.host import remedies

APPARMOR = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}


@pytest.mark.parametrize(
    ("programs", "files", "steps", "not_said"),
    [
        ("bwrap", APPARMOR, ['/bin/bwrap" flags=(unconfined) { userns, }', "sudo apparmor_parser --replace"], "docker"),
        ("apt-get", APPARMOR, ["`sudo apt-get install bubblewrap`", '"/usr/bin/bwrap" flags'], "docker"),
        ("bwrap", {".dockerenv": ""}, ["seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"], "sudo"),
        ("bwrap", {".dockerenv": ""} | APPARMOR, ["On its host, run `sudo sysctl kernel.apparmor_"], "apparmor_parser"),
        ("dnf", {"run/.containerenv": ""}, ["`sudo dnf install bubblewrap`", "unmask=ALL"], "docker"),
        ("bwrap", {"proc/sys/user/max_user_namespaces": "0\n"}, ["sysctl user.max_user_namespaces=15000"], "Install"),
        ("bwrap", {"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, ["unprivileged_userns_clone=1"], "Install"),
        ("bwrap", dict.fromkeys(APPARMOR, "0\n"), ["ask your administrator"], "AppArmor"),
    ],
)
def test_the_remedy_suits_the_machine(tmp_path, monkeypatch, programs, files, steps, not_said):
    for path, text in (files | {f"bin/{programs}": ""}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
        (tmp_path / path).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    said = remedies.remedy(tmp_path)
    assert ([step for step in steps if step not in said], not_said in said) == ([], False)


def test_a_mac_is_not_told_to_install_bubblewrap(monkeypatch):
    monkeypatch.setattr(remedies.sys, "platform", "darwin")
    assert "only for Linux" in remedies.remedy()
