"""Runs a manifest on this machine."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from hyperagents.agents.prompt import TASK_AGENT
from hyperagents.api.base import LOOK_LABEL, BadInput
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.progress import Reason
from hyperagents.api.source import Source
from hyperagents.archive.objects import RunObjects
from hyperagents.client.blocking import cleaning_up_when_stopped, run_blocking
from hyperagents.client.locate import InArchive
from hyperagents.client.run import Run
from hyperagents.embedded.engine import add_evaluations, run_embedded
from hyperagents.embedded.isolation import SandboxFlags, choose_sandbox, sandbox_settings
from hyperagents.inputs.manifest import Manifest
from hyperagents.runtime.settings import SandboxSettings


def run_manifest(
    manifest: Manifest,
    out: Path,
    flags: SandboxFlags,
    on_notice: Callable[[str], None],
    on_progress: Callable[[Run], None],
) -> Run:
    """Starts or resumes the run in `out`, and returns when it has ended, stalled or been suspended."""
    out = out.resolve()
    sandbox = _sandbox(manifest, flags, out, on_notice)
    manifest = _with_arguments(manifest, flags)
    location, news = InArchive(out), SimpleQueue[RunObjects | str]()

    def pass_on() -> None:
        """Runs callbacks in the caller's thread, so that a slow one delays no model call, and a callback can steer."""
        for each in [news.get() for _ in range(news.qsize())]:
            if isinstance(each, str):
                on_notice(each)
            else:
                on_progress(Run(each, location))

    with cleaning_up_when_stopped():
        run = Run(run_blocking(run_embedded(manifest, out, sandbox, news.put, news.put), pass_on), location)
    complete = run.status.condition("Complete")
    if complete and complete.reason in set(Reason) and Reason(complete.reason).is_bad_input:
        raise BadInput(complete.message)
    return run


def evaluate_in_folder(
    run: Run,
    evaluations: Sequence[Evaluation],
    flags: SandboxFlags,
    secrets_from: Manifest | None,
    on_notice: Callable[[str], None],
) -> Run:
    """Runs the Evaluations until they finish or need a person. The run's sources are not read again."""
    assert isinstance(run.location, InArchive)
    out = Path(run.location.location)
    path, secrets = (secrets_from.path, secrets_from.secrets) if secrets_from else (Path.cwd() / "none", {})
    manifest = Manifest(path, run.objects.run, list(evaluations), {}, secrets, Counter(), Counter())
    sandbox = _sandbox(manifest, flags, out, on_notice)
    with cleaning_up_when_stopped():
        return Run(run_blocking(add_evaluations(manifest, out, sandbox)), run.location)


def _with_arguments(manifest: Manifest, flags: SandboxFlags) -> Manifest:
    """Records the command's arguments in the run's status, so that we can tell the user how to start it again."""
    arguments = [str(manifest.path.absolute())]
    arguments += ["--no-sandbox"] if flags.no_sandbox else []
    arguments += ["--rootfs", str(flags.rootfs.absolute())] if flags.rootfs else []
    return replace(manifest, run=manifest.run.but(status=manifest.run.status.but(local_arguments=arguments)))


def _sandbox(manifest: Manifest, flags: SandboxFlags, out: Path, on_notice: Callable[[str], None]) -> SandboxSettings:
    spec = manifest.run.spec
    brings_code = spec.agent.source or spec.agent.requirements or spec.other_runs() or spec.other_agents()
    if not flags.rootfs and _may_need_no_sandbox(manifest):
        return sandbox_settings(manifest, flags, out)
    sandbox = choose_sandbox(manifest, flags, harmless=spec.is_offline and not brings_code, out=out)
    if sandbox.notice:
        on_notice(sandbox.notice)
    return sandbox.settings


def _may_need_no_sandbox(manifest: Manifest) -> bool:
    """Only the prepare Job can tell. If a Job needs one after all, its worker checks bubblewrap then."""
    spec, prepared = manifest.run.spec, manifest.run.status.prepared
    if prepared:
        return not prepared.needs_sandbox(spec)
    if (
        spec.agent.command
        or spec.has_sandboxed_search
        or not (spec.agent.source or spec.agent.from_run or spec.continues)
    ):
        return False
    sources = filter(None, (spec.agent.source, *(each.source for each in spec.verdict.controls)))
    return not any(_has_task_agent(source, manifest) for source in sources)


def _has_task_agent(source: Source, manifest: Manifest) -> bool:
    """As far as can be seen without fetching it."""
    if source.config_map:
        return TASK_AGENT in manifest.config_maps.get(source.config_map.name, {})
    folder = source.path and manifest.folder / os.path.expanduser(source.path) / (source.sub_path or "")
    return bool(folder and os.path.lexists(folder / TASK_AGENT))


def users_evaluations(run: Run) -> list[Evaluation]:
    """Without those of `hyperagents eval`, which shows its own."""
    applied = (each for each in run.objects.evaluations if each.purpose == "evaluation")
    return [each for each in applied if LOOK_LABEL not in each.metadata.labels]
