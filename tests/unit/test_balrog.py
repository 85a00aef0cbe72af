"""What the balrog domain does without a simulator. tests/heavy plays the games."""

import json
from importlib.util import find_spec

import pytest

from hyperagents.api.progress import Blocked
from hyperagents.domain import BadInput, Grade, TaskResult
from hyperagents.inputs.manifest import load_manifest
from hyperagents_domains.balrog.domain import Balrog, BalrogOptions
from hyperagents_domains.balrog.simulators.nethack_text import page_before_more
from support.manifests import ROOT

TABLE = {"Dlvl:1": 0, "Dlvl:2": 0.1, "Dlvl:3": 0.3, "Xp:2": 0.2, "Home 1": 0.9}
EPISODE = {"won": False, "milestones": [], "steps": 3, "ending": "it ended", "illegal": 0, "commonest_illegal": []}
EPISODE |= {"last_actions": [], "last_seen": "", "digest": ""}


def balrog(game, **options):
    return Balrog(BalrogOptions(game=game, **options))


def write_boxoban(folder, count=15, extra=""):
    puzzles = [f"{'#' * (n + 5)}\n#@${' ' * n}.#\n{'#' * (n + 5)}" for n in range(count)]
    for place in ("hard", "medium/train"):
        (folder / place).mkdir(parents=True)
        text = "".join(f"; {n}\n{puzzle}\n\n" for n, puzzle in enumerate(puzzles)) + extra
        (folder / place / "000.txt").write_text(text, newline="\r\n")
    return folder


@pytest.fixture
def data(tmp_path):
    (tmp_path / "achievements.json").write_text(json.dumps(TABLE))
    return write_boxoban(tmp_path)


@pytest.mark.parametrize(
    ("game", "levels", "episodes", "steps"),
    [("babyai", 5, 10, 128), ("babaisai", 40, 3, 100), ("minihack", 8, 5, 100), ("nle", 1, 5, 100_000)],
)
def test_the_first_stage_is_one_episode_of_each_level(data, game, levels, episodes, steps):
    domain = balrog(game)
    dataset = domain.load(data if game in ("minihack", "nle") else None, 0)
    sizes = {name: len(tasks) for name, tasks in dataset.splits.items()}
    assert sizes == {"train": levels * episodes, "validation": 0, "test": levels * episodes}
    assert [(stage.tasks, stage.score_above) for stage in dataset.stages] == [(levels, 0), (None, None)]
    assert len({task.hidden["level"] for task in dataset.splits["train"][:levels]}) == levels
    assert domain.task_calls >= steps


def test_splits_share_neither_seeds_nor_puzzles_and_keep_their_episodes_when_resized(data):
    splits = balrog("minihack", tasks=["Boxoban-Hard"], validation_episodes=5).load(data, 0).splits
    setups = [task.hidden for tasks in splits.values() for task in tasks]
    assert len({each["seed"] for each in setups}) == len({each["puzzle"] for each in setups}) == 15
    smaller = balrog("minihack", tasks=["Boxoban-Hard"], episodes=2, test_episodes=5)
    assert smaller.load(data, 0).splits["test"] == splits["test"]
    assert smaller.load(data, 0).splits["train"] == splits["train"][:2]
    assert smaller.load(data, 1).splits["test"] != splits["test"]


def test_without_data_boxoban_is_left_out_with_a_note():
    dataset = balrog("minihack").load(None, 0)
    assert len(dataset.splits["train"]) == 30
    assert "Boxoban is left out" in dataset.notes[-1]
    assert "up to 3,000" in dataset.notes[1]


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("babyai", {"tasks": ["putnxet"]}, "options.tasks: BabyAI has no 'putnxet'.*putnext"),
        ("minihack", {"tasks": ["Boxoban-Hard"]}, "data: Boxoban's levels are not in its package"),
        ("nle", {}, "data: NetHack is scored by a progression table"),
    ],
)
def test_what_is_missing_is_named(game, options, message):
    with pytest.raises(BadInput, match=message):
        balrog(game, **options).load(None, 0)


def test_data_of_the_wrong_kind_is_refused(tmp_path):
    for game, message in {"babyai": "reads no data", "minihack": "no puzzles in hard", "nle": "no achievem"}.items():
        with pytest.raises(BadInput, match=message):
            balrog(game).load(tmp_path, 0)


@pytest.mark.parametrize(
    ("count", "extra", "message"),
    [
        (14, "", "test gets 4 and needs 5"),
        (15, "; x\n#@$*.#", "puzzle 16 of hard/000.txt has the character '\\*'"),
        (15, "; x\n#@$.#\n##", "not a rectangle"),
        (15, "; x\n#@$$.#", "as many goals"),
    ],
)
def test_unfit_puzzles_are_refused(tmp_path, count, extra, message):
    with pytest.raises(BadInput, match=message):
        balrog("minihack").load(write_boxoban(tmp_path, count, extra), 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "not JSON"), ("[1]", "no entry"), ('{"Xp:2": 12}', "from 0 to 1"), ('{"Xp:2": "0.1"}', "from 0 to 1")],
)
def test_an_unfit_table_is_refused(tmp_path, text, message):
    (tmp_path / "table").write_text(text)
    with pytest.raises(BadInput, match=message):
        balrog("nle").load(tmp_path / "table", 0)


@pytest.mark.parametrize(
    ("milestones", "score"), [(["Dlvl:1", "Xp:1"], 0), (["Xp:2", "Dlvl:2"], 0.2), (["Dlvl:3", "Xp:2"], 0.3)]
)
async def test_nethack_scores_its_best_milestone(data, milestones, score):
    domain = balrog("nle")
    dataset = domain.load(data, 0)
    domain.facts = dataset.facts
    assert (await domain.grade(dataset.splits["train"][0], EPISODE | {"milestones": milestones}, None)).score == score


async def test_an_empty_answer_may_win_only_where_the_goal_can_lie_straight_ahead():
    domain = balrog("babyai")
    goto, pickup = domain.load(None, 0).splits["train"][:2]
    lucky, wrong = [await domain.grade(task, EPISODE | {"won": True, "illegal": 3}, None) for task in (goto, pickup)]
    assert domain.check_grades(Grade(1), lucky) is None
    assert "an empty answer scores 1" in domain.check_grades(Grade(1), wrong)
    assert "the reference answer scores 0" in domain.check_grades(Grade(0), lucky)


def test_the_report_is_in_percent_and_by_level():
    scores = {"goto/train-0": 1, "goto/train-1": 1, "open/train-0": 1, "open/train-1": 0}
    results = [TaskResult(id=name, score=score, valid=True, prediction="") for name, score in scores.items()]
    report = balrog("babyai").report(results)
    assert (report["average_progress"], report["standard_error"]) == (75, pytest.approx(21.65, abs=0.01))
    assert report["levels"]["goto"] == {"progression_percentage": 100, "standard_error": 0, "episodes_played": 2}


@pytest.mark.parametrize(
    ("rows", "page"),
    [
        (["You hit it.--More--", " |.@.|"], "You hit it."),
        (["A long message", "that wraps.--More--"], "A long message\nthat wraps."),
        (["       Things here:", " |.@.| a rock", " |...| --More--"], "Things here:\na rock"),
        (["You hit it.", " |.@.|"], None),
    ],
)
def test_the_text_before_a_more_prompt_is_told_from_the_map(rows, page):
    assert page_before_more(rows) == page


@pytest.mark.skipif(find_spec("baba"), reason="Baba Is AI is installed")
async def test_a_missing_game_is_named_with_its_mend():
    domain = balrog("babaisai")
    lack = await domain.check_sandbox(None)
    assert "nacloos/baba-is-ai" in lack
    assert "No module named 'baba'" in lack
    with pytest.raises(Blocked, match="cannot play Baba Is AI"):
        await domain.empty_answer(domain.load(None, 0).splits["train"][0], None)


def test_the_sample_manifest_has_sound_options():
    domains = load_manifest(ROOT / "manifests/balrog.yaml").run.spec.domains
    assert [BalrogOptions.model_validate(each.options).game for each in domains] == ["babyai"]
