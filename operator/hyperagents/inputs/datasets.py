"""A domain's tasks and code: loaded from their sources once, then kept in the archive."""

import base64
import hashlib
import json
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hyperagents.api.base import SPLITS, BadInput, Split
from hyperagents.api.progress import Blocked, shorten
from hyperagents.api.rounds import ENSEMBLE
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import DomainSpec, RunSpec
from hyperagents.archive import layout
from hyperagents.archive.store import Store, required
from hyperagents.archive.tasks import read_attachment
from hyperagents.archive.tree import MOST_FILES_MEASURED, BadTree, File, read_files, write_tree
from hyperagents.domain import Dataset, Domain, Task
from hyperagents.domain.described import described
from hyperagents.domain.registry import check_judges, judges_of, make_domain
from hyperagents.domain.traits import asks_once, is_conversation, takes_one_answer, takes_prompt
from hyperagents.inputs import domain_packages, own_process, task_images
from hyperagents.inputs.conversations import check_conversation
from hyperagents.inputs.earlier_data import Earlier
from hyperagents.inputs.inherited import fresh_first, without_learned
from hyperagents.inputs.judges import judges_to_check
from hyperagents.inputs.privacy.private import Private, Splits
from hyperagents.inputs.privacy.selection import Selection, select
from hyperagents.inputs.task_list import narrowed
from hyperagents.records.ancestry import Ancestry
from hyperagents.records.earlier_data import DataMemory
from hyperagents.records.media import images_in
from hyperagents.runtime.settings import SourceSettings
from hyperagents.sandbox.host.containers import require_tools
from hyperagents.search.policies import policy_of
from hyperagents.search.stages import check_stages
from hyperagents.trials import rated
from hyperagents.verdict.known_rows import KnownRows

MOST_NOTES, MOST_RUBRIC_CHARACTERS = 10, 4000


@dataclass(frozen=True)
class LoadedDomain:
    domain: Domain
    dataset: Dataset
    prepared: PreparedDomain
    code: bytes | None
    read_from: list[Path]

    @property
    def has_images(self) -> bool:
        return bool(self.dataset.attachments) and any(images_in(t.inputs) for t in task_images.all_tasks(self.dataset))

    async def save(self, store: Store, settings: SourceSettings) -> None:
        if self.code and self.prepared.code:
            await store.put(layout.code(self.prepared.code), self.code)
        if self.prepared.rated:
            await store.put(layout.rated(self.prepared.digest, self.prepared.rated), rated.encode(self.dataset.rated))
        memory = DataMemory(stages=list(self.dataset.stages), memory=self.dataset.memory)
        await store.put(layout.memory(self.prepared.digest), memory.encode())
        await save_dataset(store, self.dataset, self.prepared.digest, settings)


async def save_dataset(store: Store, dataset: Dataset, digest: str, settings: SourceSettings) -> None:
    if any(task.containers for task in task_images.all_tasks(dataset)):
        if settings.manifest_folder:  # the embedded engine; a missing tool must not be reported as a missing image
            require_tools()
        await task_images.save_pinned(store, dataset, digest, settings)
    for content in dataset.attachments:
        await store.put(layout.attachment(digest, hashlib.sha256(content).hexdigest()), content)
    await store.put(layout.facts(digest), json.dumps(dataset.facts).encode())
    for split, number, chunk in _chunks(dataset):
        await store.put(layout.tasks(digest, split, number), chunk)


def digest_of(dataset: Dataset) -> str:
    digest = hashlib.sha256(json.dumps(dataset.facts).encode())
    for split, _, chunk in _chunks(dataset):
        digest.update(split.encode() + chunk)
    return digest.hexdigest()


def load_domain(
    run: RunSpec,
    index: int,
    settings: SourceSettings,
    scratch: Path,
    ancestry: Ancestry | None = None,
    packages: Path | None = None,
    earlier: Earlier | None = None,
) -> LoadedDomain:
    """A domain with requirements is loaded in a process of its own, and `domain` then only describes it.

    `packages` is the folder with those requirements. Without it, they come from this machine's cache.
    """
    if not (spec := run.domains[index]).requirements:
        return load_here(run, index, settings, scratch, ancestry, earlier)
    packages = packages or domain_packages.install_cached(spec, f"spec.domains[{index}]", settings, scratch)
    return own_process.call(packages, partial(_load_described, run, index, settings, scratch, ancestry, earlier))


def _load_described(
    run: RunSpec,
    index: int,
    settings: SourceSettings,
    scratch: Path,
    ancestry: Ancestry | None,
    earlier: Earlier | None,
) -> LoadedDomain:
    loaded = load_here(run, index, settings, scratch, ancestry, earlier)
    dataset = as_stored(loaded.dataset)
    loaded.domain.facts = dataset.facts
    return replace(loaded, domain=described(loaded.domain, dataset.splits.get("train", ())), dataset=dataset)


def as_stored(dataset: Dataset) -> Dataset:
    """Without objects of the domain's own classes, such as a string enum, which another process could not import."""
    splits = {
        split: [Task.from_wire(json.loads(json.dumps(task.wire(), allow_nan=False))) for task in tasks]
        for split, tasks in dataset.splits.items()
    }
    facts, memory = json.loads(json.dumps([dataset.facts, dataset.memory]))
    return replace(dataset, splits=splits, facts=facts, memory=memory)


def describe_domain(spec: DomainSpec, code: Path | None, where: str, packages: Path | None) -> Domain:
    """The domain without its data, for its properties alone."""
    if not packages:
        return make_domain(spec, code, where)
    return own_process.call(packages, partial(_make_described, spec, code, where))


def _make_described(spec: DomainSpec, code: Path | None, where: str) -> Domain:
    return described(make_domain(spec, code, where))


def load_here(
    run: RunSpec,
    index: int,
    settings: SourceSettings,
    scratch: Path,
    ancestry: Ancestry | None = None,
    earlier: Earlier | None = None,
) -> LoadedDomain:
    """This process must have the domain's packages."""
    from hyperagents.inputs.sources import fetch  # only prepare needs its many imports

    spec, where = run.domains[index], f"spec.domains[{index}]"
    code_source = fetch(spec.code, f"{where}.code", settings, scratch) if spec.code else None
    code = pack_code(code_source.path, where, settings) if code_source else None
    domain = make_domain(spec, unpack_code(code, scratch), where)
    check_judges(domain, run, where)
    data = fetch(spec.data, f"{where}.data", settings, scratch) if spec.data else None
    try:
        listed = fetch(spec.task_list, f"{where}.taskList", settings, scratch) if spec.task_list else None
    except Blocked as blocked:
        raise Blocked(blocked.problem.reason, f"{blocked}. `hyperagents domain check --write` makes a list") from None
    needed: Split = "test" if spec.test_only else "train"
    domain.known_rows = known = KnownRows(ancestry or Ancestry(), spec.name, asks_once(domain))
    domain.earlier = earlier.dataset if earlier else None
    try:
        if earlier and not data:
            dataset = earlier.unchanged(spec)
        else:
            dataset = domain.load(data.path if data else None, spec.split_seed)
            dataset = earlier.with_its_images(dataset) if earlier else dataset
        dataset = replace(dataset, rated=rated.sample_of(dataset))
        dataset = narrowed(dataset, listed.path, needed) if listed else dataset
        if spec.test_only:
            dataset = replace(dataset, splits={"test": dataset.splits.get("test", ())})
        dataset, learned = without_learned(dataset, known)
        dataset, fresh = fresh_first(dataset, known) if run.continues else (dataset, 0)
        sample = rated.encode(dataset.rated)
        dataset, digest = replace(dataset, rated=rated.decode(sample)), digest_of(dataset)
    except BadInput as error:
        raise BadInput(
            f"{where}.{error}" if str(error).startswith(("options", "data", "taskList")) else f"{where}: {error}"
        ) from None
    except Exception:
        raise BadInput(f"{where}: the domain failed to load its data:\n{traceback.format_exc(limit=-3)}") from None
    check_dataset(dataset, needed, where)
    check_unchecked_tasks(spec, dataset.splits, where)
    containers = task_images.with_hosts(task_images.summary_of(dataset, where), spec, where)
    attachments = {hashlib.sha256(content).hexdigest(): content for content in dataset.attachments}

    async def attachment(own_digest: str) -> bytes:
        return attachments[own_digest]

    domain.has_containers, domain.attachment = containers is not None, attachment
    if ENSEMBLE in policy_of(run).rounds and not spec.test_only and not takes_one_answer(domain):
        raise BadInput(f"{where}: its tasks take more than one answer, so no ensemble can; remove spec.search.ensemble")
    stages = list(spec.stages or dataset.stages)
    check_stages(stages, f"{where}.stages")
    domain.facts = dataset.facts
    if is_conversation(domain):
        check_conversation(domain, list(task_images.all_tasks(dataset)), where)
    prepared = PreparedDomain(
        name=spec.name,
        digest=digest,
        source=data.identity if data else earlier.domain.prepared.source if earlier else None,
        code=hashlib.sha256(code).hexdigest() if code else None,
        sizes={split: len(dataset.splits.get(split, ())) for split in SPLITS},
        weight=spec.weight,
        stages=stages,
        concurrency=spec.concurrency or domain.concurrency,
        task_timeout_seconds=spec.task_timeout_seconds or domain.task_timeout_seconds,
        task_limits=spec.task_limits.but(calls=spec.task_limits.calls or domain.task_calls),
        sandbox_image=domain.sandbox_image,
        worker_image=domain.worker_image,
        notes=[shorten(note, 300) for note in dataset.notes[:MOST_NOTES]],
        cautions=list(domain.cautions) or None,
        rubric=domain.rubric and shorten(domain.rubric, MOST_RUBRIC_CHARACTERS),
        judges=judges_to_check(domain, spec.name, run, has_ratings=bool(dataset.rated)) or None,
        rated=hashlib.sha256(sample).hexdigest() if dataset.rated else None,
        containers=containers,
        takes_one_answer=takes_one_answer(domain),
        asks_once=asks_once(domain),
        is_conversation=is_conversation(domain) or None,
        takes_prompt=takes_prompt(domain) if is_conversation(domain) else None,
        learned_test_tasks=learned or None,
        fresh_test_tasks=fresh or None,
    )
    prepared = policy_of(run).staged(prepared)
    return LoadedDomain(domain, dataset, prepared, code, [source.path for source in (data, code_source) if source])


async def open_domain(store: Store, spec: DomainSpec, prepared: PreparedDomain, scratch: Path) -> Domain:
    """This process must have the domain's packages."""
    code = await required(store, layout.code(prepared.code), _whole_json) if prepared.code else None
    domain = make_domain(spec, unpack_code(code, scratch), f"domain {spec.name}")
    domain.facts = await required(store, layout.facts(prepared.digest), json.loads)
    domain.has_containers = prepared.containers is not None
    domain.attachment = partial(read_attachment, store, prepared.digest)
    return domain


def _whole_json(data: bytes) -> bytes:
    json.loads(data)
    return data


def _chunks(dataset: Dataset) -> Iterator[tuple[Split, int, bytes]]:
    for split in SPLITS:
        tasks = dataset.splits.get(split, ())
        for number, start in enumerate(range(0, len(tasks), layout.TASKS_PER_CHUNK)):
            lines = (json.dumps(task.wire(), allow_nan=False) for task in tasks[start : start + layout.TASKS_PER_CHUNK])
            yield split, number, "\n".join(lines).encode()


def check_dataset(dataset: Dataset, needed: Split, where: str) -> None:
    if unknown := dataset.splits.keys() - SPLITS:
        raise BadInput(f"{where}: the domain made a split {min(unknown)!r}; splits are {', '.join(SPLITS)}")
    if not dataset.splits.get(needed):
        others = " and ".join(split for split in SPLITS if dataset.splits.get(split))
        has = f", and it has only {others} tasks" if others else ""
        fix = f"add {needed} tasks, or name another split's file or rows as {needed}" if others else "give it a task"
        raise BadInput(f"{where}.data: the {needed} split is empty{has}; {fix}")
    ids = Counter(task.id for tasks in dataset.splits.values() for task in tasks)
    if odd := [name for name, count in ids.items() if count > 1 or not isinstance(name, str)]:
        raise BadInput(f"{where}.data: the task id {odd[0]!r:.100} is repeated or is not text; give each task its own")
    for task in (task for tasks in dataset.splits.values() for task in tasks):
        if not isinstance(task.group, str | None):
            raise BadInput(f"{where}.data: the group {task.group!r:.100} is not text; make it a str")


def check_unchecked_tasks(spec: DomainSpec, splits: Splits, where: str) -> None:
    if unknown := set(spec.unchecked_tasks or ()) - {task.id for tasks in splits.values() for task in tasks}:
        raise BadInput(f"{where}.uncheckedTasks: the domain has no task {min(unknown)!r:.100}; fix or remove it")


def select_code(path: Path, settings: SourceSettings) -> Selection:
    return select(path.resolve(), Private.of(settings), kind="code", most_files=MOST_FILES_MEASURED)


def private_of(settings: SourceSettings, domains: Sequence[LoadedDomain]) -> Private:
    data = [path for each in domains for path in each.read_from]
    return Private.of(settings, data, [each.dataset.splits for each in domains])


def roles_that_see(run: RunSpec, domains: Sequence[LoadedDomain]) -> list[str]:
    """The models that are sent images."""
    pictured = [each for each in domains if each.has_images]
    roles = (role for each in pictured for role in (run.domain(each.prepared.name).model, *judges_of(each.domain)))
    checked = (check.role for each in pictured for check in each.prepared.judges or ())
    return list(dict.fromkeys([*roles, *checked]))


def pack_code(path: Path, where: str, settings: SourceSettings) -> bytes:
    try:
        tree = (
            read_files(path.resolve(), select_code(path, settings).taken)
            if path.is_dir()
            else {f"{path.stem}.py": File(path.read_bytes())}
        )
    except BadTree as error:
        raise BadInput(f"{where}.code: {error}") from None
    return json.dumps({name: base64.b64encode(file.content).decode() for name, file in sorted(tree.items())}).encode()


def unpack_code(code: bytes | None, scratch: Path) -> Path | None:
    if code is None:
        return None
    folder = scratch / f"code-{hashlib.sha256(code).hexdigest()[:12]}"
    write_tree({name: File(base64.b64decode(content)) for name, content in json.loads(code).items()}, folder)
    return folder
