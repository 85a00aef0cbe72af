import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.api.base import BadInput
from hyperagents.api.spec import Stage
from hyperagents.search import clade, selection
from hyperagents.search.best import growth_scores
from hyperagents.search.stages import MOST_SHARDS, check_stages, in_batches, shards
from hyperagents.verdict.groups import chance_of_lead, median_of

CANDIDATES = [selection.Candidate(i, *pair) for i, pair in enumerate([(0.1, 3), (0.5, 0), (0.6, 8), (0.7, 1)])]
VECTORS = {
    "ScoreChildProportional": [0.0024, 0.3888, 0.0803, 0.5285],
    "ScoreChildCubic": [0.0053, 0.2262, 0.1547, 0.6137],
    "ScoreProportional": [0.0044, 0.1785, 0.3319, 0.4852],
    "Random": [0.25] * 4,
    "Best": [0, 0, 0, 1],
    "Latest": [0, 0, 0, 1],
    "Seed": [1, 0, 0, 0],
}


@pytest.mark.parametrize(("type", "vector"), VECTORS.items())
def test_draws_follow_the_published_rules(type, vector):
    assert selection.probabilities(CANDIDATES, type) == pytest.approx(vector, abs=5e-5)
    drawn = Counter(selection.draw_parent(CANDIDATES, type, 0, child) for child in range(4000))
    assert [drawn[index] / 4000 for index in range(4)] == pytest.approx(vector, abs=0.025)


def test_only_the_cubic_rule_counts_failed_children_and_it_survives_any_number():
    pair = [selection.Candidate(0, 0.5, 0, 8), selection.Candidate(1, 0.5)]
    assert selection.probabilities(pair, "ScoreChildProportional") == [0.5, 0.5]
    assert selection.probabilities(pair, "ScoreChildCubic")[0] == pytest.approx(0.368 / 1.368, abs=1e-3)
    assert selection.probabilities([selection.Candidate(0, 0.5, 1000)], "ScoreChildCubic") == [1]


def test_growth_discounts_distance_counts_losses_and_needs_three_descendants():
    parents, scores = {0: None, 1: 0, 2: 1, 3: 1, 4: 3, 5: 4}, {0: 0.5, 1: 0.1, 2: 0.6, 3: 0.0, 4: 0.9}
    assert growth_scores(parents, scores) == pytest.approx(
        {0: (-0.4 * 0.6 + 0.1 * 0.36 - 0.5 * 0.36 + 0.4 * 0.216) / 4, 1: (0.5 * 0.6 - 0.1 * 0.6 + 0.8 * 0.36) / 3}
    )


def test_five_runs_give_the_exact_p_values_and_an_interval_from_least_to_most():
    ahead, behind = [0.6, 0.7, 0.8, 0.9, 1.0], [0.5, 0.4, 0.3, 0.2, 0.1]
    assert chance_of_lead(ahead, behind, paired=True) == pytest.approx(1 / 32)
    assert chance_of_lead(ahead, behind, paired=False) == pytest.approx(1 / 252)
    assert chance_of_lead(behind, ahead, paired=True) == chance_of_lead(ahead, ahead, paired=True) == 1
    assert median_of(ahead) == pytest.approx((0.8, 0.6, 1.0))


def test_caution_prefers_a_sure_score_to_a_lucky_one():
    lucky, sure = selection.Candidate(1, 0.9, tasks=10), selection.Candidate(2, 0.8, tasks=100)
    assert (selection.best([lucky, sure]), selection.best([lucky, sure], cautious=True)) == (lucky, sure)
    assert selection.lower_bound(sure) == pytest.approx(0.7267, abs=1e-4)


def test_a_weak_agent_is_drawn_for_its_strong_descendants():
    stone, dud = selection.Candidate(1, 0.2, parent=0, tasks=10), selection.Candidate(2, 0.2, parent=0, tasks=10)
    family = [selection.Candidate(0, 0, tasks=1000), stone, dud, selection.Candidate(3, 0.9, parent=1, tasks=100)]
    drawn = Counter(clade.draw_parent(family, random.Random(seed)) for seed in range(500))
    assert (drawn[1] > 25, drawn[0], drawn[2]) == (True, 0, 0)


def test_batches_double_and_keep_the_gates():
    stages = in_batches([Stage(tasks=25, min_score=0.4), Stage()], 100)
    assert [(stage.tasks, stage.min_score) for stage in stages] == [(10, None), (25, 0.4), (40, None), (None, None)]


def test_the_earliest_of_equals_is_best():
    assert selection.best([selection.Candidate(index, 0.5, 0) for index in (3, 1, 2)]).index == 1


@given(st.integers(0, 50), st.integers(0, 3000), st.integers(0, 3000), st.integers(1, 600))
def test_shards_cover_each_task_once(offset, train, validation, per_job):
    positions = {"train": range(offset, train), "validation": range(offset, validation)}
    parts = shards(positions, per_job)
    assert len(parts) <= MOST_SHARDS
    for split, tasks in positions.items():
        assert [task for part in parts for task in part.get(split, ())] == list(tasks)


@pytest.mark.parametrize(
    ("stages", "said"),
    [
        ([{}, {}], "only the last"),
        ([{"tasks": 5}, {"tasks": 5}], "running total"),
        ([{"minScore": 1}], "nothing to gate"),
    ],
)
def test_senseless_stages_are_refused(stages, said):
    with pytest.raises(BadInput, match=said):
        check_stages([Stage.model_validate(stage) for stage in stages], "stages")
