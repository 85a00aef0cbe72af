"""Whatever the search and the steering, every figure that a user is shown agrees with `trials()`.

The real driver makes each run. It is then put into a folder, steered there, and read as a user would read it.
"""

import asyncio
import csv
import io
import json
import random
import re
from collections import defaultdict
from statistics import fmean

import pytest
from rich.console import Console

import hyperagents
from hyperagents.api.base import BadInput
from hyperagents.api.run import PreparedAgent
from hyperagents.archive import layout, research
from hyperagents.archive.history import History
from hyperagents.archive.tree import text_files
from hyperagents.cli.terminal.status import overview
from hyperagents.client import mlflow_export
from hyperagents.client.compare import compare_runs
from hyperagents.client.cost import load_cost
from hyperagents.client.events import Events
from hyperagents.client.export import export_folder, export_git, export_patch
from hyperagents.cluster import metrics
from hyperagents.records.orders import EditResult, JobResult
from hyperagents.viewer.data.documents import Documents
from hyperagents.viewer.state import run_state, runs_state
from support.command import git
from support.world import World

SIZES = {"train": 16, "validation": 16, "test": 12}
GATED = {"stages": [{"tasks": 10, "scoreAbove": 0.35}, {}]}
CHAIN = {"parentSelection": {"type": "Chain"}, "screening": {"tasks": 3}}
SEARCHES = {
    "paper": {},
    "selector": {"parentSelection": {"type": "Agent"}},
    "pareto": {"parentSelection": {"type": "Pareto"}, "screening": {"tasks": 2}},
    "clade": {"parentSelection": {"type": "Clade", "expansion": 0.5}},
    "racing": {"racing": {"confidence": 0.6}},
    "ensemble": {"ensemble": {}},
    "chain": CHAIN,
    "cheap chain": CHAIN | {"taskCost": {"perThousandTokens": 1}},
}
MOST_AGENTS = 10


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A real commit for each agent, and the archive's files that hold them."""
    store, commits = World(), []
    with History(tmp_path_factory.mktemp("history")) as made:
        for index in range(MOST_AGENTS):
            commits.append(made.commit(text_files({"prompt.md": f"prompt {index}"}), None, ""))
            asyncio.run(made.save(store, commits[-1], None))
    return commits, store.files


class DrawnWorld(World):
    """Its agents have real files, and may answer a task one way in screening and another way later."""

    def __init__(self, history, seed=0, **spec):
        super().__init__(SIZES, **spec)
        self.commits, self.round = history[0], None
        self.files |= history[1]
        self.quality = lambda index: random.Random(f"{seed} {index}").uniform(0.1, 0.5) + index / 20
        self.solves = lambda *at: random.Random(f"{seed} {self.round} {at}").random() < self.quality(at[0])
        self.tokens = lambda index: 300 - 25 * index
        for split, size in SIZES.items():
            tasks = (json.dumps({"id": str(n), "inputs": {"text": f"{split} {n}"}}) for n in range(size))
            self.files[layout.tasks("d", split, 0)] = "\n".join(tasks).encode()

    def good_result(self, order):
        self.round = getattr(order.work, "round", None)
        result = super().good_result(order)
        if result.edit:
            return JobResult(edit=EditResult(commit=self.commits[order.work.index]))
        if result.prepared:
            names = [each.name for each in order.spec.steering.add]
            added = [PreparedAgent(name=name, request="r", commit=name, tree=name) for name in names]
            return JobResult(prepared=result.prepared.but(seed_commit=self.commits[0], additions=added))
        return result

    def loaded_from(self, folder):
        for key, content in self.files.items():
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            (folder / key).write_bytes(content)
        return hyperagents.load(folder)


def page_of(run):
    return run_state(run, run.read(load_cost), run.has_engine())


def printed(run):
    console = Console(file=io.StringIO(), width=300)
    console.print(overview(run))
    return console.file.getvalue()


def means(trials, key):
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial["score"])
    return {name: fmean(scores) for name, scores in groups.items()}


def own_scores(run, trials):
    """Checks `agents()`, and returns its scores."""
    staged = [t for t in trials if (t["split"], t["purpose"]) == ("validation", "search")]
    for row in run.agents().to_pylist():
        by_answerer = defaultdict(list)
        for trial in (each for each in staged if each["agent"] == row["agent"]):
            by_answerer[trial["answerer"]].append(trial["score"])
        if row["score"] is None:
            assert row["score_basis"] is None
            assert len(by_answerer["task_agent"]) in (0, 5), "only a link of a chain has trials and no score"
            continue
        scores = by_answerer["ensemble" if "ensemble" in row["score_basis"] else "task_agent"]
        assert sum(scores) == max(map(sum, by_answerer.values()))
        assert row["score"] == pytest.approx(fmean(scores), abs=1e-6)
        basis = "measured on 16 tasks" if len(scores) == 16 else f"estimated from {len(scores)} of 16 tasks"
        assert row["score_basis"].startswith(basis)
    return {row["agent"]: row["score"] for row in run.agents().to_pylist()}


def check_grid(run, trials):
    async def read(objects, store, path):
        return await Documents(objects).read(store, path, with_test=False)

    for split in ("train", "validation"):
        columns = run.read(read, f"scores/parity/{split}")["columns"]
        shown = {(c["key"], str(n)): score for c in columns for n, score in enumerate(c["scores"]) if score is not None}
        of_split = [trial for trial in trials if trial["split"] == split]
        key = {"task_agent": "{agent}", "ensemble": "{agent}-ensemble"}
        assert shown == pytest.approx(means(of_split, lambda t, key=key: (key[t["answerer"]].format(**t), t["task"])))


def check_page(run, scores, counted, best):
    page = page_of(run)
    assert page["best"] == best
    assert {index: facts["score"] for index, facts in page["agents"].items()} == scores
    in_table = re.findall(r'data-title="Validation score">([^<]+)', page["parts"]["agents"])
    assert in_table == ["\N{EN DASH}" if score is None else f"{score:.3f}" for score in scores.values()]
    rows = {name: plot["spec"]["datasets"] for name, plot in page["plots"].items()}
    for name in ("by-child", "front", "tree"):
        marks = rows[name]["agents"] + rows[name].get("ancestors", [])
        assert {mark["agent"]: mark["score"] for mark in marks if mark["score"] is not None} == counted
    assert [mark["agent"] for mark in rows["tree"]["best"]] == [best]
    assert rows["by-child"]["best"][-1]["score"] == scores[best]
    assert {point["score"] for point in rows["by-child"]["best"]} <= set(counted.values())
    mean = [point for point in rows["by-child"]["lines"] if point["kind"] == "Mean"][-1]
    assert mean["score"] == pytest.approx(fmean(counted.values()), abs=1e-4)


def check_exports(run, trials, scores, counted, best, folder):
    run.read(export_git, folder / "git")
    assert git(folder / "git", "show", "best:prompt.md") == run.prompt == f"prompt {best}"
    run.read(export_folder, folder / "records")
    for index, score in scores.items():
        facts = json.loads((folder / "records" / research.folder_of(index) / "metadata.json").read_text())
        assert (facts["score"], facts["is_best"]) == (score, index == best)
    exported = []
    for file in (folder / "records").glob("gen_*/parity_eval*/**/predictions.csv"):
        agent, split = file.relative_to(folder / "records").parts[:2]
        exported += [
            (agent, split, row["question_id"], float(row["score"]))
            for row in csv.DictReader(io.StringIO(file.read_text()))
        ]
    own = (t for t in trials if t["answerer"] == "task_agent" and t["purpose"] != "evaluation")
    places = ((research.eval_folder(t["agent"], "parity", t["split"]).split("/"), t) for t in own)
    assert sorted(exported) == sorted((*place, t["task"], t["score"]) for place, t in places)
    logged = list(mlflow_export._figures(run.objects))
    assert {step: value for name, value, step in logged if name == "score"} == counted
    assert [value for name, value, _ in logged if name == "highest_score"][-1] == scores[best]


@pytest.mark.parametrize(("seed", "search"), list(enumerate(SEARCHES)))
def test_every_figure_agrees_with_the_trials(history, tmp_path, seed, search):
    draw = random.Random(seed)
    domain = GATED if seed % 2 == 0 else {}
    world = DrawnWorld(history, seed, generations=4, parallelism=2, search=SEARCHES[search], domain=domain).play()
    acts = {
        "hints": ["Look again."],
        "quarantine": [draw.randrange(1, 5)],
        "add": [{"name": "mine", "parent": 0, "source": {"configMap": {"name": "edited"}}}],
        "looks": 1,
    }
    world.edit(generations=7, steering=dict(draw.sample(sorted(acts.items()), draw.randrange(1, 5))))
    again = {"run": "trial", "generation": 0, "domain": "parity", "splits": ["validation"], "repeats": 2}
    world.play().apply({"metadata": {"name": "again"}, "spec": again})
    run = world.play().loaded_from(tmp_path / "out")
    assert (run.status.phase, run.best, run.verdict) == ("Succeeded", world.status.best, world.status.verdict)
    assert ("run_best_score", [], run.best.score) in metrics._samples(world.run, None)
    if run.best.generation and draw.random() < 0.6:
        run.quarantine("best")

    trials = run.trials().to_pylist()
    scores, best = own_scores(run, trials), run.best.generation
    assert {index: agent.status.score for index, agent in world.generations.items()} == scores  # as kubectl has them
    barred = set(run.spec.steering.quarantine)
    for row in run.agents().to_pylist():
        barred |= {row["agent"]} if row["parent"] in barred else set()
    counted = {index: score for index, score in scores.items() if score is not None and index not in barred}
    assert run.best.score == counted[best]
    assert bool(run.verdict.outdated) == (run.verdict.generation != best)
    check_grid(run, trials)
    check_page(run, scores, counted, best)
    check_exports(run, trials, scores, counted, best, tmp_path)
    assert {event.agent: event.score for event in Events().new_in(run) if event.kind == "agent"} == scores
    lines = re.findall(r"^ +(\d+)  (?:seed|from \d+) +\w+ *(\d\.\d{3})? *(best)?", printed(run), re.MULTILINE)
    assert lines == [(str(n), "" if s is None else f"{s:.3f}", "best" * (n == best)) for n, s in scores.items()]

    world.edit(steering=run.spec.steering.wire())  # an engine chooses the same best agent as its readers did
    assert world.status.best == run.best


def improving(history, **spec):
    world = DrawnWorld(history, **spec)
    world.solves = lambda index, split, position: position < (3 * index if split == "train" else 1 + 4 * index)
    return world


def test_events_tell_when_an_estimate_is_measured_and_when_an_agent_is_the_best_again(history, tmp_path):
    search = {"parentSelection": {"type": "Climb"}, "screening": {"failures": 0}}
    world, events, told = DrawnWorld(history, generations=1, search=search), Events(), []
    world.sizes, world.solves = SIZES | {"validation": 20}, lambda index, split, position: index or position % 2
    for _ in range(12):
        if world.play(rounds=1).status.best:
            told += [event.message for event in events.new_in(world.loaded_from(tmp_path)) if event.agent is not None]
    assert [said.partition(";")[0] for said in told if said.startswith("Agent 1")] == [
        "Agent 1, from 0: 1.000 (estimated from 10 of 20 tasks)",
        "Agent 1, from 0: 1.000",
    ]
    world.edit(steering={"quarantine": [1]})
    told += [event.message for event in events.new_in(world.loaded_from(tmp_path))]
    assert [said for said in told if said.startswith("The best")] == [f"The best is agent {n}" for n in (0, 1, 0)]


def test_a_quarantined_best_is_at_once_not_the_best_and_its_verdict_is_outdated_until_it_is_released(history, tmp_path):
    run = improving(history, generations=2, search={"parentSelection": {"type": "Latest"}}).play().loaded_from(tmp_path)
    before = run.status
    assert (run.best.generation, run.verdict.convincing) == (2, True)
    run.quarantine(2)
    run.hint("This stores the run again.")
    why = "the verdict is on agent 2, which is quarantined, and the best is now agent 1"
    assert (run.best.generation, run.prompt, run.verdict.convincing, run.verdict.outdated) == (
        1,
        "prompt 1",
        False,
        why,
    )
    page = page_of(run)
    for said in (str(run), printed(run), page["parts"]["verdict"]):
        assert why[1:] in said
        assert f"hyperagents run MANIFEST --out {tmp_path}" in said
        assert "convincing" not in said.lower()
    assert (page["title"], page["verdict"]["inWords"]) == ("trial: Outdated", "Improved, outdated")
    assert "Improved" not in runs_state({"a": run})["parts"]["runs"] + run.read(export_patch).decode()
    assert not any(name.startswith("test.") for name, _, _ in mlflow_export._figures(run.objects))
    labelled = run.objects.run.but(metadata=run.objects.run.metadata.but(labels={"group": "a"}))
    with pytest.raises(BadInput, match="is outdated"):
        compare_runs([labelled], "group", None)
    run.release(2)
    assert (run.best, run.verdict, run.status.message) == (before.best, before.verdict, before.message)


def test_the_doubt_goes_wherever_the_result_goes(history, tmp_path):
    world = improving(history, generations=2, search={"parentSelection": {"type": "Latest"}}, steering={"looks": 1})
    world.play().keep(world.run.but(status=world.status.but(verdict=doubted(world.status.verdict))))
    world.files[layout.RUN] = world.run.encode()
    run = world.loaded_from(tmp_path)
    page = page_of(run)
    assert page["title"] == "trial: Improved, not convincing"
    for html in (page["parts"]["verdict"], page["parts"]["splits"], runs_state({"a": run})["parts"]["runs"]):
        assert '"tag Improved doubted">Improved, not convincing' in html
        assert '"tag Improved"' not in html
    assert b"Not convincing: it may be luck" in run.read(export_patch)
    world.edit(generations=3)
    going_on = world.loaded_from(tmp_path)
    page = page_of(going_on)
    assert "was Improved, and not convincing." in page["parts"]["verdict"]
    assert page["agents"][3]["standing"] == "Interrupted"
    assert "Editing" not in json.dumps([page["parts"], page["plots"], page["agents"]]) + printed(going_on)


def doubted(verdict):
    return verdict.but(convincing=False, objections=["it may be luck"])


def test_links_that_an_earlier_release_stored_lose_their_borrowed_scores_and_keep_their_ranks(history, tmp_path):
    world = improving(history, generations=3, parallelism=1, search=CHAIN).play()
    scores = [agent.status.score for agent in world.generations.values()]
    assert scores == [1 / 16, None, None, 13 / 16]
    for agent in list(world.generations.values()):
        message = agent.status.message.replace("tried too few other tasks for a score", "its parent's score for now")
        old = agent.status.but(score=agent.status.rank, ranked_by=None, score_basis=None, message=message)
        world.files[layout.record(agent)] = world.keep(agent.but(status=old)).encode()
    run = world.loaded_from(tmp_path)
    assert run.agents()["score"].to_pylist() == scores
    assert "parent's score" not in printed(run)
    world.reconcile()
    assert [agent.status.score for agent in world.generations.values()] == scores
    assert [agent.status.rank for agent in world.generations.values()] == [1 / 16, 1 / 16, 1 / 16, 13 / 16]
