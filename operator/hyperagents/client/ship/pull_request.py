"""Pushes a branch and opens its pull request with `gh`."""

import re
import shutil
import subprocess
from collections.abc import Collection

from hyperagents.api.base import BadInput
from hyperagents.client.ship.repository import GitFailed, Repository

HEADS = "refs/heads/"
GO_ON = "fix that, and repeat the command"


class Remote:
    """Making one checks all that can be checked beforehand, and changes no branch."""

    def __init__(self, repository: Repository) -> None:
        if not (gh := shutil.which("gh")):
            raise BadInput("--pr needs GitHub's command `gh`; install it and log in, or leave out --pr")
        self.repository, self._gh, self._all = repository, gh, repository.text("remote").split()
        if not self._all:
            raise BadInput("--pr: the repository has no remote; add one with `git remote add origin URL`")
        followed = repository.branch and repository.setting(f"branch.{repository.branch}.remote")
        only = self._all if len(self._all) == 1 else []
        if not (name := next((each for each in (followed, "origin", *only) if each in self._all), None)):
            raise BadInput("--pr: it is unclear which remote to use; choose one with `git push -u REMOTE HEAD`")
        self.name = name
        try:
            listed = repository.text("ls-remote", "--symref", "--", name, "HEAD", f"{HEADS}*")
        except GitFailed as error:
            raise BadInput(f"--pr: the remote {name} cannot be read ({_without_password(error)}); {GO_ON}") from None
        rows = [row.split("\t") for row in listed.splitlines()]
        self._tips = {ref.removeprefix(HEADS): commit for commit, ref in rows if ref.startswith(HEADS)}
        self._default = next((to.removeprefix(f"ref: {HEADS}") for to, _ in rows if to.startswith("ref: ")), "")
        self.base = self._base()

    def _base(self) -> str:
        """A branch that has HEAD already, so that the pull request has one commit, and publishes no other."""
        repository, head = self.repository, self.repository.head
        followed = repository.branch and repository.setting(f"branch.{repository.branch}.merge").removeprefix(HEADS)
        if own := [each for each in (repository.branch, followed) if each in self._tips]:
            candidates = own
        else:
            candidates = sorted((name for name, tip in self._tips.items() if tip == head), key=self._default.__ne__)
            candidates.append(self._default)
        for name in candidates:
            if head and (tip := self.tip(name)) and repository.succeeds("merge-base", "--is-ancestor", head, tip):
                return name
        raise BadInput(
            f"--pr: HEAD is not on {self.name} yet, so a pull request would hold more than the agent; "
            "push your own commits first, or leave out --pr"
        )

    def tip(self, branch: str) -> str | None:
        """The commit of one of the remote's branches, which is fetched if need be."""
        if (commit := self._tips.get(branch)) and not self.repository.commit_of(commit):
            flags = ("--no-tags", "--no-recurse-submodules", "--refmap=")
            self.repository.git("fetch", *flags, "--", self.name, f"{HEADS}{branch}")
        return commit

    def open(self, branch: str, paths: Collection[str], message: str) -> str:
        """Returns the pull request's address. One that is open already is left as it is."""
        repository, ref = self.repository, f"{HEADS}{branch}"
        try:
            if any(each.get("filter") == "lfs" for each in repository.conversions(paths).values()):
                repository.git("lfs", "push", self.name, branch)  # a hook would do this, and none runs
            repository.git("push", "--no-follow-tags", "--recurse-submodules=no", "--", self.name, f"{ref}:{ref}")
        except GitFailed as error:
            raise BadInput(f"the branch {branch} is made, but {_without_password(error)}; {GO_ON}") from None
        subject, _, body = message.partition("\n\n")
        command = [self._gh, "pr", "create", "--base", self.base, "--head", branch, "--title", subject]
        command += ["--body-file", "-"]
        if len(self._all) > 1:  # gh would prefer one named upstream
            command += ["--repo", _without_password(repository.text("remote", "get-url", self.name))]
        done = subprocess.run(
            command,
            cwd=repository.top,
            env=repository.environment,
            input=body.encode(),
            capture_output=True,
            check=False,
        )
        printed, complaint = (each.decode(errors="replace").strip() for each in (done.stdout, done.stderr))
        if not done.returncode:
            return printed.rpartition("\n")[2]
        if found := re.search(r"already exists:\s*(\S+)", complaint):
            return found[1]
        raise BadInput(f"the branch {branch} is pushed, but `gh pr create` failed: {complaint}; {GO_ON}")


def _without_password(text: object) -> str:
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", str(text))
