"""Reads a run's sources again after it has begun.

A changed grader is taken up, and so is a changed seed until it is scored. Any other change gets a notice.
"""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.controls import PRODUCTION
from hyperagents.api.progress import Blocked, shorten
from hyperagents.api.run import Prepared, PreparedDomain, PreparedMount
from hyperagents.api.source import Source
from hyperagents.api.spec import RunSpec
from hyperagents.archive import layout
from hyperagents.archive.history import load_tree
from hyperagents.archive.store import Store, required
from hyperagents.archive.tree import is_left_out
from hyperagents.domain.registry import check_judges
from hyperagents.inputs import (
    datasets,
    domain_packages,
    inherited,
    mounts,
    other_agents,
    packages,
    production,
    seed,
    task_images,
)
from hyperagents.inputs.earlier_data import earlier_data
from hyperagents.inputs.judges import judges_to_check
from hyperagents.inputs.privacy.private import Private, archived_tasks
from hyperagents.inputs.seed import Seed
from hyperagents.inputs.sources import Fetched, fetch
from hyperagents.records.orders import PrepareOrder
from hyperagents.runtime.settings import SourceSettings


@dataclass
class Review:
    spec: RunSpec
    before: Prepared
    work: PrepareOrder
    settings: SourceSettings
    store: Store
    scratch: Path
    notices: list[str] = field(default_factory=list)
    new_code: list[bytes] = field(default_factory=list)
    _read_from: list[Path] = field(default_factory=list)
    _has_all_data: bool = True
    _known_private: Private | None = None

    async def domains(self) -> list[PreparedDomain]:
        return [await self._domain(index) for index in range(len(self.spec.domains))]

    async def mounts(self) -> list[PreparedMount]:
        """Call it after `domains`, which finds the files that must stay out of them."""
        return [await self._mount(where) for where in self.spec.agent.mounts_by_field()]

    async def with_other_agents(self, prepared: Prepared) -> Prepared:
        """Call it after `domains`, which finds the files that must stay out of them."""
        if not self.spec.other_agents():
            return prepared.but(controls=None, additions=None)
        prepared = await other_agents.with_other_agents(
            prepared.but(notices=[]), self.spec, await self._private(), self.settings, self.store, self._folder()
        )
        self.notices += prepared.notices
        return prepared

    async def _private(self) -> Private:
        if not self._known_private:
            self._known_private = Private.of(
                self.settings, self._read_from, await archived_tasks(self.store, self.before)
            )
        return self._known_private

    async def _mount(self, where: str) -> PreparedMount:
        asked, is_scored = self.spec.agent.mounts_by_field()[where], self.work.seed_is_scored
        same = (asked.name, asked.source.hashed())
        known = next((each for each in self.before.mounts or () if (each.name, each.request) == same), None)
        if known and not (asked.source.is_local and self._has_all_data):
            return known
        store = None if known and is_scored else self.store
        try:
            found, said = await mounts.save(
                self.spec, where, await self._private(), self.settings, store, self._folder()
            )
        except (BadInput, Blocked) as error:
            if not known or (isinstance(error, BadInput) and not is_scored):
                raise
            self._keep_archived(str(error))
            return known
        if known and is_scored:
            if found.digest != known.digest:
                self._keep_archived(f"{where} has changed since the seed was scored")
            return known
        self.notices += said
        return found

    async def new_seed(self, held: Sequence[PreparedMount]) -> Seed | None:
        """Call it after `domains`, which finds the files that must stay out of the agent."""
        agent, is_scored = self.spec.agent, self.work.seed_is_scored
        is_local = agent.source and agent.source.is_local
        if not self._has_all_data or (is_scored and (self.spec.continues or not is_local)):
            return None
        try:
            found = await seed.load(
                self.spec,
                self.work,
                await self._private(),
                self.settings,
                self.store,
                self._folder(),
                self.before.domains,
            )
        except (BadInput, Blocked) as error:
            if isinstance(error, BadInput) and not is_scored:
                raise
            self._keep_archived(str(error))
            return None
        archived = await load_tree(self.store, [self.before.seed_commit])
        if is_scored and found.selection:  # an earlier release took files that are now left out
            archived = {path: file for path, file in archived.items() if not found.selection.lacks(path)}
        # What the product adds to an agent may differ between releases.
        ours = {*self.before.added, *found.added}
        is_same = {p: f for p, f in found.tree.items() if p not in ours} == {
            p: f for p, f in archived.items() if p not in ours
        }
        if is_scored:
            if not is_same:
                self._keep_archived(f"{seed.FIELD} has changed since the seed was scored")
            return None
        self.notices += found.all_notices()
        is_same &= seed.settings_digest(agent, held) == self.before.agent_settings
        if is_same and packages.request_digest(agent) == (
            self.before.packages and (self.before.packages.request or "")
        ):
            return None
        self.notices.append("the seed has changed, and the new one is used")
        return found

    async def with_production(self, prepared: Prepared) -> Prepared:
        """Once the seed is scored, the baseline stays. Merging this run's own result must not change its verdict."""
        before, now, source = self.before.inheritance, prepared.inheritance, self.spec.agent.source
        assert before
        assert now
        prepared = prepared.but(inheritance=now.but(has_baseline=None, source=None))
        if not source:
            return prepared
        if self._has_all_data and not self.work.seed_is_scored:
            found = await self._production(prepared)
            self.notices += found.notices
            return await production.with_production(prepared, found, self.spec, self.store, self._folder())
        if self._has_all_data and source.is_local:
            try:
                if (await self._production(prepared)).digest != before.source:
                    self._keep_archived(f"{seed.FIELD} has changed since the seed was scored")
            except (BadInput, Blocked) as error:
                self._keep_archived(str(error))
        prepared = prepared.but(inheritance=now.but(has_baseline=None, source=before.source))
        if not before.has_baseline:
            self.notices += [] if before.source else [production.GONE]
            return prepared
        self.notices.append(production.baseline_notice())
        return production.with_baseline(prepared, next(e for e in self.before.controls or () if e.name == PRODUCTION))

    async def _production(self, prepared: Prepared) -> production.Production:
        tree = await load_tree(self.store, [prepared.seed_commit])
        agent = Seed(tree, added=prepared.added, editor_paths=prepared.editor_paths or ())
        return production.read(self.spec, agent, await self._private(), self.settings, self._folder())

    async def _domain(self, index: int) -> PreparedDomain:
        spec, where = self.spec.domains[index], f"spec.domains[{index}]"
        known = self.before.domain(spec.name)
        if spec.unchecked_tasks:
            (splits,) = await archived_tasks(self.store, self.before.but(domains=[known]))
            datasets.check_unchecked_tasks(spec, splits, where)
        now = known.but(
            grader=self.work.graders.get(spec.name, []),
            grader_named=spec.grader,
            grader_settings=self.work.settings_of_grader(spec.name),
            containers=task_images.with_hosts(known.containers, spec, where),
        )
        source = self._fetched(spec.code, f"{where}.code")
        if not spec.code:
            now = now.but(code=None)
        elif source and not await self._is_archived(
            code := datasets.pack_code(source.path, where, self.settings), known, source.path
        ):
            now = now.but(code=hashlib.sha256(code).hexdigest())
            installed = await domain_packages.unpacked(self.store, known, self.scratch)
            domain = datasets.describe_domain(spec, datasets.unpack_code(code, self._folder()), where, installed)
            check_judges(domain, self.spec, where)
            domain.has_containers = known.containers is not None
            judges = judges_to_check(domain, spec.name, self.spec, has_ratings=bool(known.rated))
            now = now.but(cautions=list(domain.cautions) or None, judges=judges or None)
            self.new_code.append(code)
        if not self.work.seed_is_scored or (spec.data and spec.data.is_local):
            data = self._fetched(spec.data, f"{where}.data")
            self._has_all_data &= data is not None or spec.data is None
            may_differ = now.code != known.code or (spec.task_list and spec.task_list.is_local)
            if (data and data.identity != known.source) or (may_differ and (data or not spec.data)):
                await self._compare_tasks(index, known)
        return now.but(grading=known.grading + 1) if (now.code, now.grader) != (known.code, known.grader) else now

    async def _is_archived(self, code: bytes, known: PreparedDomain, folder: Path) -> bool:
        if not known.code:
            return False
        archived = await required(self.store, layout.code(known.code), json.loads)
        # Earlier releases also packed files that are now left out, such as the manifest, the output folder and keys.
        found = datasets.select_code(folder, self.settings)
        kept = {
            name: content
            for name, content in archived.items()
            if not (folder.is_dir() and found.lacks(name)) and not any(map(is_left_out, name.split("/")))
        }
        return bool(kept == json.loads(code))

    async def _compare_tasks(self, index: int, known: PreparedDomain) -> None:
        ancestry = await inherited.ancestry_for(self.spec, self.store)
        installed = await domain_packages.unpacked(self.store, known, self.scratch)
        earlier = await earlier_data(self.spec, index, self.store)
        try:
            loaded = datasets.load_domain(self.spec, index, self.settings, self._folder(), ancestry, installed, earlier)
            if loaded.prepared.digest == known.digest:
                return
        except (BadInput, Blocked):
            pass  # what can no longer be loaded has changed too
        self._keep_archived(f"spec.domains[{index}].data, or how it is loaded, has changed since the run began")

    def _fetched(self, source: Source | None, where: str) -> Fetched | None:
        if not source:
            return None
        try:
            found = fetch(source, where, self.settings, self._folder())
        except Blocked as blocked:
            self._keep_archived(str(blocked))
            return None
        self._read_from.append(found.path)
        return found

    def _keep_archived(self, why: str) -> None:
        self.notices.append(
            f"{shorten(why, 400)}. The run goes on with the copy in its archive; a new run would read it anew"
        )

    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))
