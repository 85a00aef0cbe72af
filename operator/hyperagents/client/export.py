"""A run's agents, taken out: as a git repository, as the research system's folder, or as one patch."""

import contextlib
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hyperagents.agents.prompt import EDITOR_PROMPT
from hyperagents.api.base import SPLITS, BadInput, Json
from hyperagents.api.generation import Generation
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import research
from hyperagents.archive.history import History, load_tree
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_tasks
from hyperagents.archive.tree import File, Tree, text_files, write_tree
from hyperagents.client.ship.summary import cautions_of, objections_of
from hyperagents.records.orders import AgentSummary
from hyperagents.search.policies import policy_of


def _commits(objects: RunObjects) -> dict[int, str]:
    commits = {each.spec.index: each.status.commit for each in objects.generations if each.status.commit}
    if not commits:
        raise BadInput(f"{objects.run.name} has no agent yet: {objects.run.status.message}")
    return commits


@contextlib.contextmanager
def _new_folder(folder: Path, flag: str) -> Iterator[Path]:
    """Builds the export in a temporary folder first, so that a failure leaves no half-made folder behind."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BadInput(f"{flag}: {folder} exists and is not an empty folder; name a new one")
    with tempfile.TemporaryDirectory() as scratch:
        (aside := Path(scratch, "export")).mkdir()
        yield aside
        try:
            shutil.copytree(aside, folder, symlinks=True, dirs_exist_ok=True)
        except OSError as error:
            raise BadInput(f"{flag}: {folder} cannot be written ({error}); name another folder") from None


async def export_git(objects: RunObjects, store: Store, folder: Path) -> int:
    """Makes a tag `gen-<index>` for each agent, and checks out a branch `best`. Returns the number of agents."""
    commits = _commits(objects)
    with _new_folder(folder, "--git") as aside, History(aside, bare=False) as history:
        await history.load(store, list(commits.values()))
        for index, commit in commits.items():
            history.git.tag(f"gen-{index}", commit)
        history.git.checkout("-b", "best", commits[objects.best])
    return len(commits)


async def agent_files(objects: RunObjects, store: Store, index: int) -> Tree:
    return await load_tree(store, objects.lineage(index))


async def export_agent(objects: RunObjects, store: Store, index: int, folder: Path) -> None:
    with _new_folder(folder, "folder") as aside:
        write_tree(await agent_files(objects, store, index), aside)


async def export_patch(objects: RunObjects, store: Store) -> bytes:
    """The diff from the user's own agent to the best agent, with paths from the root of the user's repository."""
    _commits(objects)
    run, lineage = objects.run, objects.lineage(objects.best)
    prepared, folder = run.status.prepared, PurePosixPath(_place_in_repository(run) or "")
    assert prepared
    with tempfile.TemporaryDirectory() as scratch, History(Path(scratch)) as history:
        await history.load(store, lineage)
        seed, best = history.tree(lineage[0]), history.tree(lineage[-1])
        given = {path: file for path, file in seed.items() if path not in prepared.added}
        if EDITOR_PROMPT in prepared.added and best.get(EDITOR_PROMPT) == seed[EDITOR_PROMPT]:
            del best[EDITOR_PROMPT]  # any later run adds it again
        against = prepared.agent_source or "the built-in seed"
        if prepared.production:
            given, against = await load_tree(store, [prepared.production.commit]), "spec.agent.source"
        elif prepared.inheritance:
            against = prepared.inheritance.seed.in_words
        trees = ({str(folder / path): file for path, file in tree.items()} for tree in (given, best))
        patch = history.diff(*(history.commit(tree, None, "") for tree in trees))
    if not patch:
        return b""
    head = f"Agent {objects.best} of the run {run.name}, against {against}\n\n"
    if run.status.phase == "Succeeded":
        head += f"{run.status.message}\n\n"
        if (verdict := run.status.verdict) and not verdict.outdated:
            # Keep each on one line, so that an agent's text cannot be mistaken for part of the patch.
            doubts = [*verdict.about_judges, *(f"Not convincing: {each}" for each in objections_of(verdict))]
            doubts += [f"Caution: {each}" for each in await cautions_of(objects, store, verdict)]
            head += "".join(f"{' '.join(each.split())}\n\n" for each in doubts)
    return head.encode() + patch


def how_to_apply(run: EvolutionRun, patch: Path) -> str:
    file = shlex.quote(str(patch.absolute()))
    if _place_in_repository(run) is not None:
        return f"At the top of your repository: git apply {file}"
    # Below a repository's top, a plain `git apply` would skip every file and still succeed.
    return f'In the agent\'s folder: git apply --directory="$(git rev-parse --show-prefix 2>/dev/null)" {file}'


def _place_in_repository(run: EvolutionRun) -> str | None:
    if (source := run.spec.agent.source) and source.git:
        return source.sub_path or ""
    return run.status.prepared.agent_folder if run.status.prepared else None


def as_text_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    is_number = re.fullmatch(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?", text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number else text


async def export_folder(objects: RunObjects, store: Store, folder: Path) -> int:
    """Every finished agent with all its records, held-out ones included. Returns the number of agents."""
    seed, prepared = _commits(objects)[0], objects.run.status.prepared
    assert prepared
    finished = [each for each in objects.generations if each.status.outcome]
    detail = research.Detail(transcripts=None, file_bytes=None, cell=as_text_cell, with_screening=True)
    with _new_folder(folder, "--folder") as aside:
        with History(aside / research.folder_of(0) / "hyperagents", bare=False) as history:
            await history.load(store, [seed])
            history.git.checkout("-B", "main", seed)
        indexes = [each.spec.index for each in finished]
        (aside / "archive.jsonl").write_text(
            "".join(research.archive_line(indexes[: n + 1]) for n in range(len(indexes)))
        )
        for each in finished:
            files = await research.edit_record(store, AgentSummary.of(each), each.status.edit.finished_job, detail)
            if each.spec.editor_from is not None and each.status.commit:
                files[research.patch_of(each.spec.index)] = File(await _diff_from_parent(objects, store, each))
            facts = research.as_json(_metadata(objects, each, folder.resolve()))
            write_tree(files | text_files({f"{research.folder_of(each.spec.index)}/metadata.json": facts}), aside)
        for domain in prepared.domains:
            for split in SPLITS:
                tasks = await read_tasks(store, domain, split, range(domain.sizes[split]))
                for agent in (AgentSummary.of(each) for each in finished if each.status.commit):
                    write_tree(await research.split_record(store, agent, domain.name, split, tasks, detail), aside)
    return len(finished)


async def _diff_from_parent(objects: RunObjects, store: Store, agent: Generation) -> bytes:
    """Its edit's patch lacks the change of editor, and the research system rebuilds an agent from patches alone."""
    lineage = objects.lineage(agent.spec.index)
    with tempfile.TemporaryDirectory() as scratch, History(Path(scratch)) as history:
        await history.load(store, lineage)
        return history.diff(*lineage[-2:])


def _metadata(objects: RunObjects, agent: Generation, root: Path) -> Json:
    def patches(line: list[Generation]) -> list[str]:
        edited = (each.spec.index for each in line if each.spec.index and each.status.commit)
        return [str(root / research.patch_of(index)) for index in edited]

    search, policy = objects.run.spec.search, policy_of(objects.run.spec)
    maker, line = search.meta_agent, objects.ancestry(agent.spec.index)
    baselines = {
        "dgm_custom" if maker.diagnosis else "dgm": maker.diagnoses,
        "no_selfimprove": maker.is_frozen,
        "no_archive": not policy.keeps_archive,
    }
    status, is_quarantined = agent.status, agent.spec.index in objects.quarantined
    return research.metadata(AgentSummary.of(agent)) | {
        "score": status.score,
        "score_basis": status.score_basis,
        "is_best": agent.spec.index == objects.best,
        "run_full_eval": status.score is not None and not status.is_estimated,
        "valid_parent": status.rank is not None and not is_quarantined,
        "gen_output_dir": str(root / research.folder_of(agent.spec.index)),
        "run_baseline": "+".join(name for name, applies in baselines.items() if applies) or None,
        "prev_patch_files": patches(line[:-1]),
        "curr_patch_files": patches(line[-1:]),
        "parent_agent_success": bool(agent.status.commit) or agent.status.outcome == "NoChange",
        "optimize_option": research.optimize_option(policy.rounds),
        "agent_archive_path": None,
        "can_select_next_parent": agent.spec.index not in objects.run.status.selection.failed,
    }
