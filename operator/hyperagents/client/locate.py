"""Finds the run that RUN names: an output folder, a bucket URL, or a run in the current cluster."""

import contextlib
import difflib
import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hyperagents.api.base import DNS_NAME, GROUP, BadInput, Json
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Generation
from hyperagents.api.run import EvolutionRun
from hyperagents.archive import layout
from hyperagents.archive.objects import RunObjects, load_objects
from hyperagents.archive.store import Bucket
from hyperagents.client.cluster.kubectl import Kubectl, KubectlFailed


@dataclass(frozen=True)
class InArchive:
    location: str | Path

    async def objects(self) -> RunObjects:
        return await load_objects(Bucket(self.location))

    @contextlib.contextmanager
    def archive(self, run: EvolutionRun) -> Iterator[Bucket]:
        yield Bucket(self.location)

    def has_engine(self) -> bool | None:
        """Checks the lock, since the stored status still says Running after the engine was killed."""
        if not isinstance(self.location, Path):
            return None
        try:
            with (self.location / layout.LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False


@dataclass(frozen=True)
class InCluster:
    name: str
    namespace: str | None

    def run(self) -> EvolutionRun:
        try:
            return EvolutionRun.model_validate(Kubectl(self.namespace).get(f"evolutionruns.{GROUP}", self.name))
        except KubectlFailed as error:
            if not self.namespace and Path(self.name).is_dir():
                fix = "give a run's output folder, or its name in the cluster"
                raise BadInput(f"the folder {self.name} holds no run, nor does the cluster ({error}); {fix}") from None
            if not self.namespace and (similar := _similar_folder(Path(self.name))):
                raise BadInput(
                    f"there is no folder {self.name}; {similar} Nor does the cluster give it ({error})"
                ) from None
            if not self.namespace and not shutil.which("kubectl"):
                fix = "check its name, or for a run in a cluster install kubectl"
                raise BadInput(f"there is no folder {self.name}; {fix}") from None
            fix = "check its name and -n"
            raise BadInput(
                f"there is no folder {self.name}, and the cluster does not give such a run ({error}); {fix}"
            ) from None

    async def objects(self) -> RunObjects:
        kubectl, run = Kubectl(self.namespace), self.run()

        def belonging(plural: str) -> list[Json]:
            ours = [item for item in kubectl.get(f"{plural}.{GROUP}")["items"] if item["spec"]["run"] == run.name]
            return [
                i for i in ours if all(o["uid"] == run.metadata.uid for o in i["metadata"].get("ownerReferences", []))
            ]

        generations = sorted(map(Generation.model_validate, belonging("generations")), key=lambda g: g.spec.index)
        evaluations = [Evaluation.model_validate(item) for item in belonging("evaluations")]
        return RunObjects(run, generations, evaluations).up_to_date()

    @contextlib.contextmanager
    def archive(self, run: EvolutionRun) -> Iterator[Bucket]:
        if not run.status.archive:
            raise BadInput(f"{run.name} has no archive yet: {run.status.message}")
        with Kubectl(self.namespace).store() as open_bucket:
            yield open_bucket(run.status.archive)

    def has_engine(self) -> None:
        return None


RunLocation = InArchive | InCluster


def locate(run: str | Path, namespace: str | None) -> RunLocation:
    if isinstance(run, str) and "://" in run:
        return InArchive(run)
    is_name = isinstance(run, str) and re.fullmatch(DNS_NAME, run)
    if Path(run).is_dir() and not (is_name and namespace):
        archive = _archive_in(Path(run))
        # `init` names a run after the agent's folder, which must not hide that run in the cluster.
        if is_name and not any(os.path.exists(archive / key) for key in (layout.FORMAT, layout.RUN)):
            return InCluster(str(run), namespace)
        return InArchive(archive.resolve())
    if Path(run).exists() and not (is_name and namespace):
        raise BadInput(f"{run} is a file; give a run's output folder, or for a run in a cluster its name and -n")
    if not is_name:
        fix = _similar_folder(Path(run)) or "give a run's output folder, its name in the cluster, or a bucket URL"
        raise BadInput(f"there is no folder {run}; {fix}")
    return InCluster(str(run), namespace)


def _archive_in(folder: Path) -> Path:
    """`hyperagents demo` keeps its run in `run`, beside the manifest and the report."""
    is_demo = not os.path.exists(folder / layout.FORMAT) and os.path.exists(folder / "run" / layout.FORMAT)
    return folder / "run" if is_demo else folder


def _similar_folder(mistyped: Path) -> str | None:
    """Suggests a folder beside it that holds a run."""
    runs = []
    with contextlib.suppress(OSError):
        runs = [each.name for each in mistyped.parent.iterdir() if os.path.exists(_archive_in(each) / layout.FORMAT)]
    close = difflib.get_close_matches(mistyped.name, runs, n=1)
    return f"did you mean {mistyped.parent / close[0]}?" if close else None
