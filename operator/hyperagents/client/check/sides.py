"""The two agents of a check. Each is its files, with the settings and models that its own manifest gave it."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hyperagents.agents.editor_files import without_editor
from hyperagents.agents.prompt import EXAMPLE_IMAGES, EXAMPLES, PROMPT
from hyperagents.agents.variables import check_variables
from hyperagents.api.agent import AgentSpec
from hyperagents.api.base import BadInput
from hyperagents.api.source import Source
from hyperagents.api.spec import EMBEDDING, Model, RunSpec
from hyperagents.archive.store import Bucket
from hyperagents.archive.tree import Tree, file_at
from hyperagents.client.blocking import run_blocking
from hyperagents.client.check.data import Data
from hyperagents.inputs import seed
from hyperagents.inputs.git_revision import FLAG, GitRevision, add_file
from hyperagents.inputs.manifest import Manifest, load_manifest
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.privacy.selection import marks_in_left_out, named, select
from hyperagents.records.orders import PrepareOrder

IN_TRIALS = (
    "command",
    "env",
    "models",
    "mounts",
    "services",
    "requirements",
    "package_index",
    "wheels",
    "python_version",
)
"""The fields of `spec.agent` that reach a trial."""
IN_ANSWERS = ("name", "api_base", "protocols", "parameters", "max_output_tokens")
"""The fields of a model that can change its answers."""


@dataclass(frozen=True)
class Side:
    files: Tree
    """What a trial gets."""
    is_text: bool
    agent: AgentSpec
    models: dict[str, Model]
    answering: dict[str, str]
    """By domain, the key of the model that answers."""
    notes: list[str]


def folder_of(manifest: Manifest) -> Path:
    source = manifest.run.spec.agent.source
    if not source or not source.path:
        fix = "put its files in this repository, as `run.save(FOLDER)` does, and set spec.agent.source: {path: FOLDER}"
        raise BadInput(f"spec.agent.source: `check` needs an agent in a folder on this machine; {fix}")
    if not (folder := _place(source, manifest)).is_dir():
        raise BadInput(f"spec.agent.source: there is no folder {folder}; a path is relative to the manifest")
    return folder


def manifest_at(revision: GitRevision, manifest: Manifest) -> Manifest | None:
    if not revision.has(manifest.path):
        return None
    copy = revision.checkout(manifest.path)
    try:
        return replace(load_manifest(copy), path=manifest.path)
    except BadInput as error:
        raise BadInput(str(error).replace(str(copy), manifest.path.name)) from None


def baseline_folder(revision: GitRevision, manifest: Manifest, earlier: Manifest | None) -> Path:
    """The agent may have been moved since."""
    source = earlier and earlier.run.spec.agent.source
    folders = [*([_place(source, manifest)] if source and source.path else []), folder_of(manifest)]
    if not (folder := next(filter(revision.has, folders), None)):
        what = f"the commit {revision.commit[:12]} has no folder {folders[-1].relative_to(revision.top)}"
        raise BadInput(f"{FLAG}: {what}; commit the agent first, or name a revision that has it")
    return folder


def on_disk(data: Data, scratch: Path) -> Side:
    spec = data.spec
    found = _load(spec, data, data.private, scratch)
    answering = {name: spec.domain(name).model for name in data.scored}
    return Side(
        _for_trials(found), found.is_text, spec.agent, dict(spec.models), answering, _left_out(found, "the agent")
    )


def at_revision(
    revision: GitRevision, folder: Path, manifest: Manifest, earlier: Manifest | None, data: Data, scratch: Path
) -> Side:
    now, then = data.spec, (earlier or manifest).run.spec
    of_domains = [s for spec in (now, then) for field, s in spec.sources().items() if field.startswith("spec.domains")]
    hidden = [manifest.path, *(_place(source, manifest) for source in of_domains if source.path)]
    mounted = [_place(mount.source, manifest) for mount in then.agent.mounts or () if mount.source.path]

    def as_it_was(source: Source) -> Source:
        place = _place(source, manifest)
        if not (source.path and revision.has(place) and revision.differs(place)):
            return source
        return Source(path=str(_checkout(revision, place, place, hidden)[0]))

    copy, ignored = _checkout(revision, folder, folder_of(manifest), hidden + mounted)
    agent = then.agent.but(
        source=Source(path=str(copy)),
        from_run=None,
        wheels=then.agent.wheels and as_it_was(then.agent.wheels),
        mounts=then.agent.mounts and [mount.but(source=as_it_was(mount.source)) for mount in then.agent.mounts],
    )
    # A key that is now kept in .env or in a Secret may have been in the agent's files then.
    private = data.private
    marks = [*private.key_marks, *marks_in_left_out(select(folder_of(manifest), Private()))]
    private = replace(private, key_marks=[*marks, *(earlier.key_marks() if earlier else ())])
    search = then.search.but(ensemble=None)
    found = _load(now.but(agent=agent, search=search), data, private, scratch)
    files, (models, answering) = _for_trials(found), _models(then, data)
    notes = _left_out(found, "the baseline")
    if shared := {Path(name).parts[0] for name in ignored if name in files}:
        notes.append(f"both agents got the files on disk that git ignores, in {named(shared)}")
    if not earlier:
        notes.append(f"the baseline has no {manifest.path.name}, so both agents got today's models and settings")
    elif changed := _held_fixed(then, data):
        notes.append(f"{', '.join(changed)} changed too, and both agents got today's, so that change was not measured")
    return Side(files, found.is_text, agent, models, answering, notes)


def differences(before: Side, after: Side) -> list[str]:
    """All that could make the two agents score differently."""
    names = before.files.keys() | after.files.keys()
    found = sorted(name for name in names if before.files.get(name) != after.files.get(name))
    fields = (name for name in IN_TRIALS if getattr(before.agent, name) != getattr(after.agent, name))
    found += [f"spec.agent.{AgentSpec.model_fields[name].alias}" for name in fields]
    pairs = [(before.answering[domain], role) for domain, role in after.answering.items()]
    if not after.is_text:
        pairs += [(role, role) for role in (*(after.agent.models or ()), EMBEDDING)]
    changed = (new for old, new in pairs if not _answer_alike(before.models.get(old), after.models.get(new)))
    return found + [f"spec.models.{role}" for role in dict.fromkeys(changed)]


def _place(source: Source, manifest: Manifest) -> Path:
    return (manifest.folder / os.path.expanduser(source.path or "") / (source.sub_path or "")).resolve()


def _checkout(revision: GitRevision, place: Path, today: Path, hidden: Sequence[Path]) -> tuple[Path, set[str]]:
    """A copy without the hidden paths. It gets the files that git ignores in `today`, whose names are returned too."""
    copy = revision.checkout(place)
    if copy.is_symlink():
        raise BadInput(f"{place.relative_to(revision.top)} was a link then; name a revision in which it is not")
    ignored = {str(each.relative_to(today)) for each in revision.ignored(today)} if copy.is_dir() else set()
    if ignored:
        ignored &= select(today, Private(data=hidden)).taken.keys()
    for name in ignored:
        add_file(today / name, copy / name, copy)
    for path in (copy / each.relative_to(place) for each in hidden if place in each.parents):
        if os.path.lexists(path) and path.parent.resolve().is_relative_to(copy.resolve()):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    return copy, ignored


def _load(spec: RunSpec, data: Data, private: Private, scratch: Path) -> seed.Seed:
    """As a run would load its seed, and so with the same privacy filter."""
    check_variables(spec.agent)
    spec = spec.but(continues=None)  # or the seed would be the earlier run's best agent
    folder, domains = Path(tempfile.mkdtemp(dir=scratch)), [each.prepared for each in data.domains]
    return run_blocking(seed.load(spec, PrepareOrder(), private, data.settings, Bucket(folder), folder, domains))


def _left_out(found: seed.Seed, what: str) -> list[str]:
    return list(found.selection.notices(what)) if found.selection else []


def _for_trials(found: seed.Seed) -> Tree:
    files = without_editor(found.tree, found.editor_paths)
    if not found.is_text:
        return files
    sent = (name for name in files if name.partition("/")[0] in (PROMPT, EXAMPLES, EXAMPLE_IMAGES))
    return {name: file for name in sent if (file := file_at(files, name))}


def _models(then: RunSpec, data: Data) -> tuple[dict[str, Model], dict[str, str]]:
    """Today's models, with the earlier ones wherever the agent calls them. Judges and users stay as they are today."""
    now, earlier_roles = data.spec, {domain.name: domain.model for domain in then.domains}
    models = {role: model for role, model in now.models.items() if role != EMBEDDING or role in then.models}
    answering = {}

    def earlier(role: str) -> Model:
        old, new = then.models[role], now.models.get(role)
        if new and (new.name, new.api_base) == (old.name, old.api_base):  # today's key, price and concurrency
            return new.but(**{field: getattr(old, field) for field in IN_ANSWERS})
        return old

    for role in {*(then.agent.models or ()), *({EMBEDDING} & then.models.keys())} - data.grading_roles:
        models[role] = earlier(role)
    for name in data.scored:
        answering[name] = role = earlier_roles.get(name, now.domain(name).model)
        if role in then.models and not _answer_alike(models.get(role), earlier(role)):
            answering[name] = f"{role}-at-baseline" if role in data.grading_roles else role
            models[answering[name]] = earlier(role)
    return models, answering


def _answer_alike(one: Model | None, other: Model | None) -> bool:
    return all(getattr(one, field, None) == getattr(other, field, None) for field in IN_ANSWERS)


def _held_fixed(then: RunSpec, data: Data) -> list[str]:
    """The fields that have changed, and that belong to the test and not to the agent."""
    now = data.spec
    old, new = ([domain.but(model="") for domain in spec.domains] for spec in (then, now))
    changed = [*["spec.domains"] * (old != new), *["spec.sandbox"] * (then.sandbox != now.sandbox)]
    roles = (role for role in sorted(data.grading_roles) if not _answer_alike(then.models.get(role), now.models[role]))
    return changed + [f"the judge's or user's model spec.models.{role}" for role in roles]
