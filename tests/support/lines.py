"""The data of a line of runs, prepared by the product's own steps with no Job and no model."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from hyperagents.api.run import EvolutionRun, Prepared
from hyperagents.archive import layout
from hyperagents.archive.earlier_data import copy_earlier_data
from hyperagents.archive.lineage import ancestry_through
from hyperagents.archive.store import Bucket
from hyperagents.domain import Dataset
from hyperagents.inputs.datasets import load_domain
from hyperagents.inputs.earlier_data import earlier_data
from hyperagents.inputs.inherited import ancestry_for, with_looks
from hyperagents.runtime.settings import SourceSettings
from support.manifests import run_document


@dataclass
class Week:
    run: EvolutionRun
    store: Bucket
    dataset: Dataset

    @property
    def domain(self):
        return self.run.status.prepared.domains[0]

    @property
    def inherited_looks(self):
        return self.run.status.prepared.inherited_looks or 0

    @property
    def tasks(self):
        return [task for tasks in self.dataset.splits.values() for task in tasks]


async def prepared_week(parent: Path, lines, after=None, *, type="labels", code=None, **options):
    """A run on these rows or traces, which continues `after` and takes one look. With None it names no data."""
    folder = Path(mkdtemp(dir=parent))
    domain = {"name": "data", "type": type, "options": options}
    if lines is not None:
        (folder / "t.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        domain["data"] = {"path": "t.jsonl"}
    if code:
        (folder / "own.py").write_text(code)
        domain["code"] = {"path": "own.py"}
    document = run_document(domains=[domain], **({"continues": {"archive": "earlier"}} if after else {}))
    models = document["spec"]["models"]
    document["spec"]["models"] = models | ({"judge": models["task"]} if type == "traces" else {})
    run = EvolutionRun.model_validate(document)
    settings, store = SourceSettings(mounts=folder, manifest_folder=folder), Bucket(folder)
    if after:
        await store.put(layout.ANCESTRY, (await ancestry_through(None, after.store, after.run, "")).encode())
        await copy_earlier_data(after.store, after.run, run.spec, store)
    ancestry, earlier = await ancestry_for(run.spec, store), await earlier_data(run.spec, 0, store)
    loaded = load_domain(run.spec, 0, settings, folder, ancestry, earlier=earlier)
    await loaded.save(store, settings)
    prepared = with_looks(
        Prepared(seed_commit="", domains=[loaded.prepared]), ancestry, {"data": loaded.dataset.splits}
    )
    looks = run.status.looks.but(count=1 + (prepared.inherited_looks or 0))
    return Week(run.but(status=run.status.but(prepared=prepared, looks=looks)), store, loaded.dataset)
