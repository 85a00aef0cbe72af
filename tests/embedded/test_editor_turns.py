"""With scripted editors of known quality, a run comes to prefer the better one."""

import random
from dataclasses import replace
from statistics import fmean

import pytest

from hyperagents.search.presets import PRESETS
from support.editor_world import EditorWorld, Files

GOOD, POOR = 0.7, 0.15
SIZES = {"train": 40, "validation": 40, "test": 0}
CHILDREN, SEEDS = 30, 6


def share_of_second(preset, first, second, luck, tokens=(1000, 1000)):
    """The first edit writes a second editor. Each editor's edits help with its own chance, and otherwise do harm."""

    def script(index, start):
        if index == 1:
            return replace(start, editor="second")
        chance = random.Random(f"{luck}/edit/{index}")
        helps = chance.random() < {"first": first, "second": second}[start.editor]
        fixes_aim = helps or chance.random() < 0.2  # some harmful edits get through screening
        return Files(start.skill + (0.04 if helps else -0.04), start.editor, str(index), fixes_aim)

    world = EditorWorld(script, SIZES, luck, noise=0.05, generations=CHILDREN, search=PRESETS[preset])
    world.edit_tokens = dict(zip(("first", "second"), tokens, strict=True)).get
    late = world.play(rounds=1000).makers[CHILDREN // 2 :]
    assert world.status.phase == "Succeeded"
    return late.count("second") / len(late)


@pytest.mark.parametrize("preset", ["prompt", "code"])
def test_the_better_editor_gets_most_of_the_later_turns_whichever_came_first(preset):
    shares = [share_of_second(preset, POOR, GOOD, luck) for luck in range(0, SEEDS, 2)]
    shares += [1 - share_of_second(preset, GOOD, POOR, luck) for luck in range(1, SEEDS, 2)]
    assert fmean(shares) > 0.7


def test_equal_editors_share_the_turns():
    assert 0.3 < fmean(share_of_second("code", 0.4, 0.4, luck) for luck in range(SEEDS)) < 0.7
