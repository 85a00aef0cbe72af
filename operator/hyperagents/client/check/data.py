"""Today's data, which is read once and is the same for both agents."""

from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import BadInput
from hyperagents.api.run import Prepared
from hyperagents.api.spec import RunSpec
from hyperagents.archive.history import History
from hyperagents.archive.store import Bucket, Store
from hyperagents.archive.succession import copy_from_other_runs
from hyperagents.client.blocking import run_blocking
from hyperagents.domain.registry import judges_of
from hyperagents.inputs import domain_packages, inherited, packages
from hyperagents.inputs.datasets import LoadedDomain, load_domain, private_of
from hyperagents.inputs.earlier_data import earlier_data
from hyperagents.inputs.manifest import Manifest
from hyperagents.inputs.privacy.private import Private
from hyperagents.runtime.settings import SourceSettings


@dataclass(frozen=True)
class Data:
    spec: RunSpec
    settings: SourceSettings
    domains: list[LoadedDomain]
    packages: dict[str, Path]
    """By domain, the folder with its requirements."""
    cautions: list[str]

    @property
    def private(self) -> Private:
        return private_of(self.settings, self.domains)

    @property
    def scored(self) -> list[str]:
        return [each.prepared.name for each in self.domains if each.prepared.sizes["validation"]]

    @property
    def grading_roles(self) -> set[str]:
        """The models that play the judges and the users."""
        users = {self.spec.user_role for each in self.domains if each.domain.has_user}
        return users | {role for each in self.domains for role in judges_of(each.domain)}

    async def archived(self, store: Store, scratch: Path) -> Prepared:
        """With an empty seed, which the prepare Job replaces."""
        domains = []
        for each in self.domains:
            await each.save(store, self.settings)
            folder = self.packages.get(each.prepared.name)
            domains.append(each.prepared.but(packages=await packages.save(store, folder) if folder else None))
        with History(scratch / "history") as history:
            await history.save(store, commit := history.commit({}, None, "No agent"), None)
        return Prepared(seed_commit=commit, domains=domains)


def read_data(manifest: Manifest, scratch: Path) -> Data:
    """If the run that the manifest continues is at hand, the rows get the splits that its successor would give them."""
    spec, settings, store = manifest.run.spec, manifest.mount_sources(scratch / "mounts"), Bucket(scratch)
    cautions = []
    if spec.continues and spec.continues.archive and (manifest.folder / spec.continues.archive).is_dir():
        run_blocking(copy_from_other_runs(manifest.run, manifest.archive_of, store))
    elif spec.continues:
        spec = spec.but(continues=None)
        fix = "give its folder with --continues"
        cautions.append(
            f"spec.continues is no folder here, so the data was split afresh, and not as in that run; {fix}"
        )
    ancestry = run_blocking(inherited.ancestry_for(spec, store))
    domains, installed = [], {}
    for index, asked in enumerate(spec.domains):
        if asked.requirements:
            installed[asked.name] = domain_packages.install_cached(asked, f"spec.domains[{index}]", settings, scratch)
        earlier = run_blocking(earlier_data(spec, index, store))
        domains.append(load_domain(spec, index, settings, scratch, ancestry, installed.get(asked.name), earlier))
    data = Data(spec, settings, domains, installed, cautions)
    if not data.scored:
        fix = "add rows, or mark some as validation in the data or in the domain's options"
        raise BadInput(f"spec.domains: the data has no validation split, and `check` scores no other; {fix}")
    unscored = (each.name for each in spec.domains if each.name not in data.scored)
    cautions += [f"{name} has no validation split, so it was not checked" for name in unscored]
    return data
