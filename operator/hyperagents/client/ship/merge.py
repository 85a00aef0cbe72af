"""Merges an agent with what a commit of the user's has. Nothing is written to the repository."""

import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import PurePosixPath

from hyperagents.agents.paths import PROMPT_FILE, in_words
from hyperagents.agents.prompt import PROMPT, TASK_AGENT
from hyperagents.api.base import BadInput
from hyperagents.archive.tree import File, without_style
from hyperagents.client.ship.place import Place
from hyperagents.client.ship.repository import SUBMODULE, Repository
from hyperagents.client.ship.task_files import Version
from hyperagents.client.ship.versions import Versions

# These act before anybody has reviewed the branch: on a push, with the repository's secrets, or on a checkout.
ACTS_UNREVIEWED = re.compile(
    r"^\.(github|gitea|forgejo)/(workflows|actions)/|^\.(circleci|buildkite|githooks|husky)/"
    r"|^(\.gitlab-ci|\.travis|\.drone|\.pre-commit-config|azure-pipelines|bitbucket-pipelines)\.ya?ml$"
    r"|(^|/)(\.git(modules|attributes|ignore)|\.lfsconfig|CODEOWNERS|Jenkinsfile)$",
    re.IGNORECASE,
)


class Remark(StrEnum):
    """Each is followed by the files that it is about."""

    DIFFERS = "The branch differs from the agent that was measured, because the repository has other changes in"
    OLDER = "The repository held an older agent than the seed, so the commit includes earlier runs' changes in"
    REPLACED = "The agent beat your version as Production and conflicts with it, so the commit replaces your edits in"
    UNCOMMITTED = "The agent was measured with changes that you had not committed, so the commit includes those in"
    IGNORED_ADDED = "Added although git ignores them, because the agent needs them"
    IGNORED = "The branch differs from the agent that was measured, because git ignores"
    GUARDED = "Left out, because they would configure git or CI before any review"
    HELD_BACK = "Left out, because they are the editor's files or notes, and not the task agent's"
    ENDINGS = "Your line endings, last newline and byte order mark are kept, where the agent had others, in"
    OURS = "Added from HyperAgents, because the agent needs them to run"


class Conflict(BadInput):
    pass


@dataclass(frozen=True)
class Merged:
    before: Mapping[str, File]
    changes: Mapping[str, File | None]
    """By their paths in the repository. None deletes a file."""
    remarks: Mapping[Remark, list[str]]


def against_seed(versions: Versions, place: Place) -> Merged:
    """What shipping would change in a repository that holds the seed as the user gave it."""
    seed, agent = versions.seeds[0], versions.agent
    is_held_whole = versions.line.runs or TASK_AGENT in versions.ours
    before = {place.of(p): file for p, file in seed.files.items() if is_held_whole or p not in versions.ours}
    paths = sorted(agent.files.keys() | (seed.files.keys() - agent.whole.keys()))
    changes = {place.of(p): agent.files.get(p) for p in paths if agent.files.get(p) != before.get(place.of(p))}
    remarks = {
        Remark.HELD_BACK: list(map(place.of, versions.held_back(seed))),
        Remark.OURS: [place.of(p) for p in paths if p in versions.ours and place.of(p) not in before],
    }
    return Merged(before, changes, {remark: paths for remark, paths in remarks.items() if paths})


class Merger:
    """Paths are the agent's own, unless they are named `there`."""

    def __init__(self, repository: Repository, commit: str | None, versions: Versions, place: Place) -> None:
        self.repository, self.commit, self.versions, self.place = repository, commit, versions, place
        self.agent, self.listing = versions.agent, repository.listing(commit)
        paths = {path for version in (self.agent, *versions.seeds) for path in version.files}
        entries = {there: self.listing[there] for there in map(place.of, paths) if there in self.listing}
        self.before = repository.files({there: each for there, each in entries.items() if each.mode != SUBMODULE})
        self.theirs = {path: self.before[place.of(path)] for path in paths if place.of(path) in self.before}
        entry_files = {PROMPT, *(path for each in versions.seeds for path in each.entry_files)}
        self.is_new = not entry_files & self.theirs.keys()
        self.base = min(versions.seeds, key=self._distance)
        self.remarks: dict[Remark, list[str]] = defaultdict(list)
        self.conflicts: list[str] = []

    def _distance(self, seed: Version) -> int:
        """In lines. History cannot tell which seed the repository holds, since a branch may have been squashed."""

        def lines(file: File | None) -> Counter[bytes]:
            return Counter(_plain(file.content).splitlines() if file else ())

        differing = (
            p for p in seed.files.keys() | self.theirs.keys() if not _same(seed.files.get(p), self.theirs.get(p))
        )
        pairs = ((lines(seed.files.get(path)), lines(self.theirs.get(path))) for path in differing)
        return sum(1 + (ours - theirs).total() + (theirs - ours).total() for ours, theirs in pairs)

    def merged(self) -> Merged:
        paths = sorted(self.agent.files.keys() | (self.base.files.keys() - self.agent.whole.keys()))
        paths = [path for path in paths if self._is_ours_to_change(path)]
        self._require_filters([self.place.of(path) for path in paths if self._is_changed(path)])
        ignored = self.repository.ignored([self.place.of(path) for path in paths if self._is_plainly_absent(path)])
        changes = {}
        for path in paths:
            result = self._result(path, is_ignored=self.place.of(path) in ignored)
            if result != self.theirs.get(path):
                changes[self.place.of(path)] = result
                if self.base.whole.get(path) != self.versions.seeds[0].whole.get(path):
                    self._say(Remark.OLDER, path)
        if conflicts := sorted({*self.conflicts, *self._clashes(changes)}):
            fix = "ship from a commit before that change and merge the branch, or run again from the agent as it is now"
            raise Conflict(
                f"the agent's changes conflict with the repository's in {in_words(conflicts)}, "
                f"so nothing was changed; {fix}"
            )
        self.remarks[Remark.HELD_BACK] = list(map(self.place.of, self.versions.held_back(self.base)))
        return Merged(self.before, changes, {each: self.remarks[each] for each in Remark if self.remarks[each]})

    def _is_changed(self, path: str) -> bool:
        return self.base.whole.get(path) != self.agent.files.get(path)

    def _say(self, remark: Remark, path: str) -> None:
        if (there := self.place.of(path)) not in self.remarks[remark][-1:]:
            self.remarks[remark].append(there)

    def _is_ours_to_change(self, path: str) -> bool:
        there = PurePosixPath(self.place.of(path))
        for above in map(str, there.parents):
            if above in self.listing and self.listing[above].mode == SUBMODULE:
                if self._is_changed(path):
                    fix = "ship into that repository, with --repo, or protect it with spec.agent.protectedPaths"
                    raise BadInput(f"the agent changed {there}, which is in the submodule {above}; {fix}")
                return False
        if ACTS_UNREVIEWED.search(str(there)) and not ACTS_UNREVIEWED.search(str(self.place)):
            if self._is_changed(path):
                self._say(Remark.GUARDED, path)
            return False
        return True

    def _is_plainly_absent(self, path: str) -> bool:
        """git cannot say whether it ignores a path behind a link."""
        above = PurePosixPath(self.place.of(path)).parents
        return path not in self.theirs and not any((self.repository.top / each).is_symlink() for each in above)

    def _require_filters(self, paths: list[str]) -> None:
        for there, attributes in self.repository.conversions(paths).items():
            name = attributes.get("filter")
            if name and not any(self.repository.setting(f"filter.{name}.{how}") for how in ("clean", "process")):
                fix = "run `git lfs install`" if name == "lfs" else "set it up"
                raise BadInput(f"{there} is stored through git's filter {name!r}, which this clone lacks; {fix}")

    def _result(self, path: str, *, is_ignored: bool) -> File | None:
        base, ours, theirs = self.base.whole.get(path), self.agent.files.get(path), self.theirs.get(path)
        if not theirs:
            return self._where_absent(path, ours, is_ignored=is_ignored) if ours else None
        matters = self._is_changed(path) or path in self.agent.needed
        if base and matters and not _same(base, theirs) and _same(base, self.repository.on_disk(self.place.of(path))):
            self._say(Remark.UNCOMMITTED, path)
            return ours and self._merged_file(path, theirs, ours, theirs)
        if not self._is_changed(path):
            result: File | None = theirs
        elif base and ours:
            result = self._merged_file(path, base, ours, theirs)
        else:
            result = theirs if ours else None
            if not _same(ours or base, theirs):
                self.conflicts.append(self.place.of(path))
        if not _same(result, ours):
            self._say(Remark.DIFFERS, path)
        return result

    def _where_absent(self, path: str, ours: File, *, is_ignored: bool) -> File | None:
        is_needed, is_changed = path in self.agent.needed, self._is_changed(path)
        is_users = path in self.base.whole and path not in self.versions.ours
        if is_ignored and (is_users or not is_needed):
            if is_changed or is_needed:
                self._say(Remark.IGNORED, path)
            return None
        if is_users and not self.is_new:
            if self._was_deleted(path):
                self.conflicts += [self.place.of(path)] if is_changed else []
                self._say(Remark.DIFFERS, path)
                return None
            if not (is_changed or is_needed):
                return None
        if is_users and self.repository.on_disk(self.place.of(path)):
            self._say(Remark.UNCOMMITTED, path)
        if is_ignored:
            self._say(Remark.IGNORED_ADDED, path)
        if path in self.versions.ours:
            self._say(Remark.OURS, path)
        return ours

    def _was_deleted(self, path: str) -> bool:
        """Otherwise it was never committed."""
        there = self.place.of(path)
        if there in self._deleted:
            return True
        # A shallow clone cannot tell. `evolve` gives a prompt examples that no repository ever had.
        return not self.agent.is_text and self.repository.is_shallow and not self.repository.on_disk(there)

    @cached_property
    def _deleted(self) -> set[str]:
        return self.repository.ever_had(self.commit, self.place.folder)

    def _merged_file(self, path: str, base: File, ours: File, theirs: File) -> File:
        versions = [each.content for each in (theirs, base, ours)]
        content: bytes | None
        if any(each.is_link or b"\0" in each.content for each in (theirs, base, ours)):
            if _same(ours, theirs) or _same(ours, base):
                content, ours = theirs.content, replace(ours, is_link=theirs.is_link)
            else:
                content = ours.content if _same(base, theirs) else None
        else:
            content = self._merged_text(path, *versions)
        if content is None and _same(self.versions.beaten.get(path), theirs):
            # No later successor would have those edits either, so every one would conflict.
            self._say(Remark.REPLACED, path)
            return self._merged_file(path, theirs, ours, theirs)
        if content is None:
            self.conflicts.append(self.place.of(path))
            return theirs
        # A checkout may not show modes truly, so only a change of mode counts.
        executable = theirs.executable if base.executable == ours.executable else ours.executable
        return File(content, executable and not ours.is_link, ours.is_link)

    def _merged_text(self, path: str, theirs: bytes, base: bytes, ours: bytes) -> bytes | None:
        """It keeps the repository's line endings and byte order mark, so that one changed line shows as one."""
        is_mixed = 0 < theirs.count(b"\r\n") < theirs.count(b"\n")
        is_script = ours.startswith(b"#!") or path.endswith(".sh")  # an agent may have changed these to make it run
        has_style = any(each != _plain(each) for each in (theirs, base))
        if is_mixed or not has_style or (is_script and theirs == base):
            return self._merged_lines(path, theirs, base, ours)
        if _style(ours) != _style(base):
            self._say(Remark.ENDINGS, path)
        if (content := self._merged_lines(path, *map(_plain, (theirs, base, ours)))) is None:
            return None
        has_mark, has_crlf, _ = _style(theirs)
        return BOM_UTF8 * has_mark + (content.replace(b"\n", b"\r\n") if has_crlf else content)

    def _merged_lines(self, path: str, theirs: bytes, base: bytes, ours: bytes) -> bytes | None:
        if PROMPT_FILE.search(path) and len({each.endswith(b"\n") for each in (theirs, base, ours)}) > 1:
            # A program strips a prompt that it reads, and a model ends the one that it writes.
            if ours.endswith(b"\n") != theirs.endswith(b"\n"):
                self._say(Remark.ENDINGS, path)
            merged = self._merged_lines(path, *(each.removesuffix(b"\n") + b"\n" for each in (theirs, base, ours)))
            return merged if merged is None or theirs.endswith(b"\n") else merged.removesuffix(b"\n")
        if theirs in (base, ours):
            return ours
        return self.repository.merged_text(theirs, base, ours)

    def _clashes(self, changes: Mapping[str, File | None]) -> Iterator[str]:
        """New files where the repository has a folder or a submodule, or under what is no folder there."""
        kept = {there for there in self.listing if changes.get(there, True)}
        new = [there for there, file in changes.items() if file and there not in self.before]
        folders = {str(above) for there in (kept if new else ()) for above in PurePosixPath(there).parents}
        for there in new:
            if there in folders or any(str(each) in kept for each in (there, *PurePosixPath(there).parents)):
                yield there


def _plain(content: bytes) -> bytes:
    return content if b"\0" in content else content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")


def _style(content: bytes) -> tuple[bool, bool, bool]:
    """Whether it has a byte order mark, a CRLF, and an LF without one."""
    return content.startswith(BOM_UTF8), b"\r\n" in content, content.count(b"\n") > content.count(b"\r\n")


def _same(first: File | None, second: File | None) -> bool:
    """But for modes, line endings, a byte order mark and a last newline."""
    if not (first and second):
        return first is second
    return first.is_link == second.is_link and without_style(first.content) == without_style(second.content)
