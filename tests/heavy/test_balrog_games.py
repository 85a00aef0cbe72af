"""The real games. `make test-balrog` installs all but Baba Is AI, whose tests run where it is installed too."""

import asyncio
import itertools
import json
import os
import random
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from hyperagents.api.progress import Blocked
from hyperagents_domains.balrog.domain import Balrog, BalrogOptions
from hyperagents_domains.balrog.launcher import SimulatorError
from support.balrog import TABLE, evolving_run, short_domain, solve_boxoban
from support.manifests import run_document

NEEDS_BABA = pytest.mark.skipif(not find_spec("baba"), reason="install a checkout of nacloos/baba-is-ai")
GAMES = ["babyai", pytest.param("babaisai", marks=NEEDS_BABA), "minihack", "nle"]
PUSH_EAST_TWICE = "#######\n#@$ . #\n#######"
PUSH_NORTH = "###\n#.#\n#$#\n#@#\n###"


class Agent:
    """Stands where the handle does, and keeps what it is shown."""

    def __init__(self, replies):
        self.replies, self.inputs = iter(replies), []

    async def ask(self, inputs):
        self.inputs.append(inputs)
        return next(self.replies)

    @property
    def texts(self):
        return [each["observation"]["text"]["long_term_context"] for each in self.inputs]


class RandomAgent(Agent):
    def __init__(self):
        super().__init__(self.choices())

    def choices(self):
        listed = self.inputs[0]["instruction"].partition("Actions:\n")[2].partition("\n\n")[0]
        generator, actions = random.Random(0), [line.partition(":")[0] for line in listed.splitlines()]
        while True:
            yield generator.choice(actions)


def write_data(folder, game, puzzle=PUSH_EAST_TWICE):
    if game == "nle":
        (folder / "achievements.json").write_text(json.dumps(TABLE))
    elif game == "minihack":
        # Rows of wall below make it three different puzzles, one for each split.
        wall = "\n" + puzzle.partition("\n")[0]
        for place in ("hard", "medium/train"):
            (folder / place).mkdir(parents=True)
            (folder / place / "000.txt").write_text("".join(f"; {n}\n{puzzle}{wall * n}\n\n" for n in range(3)))
    else:
        return None
    return folder


def load(folder, game, **options):
    domain = Balrog(BalrogOptions(game=game, **{"episodes": 1} | options))
    dataset = domain.load(write_data(folder, game), 0)
    domain.facts = dataset.facts
    return domain, dataset.splits["train"]


async def score(domain, task, agent):
    return await domain.grade(task, await domain.attempt(task, agent), None)


def manifest(options, data=None):
    source = {"data": {"path": str(data)}} if data else {}
    return [run_document(domains=[{"name": "balrog", "options": options} | source])]


@pytest.mark.parametrize("game", GAMES)
async def test_a_seed_gives_the_same_episode_alone_and_among_others(tmp_path, game):
    domain, tasks = load(tmp_path, game, max_steps=40)
    tasks = tasks[:: 5 if game == "babaisai" else 1] * 2
    together = await asyncio.gather(*(domain.attempt(task, RandomAgent()) for task in tasks))
    elsewhere = Balrog(domain.options)
    alone = [await elsewhere.attempt(task, RandomAgent()) for task in tasks[: len(tasks) // 2]]
    assert together == alone * 2
    assert not any(episode["illegal"] for episode in alone)  # every action that the instruction lists is one
    other_seed = Balrog(domain.options).load(tmp_path if game in ("minihack", "nle") else None, 1).splits["train"]
    assert (await domain.attempt(other_seed[0], RandomAgent()))["digest"] != alone[0]["digest"]


async def test_an_illegal_reply_of_any_type_plays_the_default_action_and_is_reported(tmp_path):
    domain, (task,) = load(tmp_path, "babyai", tasks=["putnext"], max_steps=6)
    replies = ["Turn Left", ["turn left"], {"a": 1}, None, "turn left", "drop"]
    agent, twin = Agent(replies), Agent(["go forward"] * 4 + replies[4:])
    grade = await score(domain, task, agent)
    await score(domain, task, twin)
    assert [each["prev_action"] for each in agent.inputs] == [None, *replies[:-1]]
    assert set(agent.inputs[0]) == {"domain", "instruction", "observation", "prev_action"}
    assert agent.inputs[0]["domain"] == "balrog_babyai"
    assert ["not a valid action" in text for text in agent.texts] == [False, True, True, True, True, False]
    assert all(text.endswith(plain) for text, plain in zip(agent.texts, twin.texts, strict=True))
    assert "4 replies were no legal action: 'Turn Left', ['turn left']" in grade.feedback
    assert str(task.hidden["seed"]) not in json.dumps(agent.inputs)


async def test_boxoban_is_won_by_pushing_the_boulder_home(tmp_path):
    domain, tasks = load(tmp_path, "minihack", tasks=["Boxoban-Hard", "Boxoban-Medium"], max_steps=2)
    for task in tasks:
        assert (await score(domain, task, Agent(["east", "east"]))).score == 1  # on the last step allowed
        assert (await score(domain, task, Agent(["east", "west"]))).score == 0


async def test_a_published_boxoban_puzzle_is_won_by_solving_the_map_that_is_shown():
    if not (levels := os.environ.get("BOXOBAN_LEVELS")):
        pytest.skip("set BOXOBAN_LEVELS to a checkout of google-deepmind/boxoban-levels")
    domain = Balrog(BalrogOptions(game="minihack", tasks=["Boxoban-Hard", "Boxoban-Medium"], episodes=1))

    def replies():
        yield from solve_boxoban(agent.texts[0])

    for task in domain.load(Path(levels), 0).splits["train"]:
        agent = Agent(replies())
        assert (await score(domain, task, agent)).score == 1


async def test_a_quest_is_won_by_taking_the_wand_from_a_menu_and_freezing_the_lava(tmp_path):
    domain, tasks = load(tmp_path, "minihack", tasks=["Quest-Easy"], episodes=4)

    def replies():
        yield from ["pickup", "a", "b", "more"]
        items = agent.inputs[-1]["observation"]["text"]["short_term_context"].splitlines()
        wand = [item for item in items if "wand" in item][-1][0]
        yield from ["south", "zap", wand, "east"]
        while not (stairs := re.search(r"staircase down 1 step east( and 1 step (\w+))?", agent.texts[-1])):
            yield "east"
        yield from itertools.repeat(f"{stairs[2] or ''}east")

    scores = []
    for task in tasks:  # monsters get in the way of some
        agent = Agent(replies())
        scores.append((await score(domain, task, agent)).score)
    assert max(scores) == 1


async def test_the_date_does_not_enter_nethack(tmp_path, monkeypatch):
    if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)):
        pytest.skip("install libfaketime")
    monkeypatch.setenv("LD_PRELOAD", str(library))
    episodes = []
    for moment in ("2026-11-13 00:10:00", "2026-12-24 12:00:00"):  # midnight on Friday the 13th, and a full moon
        monkeypatch.setenv("FAKETIME", f"@{moment}")
        domain, tasks = load(tmp_path, "nle", episodes=3, max_steps=100)
        episodes.append([await domain.attempt(task, RandomAgent()) for task in tasks])
    assert episodes[0] == episodes[1]


async def test_nethack_ends_when_time_stands_still_and_needs_no_answer_to_more(tmp_path):
    domain, (task,) = load(tmp_path, "nle")
    agent = Agent(itertools.chain(["engrave", "minus", "H", "i", "more", "look"], itertools.repeat("esc")))
    grade = await score(domain, task, agent)
    assert "no game time had passed for 150 steps" in grade.feedback
    assert grade.score == 0
    assert "You write in the dust with your fingertip.\nWhat do you want to write in the dust here?" in agent.texts[2]
    assert 'You read: "' in agent.texts[6]
    assert not any("--More--" in text for text in agent.texts)


async def test_nethack_ends_with_the_game(tmp_path):
    domain, (task,) = load(tmp_path, "nle")
    assert "the game was over (escaped)" in (await score(domain, task, Agent(["up", "y"]))).feedback


@NEEDS_BABA
async def test_every_baba_level_starts(tmp_path):
    domain, tasks = load(tmp_path, "babaisai", max_steps=1)
    assert len(tasks) == 40
    for task in tasks:
        await score(domain, task, agent := Agent(["idle"]))
        assert "baba is you\n" in agent.texts[0]


async def test_a_killed_simulator_is_an_error_and_no_score(tmp_path):
    domain, (task,) = load(tmp_path, "babyai", tasks=["putnext"])

    def children(pid):
        return {child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()}

    def kill_it():
        (launcher,) = children("self") - before
        subprocess.run(["kill", "-KILL", *children(launcher)], check=True)
        yield from itertools.repeat("drop")

    before = children("self")
    with pytest.raises(SimulatorError, match="crashed"):
        await domain.attempt(task, Agent(kill_it()))
    assert (await domain.attempt(task, Agent(itertools.repeat("drop"))))["steps"] == 128


async def test_domain_check_notices_a_simulator_that_ignores_its_seed(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "from minigrid.minigrid_env import MiniGridEnv as Env\n"
        "reset = Env.reset\n"
        "Env.reset = lambda self, seed: reset(self)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    domain, (task,) = load(tmp_path, "babyai", tasks=["putnext"])
    with pytest.raises(Blocked, match="one seed gave two different episodes"):
        await domain.empty_answer(task, None)


def test_domain_check_has_the_bot_win_every_babyai_episode(workplace):
    workplace.write(manifest({"game": "babyai"}))
    assert "100 of 100 reference answers get full marks" in workplace.command("domain", "check", "run.yaml")


def test_domain_check_fails_when_the_bot_runs_out_of_steps(workplace):
    workplace.write(manifest({"game": "babyai", "tasks": ["open"], "episodes": 1, "maxSteps": 2}))
    assert "open/train-0: the reference answer scores 0" in workplace.command("domain", "check", "run.yaml", code=1)


def test_domain_check_fails_on_a_puzzle_that_solves_itself(workplace):
    data = write_data(workplace.folder / "levels", "minihack", PUSH_NORTH)
    workplace.write(manifest({"game": "minihack", "tasks": ["Boxoban-Hard"], "episodes": 1}, data))
    output = workplace.command("domain", "check", "run.yaml", code=1)
    assert "2 tasks have no reference answer" in output
    assert "Boxoban-Hard/train-0: an empty answer scores 1" in output


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("game", GAMES)
def test_a_child_that_reads_its_observations_beats_the_seed(workplace, provider, game):
    data = {"data": {"path": str(write_data(workplace.folder, game) / "achievements.json")}} if game == "nle" else {}
    objects = workplace.run([evolving_run("trial", provider.model, [short_domain(game) | data])])
    print(game, objects.scores, objects.status["verdict"])
    seed, child = objects.scores
    assert child > seed
    assert objects.status["verdict"]["bestScore"] > 0
    first = workplace.results(objects.generations[0]["status"]["commit"], "train")[0]
    assert (first["valid"], "no legal action: 'ok'" in first["feedback"]) == (False, True)
