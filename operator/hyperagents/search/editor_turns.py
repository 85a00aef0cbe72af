"""Chooses the editor of each child apart from its parent, by Thompson sampling on gain for cost.

The search discards a child that is worse than its parent, so here a loss counts as no gain.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from hyperagents.api.generation import Generation
from hyperagents.api.inheritance import EditorCredit
from hyperagents.search.credit import Editor, editors_of
from hyperagents.search.policy import Extension, MakeChild, Move, Population
from hyperagents.search.selection import Candidate

TRIAL_TURNS = 3
"""A new version makes this many children before it must compete."""
TRIAL_SHARE = 0.5
"""The most turns that go to new versions, since an editor may rewrite itself in every edit."""
CONTENDERS = 3
"""Only the versions with the best records are drawn from. Among very many, one would always be lucky."""
HALF_LIFE = 30
"""In children. Gains are easier early in a run, so an old record must not outweigh a new one for ever."""


class Record(NamedTuple):
    """In units of the run's usual gain and usual cost."""

    gain: float
    cost: float


@dataclass(frozen=True)
class EditorTurns(Extension):
    random_seed: int

    def moves(
        self, slots: int, unused: Sequence[int], candidates: Sequence[Candidate], population: Population
    ) -> list[Move]:
        moves = self.base.moves(slots, unused, candidates, population)
        editors = editors_of(population.agents)
        if not (carriers := usable(editors, population.quarantined)):
            return moves
        credit = credit_of(editors, len(population.agents))
        known = records_of(credit)
        records = {version: known[version] for version in carriers}
        turns = {version: credit[version].children for version in carriers}
        for place, move in enumerate(moves):
            if isinstance(move, MakeChild):
                generator = random.Random(f"{self.random_seed}/editor/{population.number_of(move.index)}")
                version = _draw(records, turns, generator)
                turns[version] += 1
                moves[place] = replace(move, editor=carriers[version].spec.index)
        return moves


def barred_versions(editors: Sequence[Editor], quarantined: frozenset[int]) -> set[str]:
    """The versions that first appeared in a quarantined lineage, and any that those wrote."""
    barred = set[str]()
    for editor in editors:
        if editor.carriers[0].spec.index in quarantined or editor.carriers[0].status.made_by in barred:
            barred.add(editor.version)
    return barred


def usable(editors: Sequence[Editor], quarantined: frozenset[int]) -> dict[str, Generation]:
    """For each version that may have turns, an agent in which it is known to start."""
    barred, carriers = barred_versions(editors, quarantined), {}
    for editor in (each for each in editors if each.version not in barred):
        working = (each for each in editor.carriers if each.status.outcome in ("Scored", "StoppedEarly", "NoGain"))
        if carrier := next((each for each in working if each.spec.index not in quarantined), None):
            carriers[editor.version] = carrier
    return carriers


def credit_of(editors: Sequence[Editor], now: int) -> dict[str, EditorCredit]:
    """By version, what it has earned in this run and in earlier ones."""
    judged = [(editor.version, turn.child, turn.gain) for editor in editors for turn in editor.turns if turn.gain]
    in_dollars = any(child.status.spend.usd for _, child, _ in judged)
    costs = [child.status.spend.usd if in_dollars else child.status.spend.tokens for _, child, _ in judged]
    usual_cost = fmean(costs) if any(costs) else 1
    usual_gain = fmean([gain.amount for _, _, gain in judged if gain.amount > 0] or [1])
    gained, paid, children = {}, {}, {}
    for editor in editors:
        before = editor.inherited or EditorCredit(version=editor.version, children=0, gained=0, paid=0)
        weight = 0.5 ** (now / HALF_LIFE)
        gained[editor.version], paid[editor.version] = weight * before.gained, weight * before.paid
        children[editor.version] = before.children + len(editor.turns)
    for (version, child, gain), cost in zip(judged, costs, strict=True):
        weight = 0.5 ** ((now - child.spec.index) / HALF_LIFE)
        gained[version] += weight * max(0, gain.amount) / usual_gain
        # Even an edit that crashes at once uses up one of the run's generations.
        paid[version] += weight * (0.25 + 0.75 * cost / usual_cost)
    return {
        version: EditorCredit(version=version, children=count, gained=gained[version], paid=paid[version])
        for version, count in children.items()
    }


def records_of(credit: Mapping[str, EditorCredit]) -> dict[str, Record]:
    """Each version starts from one usual gain, at what such a gain costs in the run as a whole."""
    earned = credit.values()
    cost_of_a_gain = (1 + sum(each.paid for each in earned)) / (1 + sum(each.gained for each in earned))
    return {each.version: Record(1 + each.gained, cost_of_a_gain + each.paid) for each in earned}


def _draw(records: dict[str, Record], turns: dict[str, int], generator: random.Random) -> str:
    """`records` lists the versions oldest first. The oldest needs no trial, since it is the one to beat."""
    oldest, *later = records
    new = [version for version in later if turns[version] < TRIAL_TURNS]
    if new and generator.random() < TRIAL_SHARE:
        return max(reversed(new), key=turns.__getitem__)  # a trial that has begun, or else the newest version
    tried = [oldest, *(version for version in later if version not in new)]
    contenders = sorted(tried, key=lambda version: records[version].gain / records[version].cost)[-CONTENDERS:]
    return max(contenders, key=lambda version: generator.gammavariate(records[version].gain, 1 / records[version].cost))
