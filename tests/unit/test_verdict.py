"""The interval, its units, and what is said of a comparison."""

from dataclasses import replace

import pytest
import verdict as simulation
from scipy import stats

from hyperagents.api.controls import Control
from hyperagents.api.progress import Reason
from hyperagents.api.spend import Spend
from hyperagents.archive import layout
from hyperagents.records.orders import JobResult, Notices
from hyperagents.records.task import Task
from hyperagents.records.trial import Context, Trial
from hyperagents.verdict.comparison import Match, compare
from hyperagents.verdict.controls import free_contest
from hyperagents.verdict.doubts import Case, cautions, objections
from hyperagents.verdict.interval import MADE_UP_WEIGHT, Paired, detectable_gain, interval, level_at_look
from hyperagents.verdict.units import links_of, units_of
from hyperagents_domains.labels import lenient
from support.manifests import BUDGET, evaluation
from support.world import World


def trials(scores, contexts=None, tokens=10):
    return [
        Trial(task=str(n), purpose="verdict", score=score, valid=True, usage=Spend(tokens=tokens), context=context)
        for n, (score, context) in enumerate(zip(scores, contexts or [None] * len(scores), strict=True))
    ]


def match(wins, losses, ties, contexts=None):
    before, after = [0] * wins + [1] * losses + [1] * ties, [1] * wins + [0] * losses + [1] * ties
    return Match("d", 1, [trials(before, contexts)], [trials(after, contexts)])


@pytest.mark.parametrize(
    ("counts", "result"),
    [((3, 0, 0), "Inconclusive"), ((8, 0, 0), "Improved"), ((2, 20, 78), "Regressed"), ((12, 8, 80), "Inconclusive")],
)
def test_verdicts(counts, result):
    assert compare([match(*counts)]).result == result


def test_the_interval_is_the_bootstrap_that_it_stands_for():
    draws = stats.dirichlet([20, 5 + MADE_UP_WEIGHT, 75]).rvs(200_000, random_state=0)
    low = stats.scoreatpercentile(draws[:, 0] - draws[:, 1], 2.5)
    assert compare([match(20, 5, 75)]).low == pytest.approx(low, abs=0.002)


@pytest.mark.parametrize("scores", [([1], [0]), ([0], [1]), ([1] * 9, [0] * 9), ([0.5] * 3, [0.5] * 3)])
def test_the_interval_survives_scores_without_spread(scores):
    low, high = interval([Paired(*scores)])
    assert -1 <= low < high <= 1


def test_domains_count_by_weight_whatever_their_size():
    assert compare([match(10, 0, 0), match(0, 0, 1000)]).difference == 0.5
    alone, heavy = compare([match(20, 5, 75)]), compare([replace(match(20, 5, 75), weight=1e6), match(0, 50, 0)])
    assert (heavy.difference, heavy.low, heavy.high) == pytest.approx((0.15, alone.low, alone.high), abs=1e-4)


@pytest.mark.parametrize("design", simulation.DESIGNS)
def test_no_gain_is_rarely_called_one(design):
    for draw in simulation.SCORES.values():
        for tasks in (6, 20):
            assert simulation.share_improved(draw, simulation.DESIGNS[design], tasks, 300) <= 0.05


def test_the_gain_that_validate_promises_is_found_four_times_in_five():
    gain = detectable_gain([100], [1])
    assert simulation.share_improved(simulation.binary(gain + 0.05, 0.05), simulation.plain, 100, 400) == pytest.approx(
        0.82, abs=0.06
    )
    assert detectable_gain([3], [1]) is None


def test_copies_and_groups_and_their_chains_are_one_unit():
    texts = [("A  b", None), ("a b\n", "x"), ("c", "x"), ("d", None), ("a b c", None)]
    tasks = [Task(str(n), {"text": text}, group=group) for n, (text, group) in enumerate(texts)]
    assert units_of([links_of(task) for task in tasks]) == [[0, 1, 2], [3], [4]]
    assert units_of([links_of(task, by_inputs=False) for task in tasks]) == [[0], [1, 2], [3], [4]]


def test_five_copies_of_two_wins_are_two_wins():
    copied = compare([match(10, 0, 90, [Context(links=[str(n // 5)]) for n in range(100)])])
    assert (copied.result, copied.tasks, copied.units) == ("Inconclusive", 100, 20)
    assert (copied.low, compare([match(10, 0, 90)]).result) == (compare([match(2, 0, 18)]).low, "Improved")


def test_repeats_are_averaged_and_tell_who_is_always_right():
    found = compare([Match("d", 1, [trials([1, 1, 0, 0]), trials([1, 0, 1, 0])], [trials([1, 1, 1, 0])] * 2)])
    assert (found.seed_score, found.seed_always_right, found.best_always_right, found.units) == (0.5, 0.25, 0.75, 4)


def test_pass_k_is_the_chance_that_k_tries_drawn_from_a_tasks_repeats_all_pass():
    seed = [trials([1, 1, 0.9]), trials([1, 1, 0]), trials([1, 0, 0])]  # the tasks pass 3, 2 and 0 times
    found = compare([Match("d", 1, seed, [trials([1, 1, 0])] * 3)])
    assert found.seed_pass_k == pytest.approx([(1 + 2 / 3) / 3, (1 + 1 / 3) / 3, 1 / 3], abs=1e-6)
    assert found.best_pass_k == pytest.approx([2 / 3] * 3, abs=1e-6)
    assert compare([match(1, 0, 1)]).seed_pass_k is None


def test_each_further_look_is_stricter_and_all_together_err_twice_as_often_as_one():
    assert sum(1 - level_at_look(look) for look in range(1, 10_000)) == pytest.approx(0.1, abs=1e-4)
    narrow = Case(1, [match(6, 0, 54)])
    assert (objections(narrow), replace(narrow, looks=9).overall.result) == ([], "Improved")
    assert "may be luck at look 9" in objections(replace(narrow, looks=9))[0]


def test_a_gain_only_on_shared_rows_is_not_convincing():
    case = Case(1, [match(10, 0, 30, [Context(is_familiar=n < 10) for n in range(40)])])
    assert case.overall.result == "Improved"
    assert "on the test tasks that the search never used" in objections(case)[0]
    assert "10 of 40 tasks are shared" in cautions(case)[0]


@pytest.mark.parametrize(
    ("in_words", "cause", "control"),
    [(True, "formatting", "FewShot and Vote"), (False, "giving a usable answer", "it with type Agent")],
)
def test_cautions_suit_the_kind_of_answer(in_words, cause, control):
    unanswered = [trial.but(valid=False) for trial in trials([0] * 10)]
    invalid, advice = cautions(
        Case(1, [Match("d", 1, [unanswered], [trials([1] * 10)])], has_answers_in_words=in_words)
    )
    assert invalid.startswith(f"much of the gain may be {cause}")
    assert f"name {control} in spec.verdict.controls" in advice


def test_only_a_named_control_that_did_not_run_is_an_objection():
    matches, control = [match(10, 0, 0, [Context()] * 10)], Control(type="Lenient")
    case = Case(1, matches, [free_contest(control, matches)])
    assert objections(case) == []
    assert "Lenient did not run: the domain cannot forgive" in objections(replace(case, named=[control]))[0]


TEAMS = ["billing", "card arrival", "card", "c", "c++"]


@pytest.mark.parametrize(
    ("answer", "label", "classes", "score"),
    [
        ("The answer is **Billing**.", "billing", TEAMS, 1),
        ({"team": "card_arrival"}, "card arrival", TEAMS, 1),
        ("Billing, since it is not about a card", "billing", TEAMS, 1),
        ("It is about card arrival", "card", TEAMS, 0),
        ("One of billing, card or card arrival", "billing", TEAMS, 0),
        ("c", "c++", TEAMS, 0),
        ("rebilling", "billing", TEAMS, 0),
        (None, "billing", TEAMS, 0),
        ("$1,200 dollars", "1200", None, 1),
        ("3 + 15 = 18.", "18", None, 1),
        ("-18", "18", None, 0),
        ("The capital is Lima.", "Lima", None, 1),
    ],
)
def test_lenient_forgives_form_and_not_substance(answer, label, classes, score):
    assert lenient.exact(answer, [label], classes, keep_case=False, by_value=False) == score


def test_lenient_finds_an_object_among_words():
    assert lenient.fields('Sure: {"a": 1, "b": 3}. Anything else?', {"a": 1, "b": 2}, keep_case=False) == 0.5


def controls_of(world):
    return {control.name: control for control in world.status.verdict.controls}


def learner(**spec):
    world = World(generations=1, **spec)
    world.quality = lambda index: (0.2, 0.9)[index]
    return world


def test_a_control_that_the_budget_cannot_pay_for_runs_once_it_is_raised():
    world = learner(budget=BUDGET, verdict={"controls": [{"type": "FewShot"}]})
    world.play(lambda work: world.problem(Reason.OUT_OF_BUDGET) if getattr(work, "control", None) else None)
    verdict = world.status.verdict
    assert (world.status.phase, verdict.result, verdict.convincing) == ("Succeeded", "Improved", False)
    assert "FewShot did not run: the budget cannot pay" in verdict.objections[0]
    world.edit(budget={"tokens": 10**8})
    verdict = world.play().status.verdict
    assert (verdict.convincing, verdict.test_looks, controls_of(world)["FewShot"].score) == (True, 1, 0.2)


def test_controls_and_repeats_may_be_added_later_and_only_repeats_are_another_look():
    world = learner().play()
    assert (world.status.verdict.convincing, "no paid control" in world.status.verdict.cautions[-1]) == (True, True)
    world.edit(verdict={"controls": [{"type": "FewShot"}]})
    assert (world.play().status.verdict.test_looks, world.status.verdict.cautions) == (1, [])
    world.edit(verdict={"repeats": 3})
    verdict = world.play().status.verdict
    assert (verdict.test_looks, verdict.repeats, verdict.best_always_right) == (2, 3, 0.9)


def test_a_later_look_leaves_the_stored_verdict_as_it_is():
    world = learner().play()
    before = world.status.verdict
    world.apply(evaluation("again", "trial"))
    assert world.play().status.verdict == before.but(test_looks=2)


@pytest.mark.parametrize(
    ("tokens", "samples", "jobs"), [(90, 1, 0), (200, 1, 0), (300, 3, 1), (703, 7, 1), (10**6, 64, 1)]
)
def test_a_vote_costs_what_the_best_agent_does(tokens, samples, jobs):
    world = learner(verdict={"controls": [{"type": "Vote"}]})
    world.tokens = lambda index: (100, tokens)[index]
    assert controls_of(world.play())["Vote"].message.startswith(f"{samples} sample")
    assert [each.spec.control.samples for each in world.evaluations.values() if each.spec.control] == [samples] * jobs


def test_a_control_that_does_not_apply_is_listed_with_the_reason():
    model = {"name": "offline", "parameters": {"temperature": 0}}
    world = learner(
        models={"meta": model, "task": model}, verdict={"controls": [{"type": "Vote"}, {"type": "FewShot"}]}
    )
    world.play(lambda work: JobResult(broken="it has no labels") if getattr(work, "control", None) else None)
    listed = {name: (each.result, each.message) for name, each in controls_of(world).items()}
    assert listed["Vote"] == ("NotTested", "at temperature 0 every sample is the same")
    assert (listed["FewShot"], len(world.status.verdict.objections)) == (("NotTested", "it has no labels"), 2)


def test_a_vote_runs_if_the_model_drops_its_temperature_of_0():
    model = {"name": "offline", "parameters": {"temperature": 0, "seed": 1}}
    world = learner(models={"meta": model, "task": model}, verdict={"controls": [{"type": "Vote"}]})
    world.tokens = lambda index: (100, 700)[index]
    topic = Notices.topic_of_dropped("task", ["seed", "temperature"])
    world.files[layout.NOTICES] = Notices(said={topic: "it takes neither"}).encode()
    assert controls_of(world.play())["Vote"].message == "7 samples a task"


def test_a_vote_that_could_only_tie_says_that_it_has_one_sample():
    world = learner(verdict={"controls": [{"type": "Vote"}]})
    world.tokens = lambda index: (100, 200)[index]
    vote = controls_of(world.play())["Vote"]
    assert (vote.message, vote.cost.tokens) == ("1 sample a task", world.status.verdict.seed_cost.tokens)


@pytest.mark.parametrize(
    ("preference", "best"), [(None, 2), ({"maxTokens": 500}, 1), ({"perThousandTokens": 0.2}, 1), ({"maxTokens": 1}, 0)]
)
def test_a_run_can_prefer_cheaper_agents(preference, best):
    world = World(generations=2, search={"taskCost": preference} if preference else {})
    world.tokens = lambda index: (100, 200, 2000)[index]
    assert (world.play().status.best.generation, world.status.best.score) == (best, pytest.approx(0.2 + best / 10))


def test_independent_tries_all_come_from_the_seed_and_know_no_other():
    world = World(generations=3, search={"parentSelection": {"type": "Seed"}}).play()
    edits = [order.work for order in world.orders.values() if order.work.type == "edit"]
    assert [(work.parent, [agent.index for agent in work.agents]) for work in edits] == [(0, [0])] * 3
