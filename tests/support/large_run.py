"""A made-up run of any size. No search made it: its scores are a seeded random walk, and its texts random words."""

import json
import random
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hyperagents.api.evaluation import EvaluationSpec, EvaluationStatus, SplitScore
from hyperagents.api.generation import GenerationSpec, GenerationStatus
from hyperagents.api.progress import JobProgress
from hyperagents.api.rounds import Series
from hyperagents.api.run import Best, EvolutionRun, Prepared, PreparedDomain, RunStatus
from hyperagents.api.spec import Stage
from hyperagents.api.spend import Spend
from hyperagents.archive import layout, trials
from hyperagents.archive.history import BRANCH, History
from hyperagents.archive.objects import RunObjects
from hyperagents.reconcile import names
from hyperagents.records.ledger import Balance
from hyperagents.records.orders import JobResult, ShardResult
from hyperagents.records.trial import Trace, Trial, TrialRecord
from support.manifests import run_document
from support.world import IN_FORCE

START = datetime(2030, 1, 1, tzinfo=UTC)
TASKS, SPLITS = 50, ("train", "validation")
EDIT, SCORING = Spend(usd=0.25, tokens=50_000), Spend(usd=0.5, tokens=200_000)
CHILD_TIME = timedelta(minutes=10)


class LargeRun:
    """It is its own store. `parent_of` gives a child's parent; by default high scores are favoured."""

    def __init__(self, children, parent_of=None, **spec):
        self._random = random.Random(0)
        words = ["".join(self._random.choices("etaoinshrdlu", k=self._random.randint(2, 9))) for _ in range(3000)]
        self._text = "\n".join("+" + " ".join(self._random.choices(words, k=12)) for _ in range(5000)).encode()
        model = {"name": "openai/made-up"}
        spec = {"generations": children, "budget": {"usd": 1000}, "models": {"meta": model, "task": model}} | spec
        self._run = EvolutionRun.model_validate(run_document("made-up", **spec))
        self._run = self._run.but(metadata=self._run.metadata.but(uid="run"))
        self.files, self._agents, self._evaluations, self._skills, self._scores = {}, [], [], {}, {}
        self._add(None)
        for index in range(1, children + 1):
            self._add(parent_of(index) if parent_of else self._draw(), may_fail=not parent_of)
        self._scratch = tempfile.TemporaryDirectory()
        self._history = History(Path(self._scratch.name))
        self._commit_all()
        self.objects = RunObjects(self._run.but(status=self._status()), self._agents, self._evaluations)

    def _draw(self):
        return max(self._random.choices(list(self._skills), k=3), key=self._skills.get)

    def _add(self, parent, may_fail=False):
        index, draw = len(self._agents), self._random
        agent = names.new_generation(self._run, GenerationSpec(run="made-up", index=index, parent=parent))
        edit = JobProgress(finished_job=f"edit-{index}", spend=EDIT) if index else JobProgress()
        begun = START + index * CHILD_TIME
        status = GenerationStatus(phase="Done", edit=edit, spend=edit.spend, finished_at=begun + CHILD_TIME)
        if may_fail and draw.random() < 0.12:
            status = status.but(outcome="Broken", message="the child does not import")
        else:
            skill = self._skills[index] = min(0.95, self._skills.get(parent, 0.2) + draw.gauss(0.005, 0.035))
            scores = {split: [float(draw.gauss(n / TASKS, 0.1) < skill) for n in range(TASKS)] for split in SPLITS}
            self._scores[index], used = scores, Spend(usd=0.1 + skill / 4 + index % 7 / 50, tokens=100_000)
            totals = {split: SplitScore(score=sum(scores[split]) / TASKS, scored=TASKS, usage=used) for split in SPLITS}
            shard = ShardResult(scores=scores, invalid=dict.fromkeys(SPLITS, 0))
            self.files[layout.result(f"score-{index}")] = JobResult(shard=shard).encode()
            done = EvaluationStatus(phase="Succeeded", splits=totals, shards=[{"finishedJob": f"score-{index}"}])
            spec = EvaluationSpec(run="made-up", generation=index, domain="parity", splits=list(SPLITS))
            evaluation = names.new_evaluation(self._run, "stage1", spec)
            self._evaluations.append(evaluation.but(status=done))
            status = status.but(outcome="Scored", spend=edit.spend + SCORING)
            status = status.but(score=totals["validation"].score, domains={"parity": totals})
            status = status.but(changed_meta_agent=bool(index) and draw.random() < 0.08)
        self._agents.append(agent.but(status=status, metadata=agent.metadata.but(creation_timestamp=begun)))

    def _commit_all(self):
        """Each agent has a real commit, with a file that holds its index. One git process makes them all."""
        marks = Path(self._scratch.name, "marks")
        with tempfile.TemporaryFile() as stream:
            for index in self._scores:
                parent, text = self._agents[index].spec.parent, f"{index}\n"
                stream.write(
                    f"commit {BRANCH}\nmark :{index + 1}\ncommitter a <a@a.invalid> 0 +0000\ndata 0\n".encode()
                )
                stream.write(b"" if parent is None else f"from :{parent + 1}\n".encode())
                stream.write(f"M 100644 inline index.txt\ndata {len(text)}\n{text}\n".encode())
            stream.seek(0)
            self._history.git.fast_import("--quiet", "--force", f"--export-marks={marks}", istream=stream)
        self._indexes = {line.split()[1]: int(line.split()[0][1:]) - 1 for line in marks.read_text().splitlines()}
        for commit, index in self._indexes.items():
            self._agents[index] = self._agents[index].but(status=self._agents[index].status.but(commit=commit))

    def _status(self):
        best = max(self._agents, key=lambda agent: agent.status.score or 0)
        spent, children = sum((agent.status.spend for agent in self._agents), Spend()), len(self._agents) - 1
        edits = Spend(usd=EDIT.usd * children, tokens=EDIT.tokens * children)
        self.files[layout.LEDGER] = Balance(by_role={"meta": edits, "task": spent - edits}).encode()
        for split in SPLITS:
            tasks = (json.dumps({"id": f"{split}-{n}", "inputs": {"text": f"number {n}"}}) for n in range(TASKS))
            self.files[layout.tasks("d", split, 0)] = "\n".join(tasks).encode()
        sizes = dict.fromkeys(SPLITS, TASKS) | {"test": 0}
        domain = PreparedDomain(name="parity", digest="d", sizes=sizes, stages=[Stage()], **IN_FORCE)
        return RunStatus(
            phase="Running",
            message=f"{children} children finished",
            finished=children,
            best=Best(generation=best.spec.index, score=best.status.score),
            spend=spent,
            started_at=START,
            prepared=Prepared(seed_commit="c0", domains=[domain]),
        )

    async def keys(self, prefix):
        return [f"{prefix}/{n}.0.jsonl" for n in range(TASKS)] if prefix.startswith("trials/") else []

    async def get(self, key, most_bytes=None):
        return self._content(key)

    def write(self, folder):
        """As an output folder."""
        records = {layout.record(each): each.encode() for each in (self.objects.run, *self._agents, *self._evaluations)}
        records[layout.FORMAT] = json.dumps({"version": layout.FORMAT_VERSION}).encode()
        keys = [*records, *self.files, *(layout.edit_transcript(f"edit-{each.spec.index}") for each in self._agents)]
        for commit in self._indexes:
            series = (Series(commit, "search", "parity", split) for split in SPLITS)
            keys += [layout.bundle(commit), layout.patch(commit)]
            keys += [layout.trial(each, position, 0) for each in series for position in range(TASKS)]
        for parent in {(folder / key).parent for key in keys}:
            parent.mkdir(parents=True, exist_ok=True)
        for key in keys:
            (folder / key).write_bytes(records.get(key) or self._content(key))

    def _content(self, key):
        if key.startswith("trials/"):
            _, commit, _, _, split, name = key.split("/")
            position = int(name.partition(".")[0])
            score = self._scores[self._indexes[commit]][split][position]
            answers = {"prediction": "even" if score else "odd", "expected": "even"}
            trial = Trial(task=f"{split}-{position}", purpose="search", grading=0, score=score, valid=True, **answers)
            return trials.encode(TrialRecord(trial, Trace(printed=self._text[position * 100 :][:2000].decode())))
        if key.endswith(".bundle"):
            commit, git = Path(key).stem, self._history.git
            git.update_ref(BRANCH, commit)
            basis = [f"^{commit}~"] if self._indexes[commit] else []
            return git.bundle("create", "-", BRANCH, *basis, stdout_as_string=False, strip_newline_in_stdout=False)
        if key.endswith((".diff", ".md")):
            start = random.Random(key).randrange(len(self._text) // 2)
            return self._text[start : start + (4000 if key.endswith(".diff") else 100_000)]
        return self.files.get(key)
