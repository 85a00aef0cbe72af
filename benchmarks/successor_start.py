"""How long a successor takes to start, by the size of the archive that it continues."""

import asyncio
import shutil
import tempfile
import time
from pathlib import Path

from hyperagents.api.run import Best
from hyperagents.archive import layout
from hyperagents.archive.history import BRANCH, History
from hyperagents.archive.legacy import store_legacy
from hyperagents.archive.objects import RunObjects, load_objects
from hyperagents.archive.store import Bucket
from support.command import Workplace
from support.manifests import documents

PROMPT = "Say whether the number is even or odd.\n"
SEARCH = {"metaAgent": {"method": "Reflection"}}


def manifest(**spec: object) -> list[object]:
    return list(documents(agent={"prompt.md": PROMPT}, generations=0, search=SEARCH, **spec))


async def grow(out: Path, agents: int) -> None:
    """Gives a real run's seed one long lineage of real commits, with the best agent at its end."""
    bucket = Bucket(out)
    objects = await load_objects(bucket)
    (seed,), made = objects.generations, list(objects.generations)
    with tempfile.TemporaryDirectory() as folder, History(Path(folder)) as history:
        await history.load(bucket, [parent := str(seed.status.commit)])
        with tempfile.TemporaryFile() as stream:
            for index in range(1, agents):
                text = PROMPT + "".join(f"Rule {rule}.\n" for rule in range(max(0, index - 100), index))
                start = f"from {parent}\n" if index == 1 else ""
                stream.write(f"commit {BRANCH}\ncommitter a <a@a.invalid> 0 +0000\ndata 0\n{start}".encode())
                stream.write(f"M 100644 inline prompt.md\ndata {len(text)}\n{text}\n".encode())
            stream.seek(0)
            history.git.fast_import("--quiet", "--force", istream=stream)
        for index, commit in enumerate(history.git.rev_list("--reverse", BRANCH).split()[1:], 1):
            await history.save(bucket, commit, parent)
            status = seed.status.but(
                commit=commit, tree=commit, ranked_by=index / agents, summary=f"Adds rule {index}."
            )
            made.append(seed.but(spec=seed.spec.but(index=index, parent=index - 1), status=status))
            scoring = objects.evaluations[0]
            for record in (made[-1], scoring.but(metadata=scoring.metadata.but(name=f"scoring-{index}"))):
                await bucket.put(layout.record(record), record.encode())
            parent = commit
    ended = objects.run.status.but(children=agents - 1, finished=agents - 1, best=Best(generation=agents - 1, score=0))
    await bucket.put(layout.RUN, (run := objects.run.but(status=ended)).encode())
    await store_legacy(RunObjects(run, made, []), bucket)


def seconds_to_first_trial(workplace: Workplace, earlier: str) -> float:
    workplace.write(manifest(continues={"archive": earlier}))
    out, began = Path(tempfile.mkdtemp(dir=workplace.folder)), time.time()
    workplace.command("run", "run.yaml", "--out", out)
    assert asyncio.run(load_objects(Bucket(out))).agent(0).spec.inherited.index == int(earlier) - 1  # type: ignore[union-attr]
    return min(trial.stat().st_mtime for trial in out.glob("trials/**/*.jsonl")) - began


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        workplace, sizes = Workplace(Path(folder)), ("200", "2000")
        workplace.run(manifest())
        for size in sizes:
            asyncio.run(grow(shutil.copytree(workplace.out, workplace.folder / size), int(size)))
        for how in ("with its summary", "without one"):
            few, many = (min(seconds_to_first_trial(workplace, size) for _ in range(3)) for size in sizes)
            print(
                f"A successor's first trial, from 2,000 agents {how}: {many:.2f} s, against {few:.2f} s from 200: "
                f"{many / few:.1f} times"
            )
            for size in sizes:
                (workplace.folder / size / layout.LEGACY).unlink(missing_ok=True)
