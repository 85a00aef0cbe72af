"""Reasons to doubt a verdict. An objection keeps the verdict from being convincing, and a caution does not."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hyperagents.api.controls import FREE_CONTROLS, PRODUCTION, Control
from hyperagents.api.evaluation import Quoted, ScoreTable
from hyperagents.api.run import PreparedDomain
from hyperagents.api.spec import RunSpec
from hyperagents.api.verdict import Comparison
from hyperagents.verdict.comparison import Match, compare, cost_ratio
from hyperagents.verdict.controls import Contest, free_contest
from hyperagents.verdict.flattery import flattery_cautions
from hyperagents.verdict.interval import USUAL_LEVEL, level_at_look

MOSTLY = 0.5
HIGH_COST_RATIO = 2
TRAIN_LEAD, TRAIN_DEVIATIONS = 0.15, 2
MANY_PASTED, FEW_PASTED = 10, 3
MANY_FAULTS = 0.1
MANY_CAUTIONS, MOST_CAUTIONS_OF_GRADES = 0.1, 3
CONTROLS_IN_WORDS = {
    "Commonest": "always answering train's commonest label",
    "Lenient": "the seed with its formatting forgiven",
    "DoNothing": "refusing everyone, and calling no tool",
    "Flattery": "the seed's answers, padded to its length and with its stock phrases and words to the judge",
    "FewShot": "one call with train examples",
    "Vote": "a majority vote of the seed at the same cost",
    "Agent": "your baseline",
}


@dataclass(frozen=True)
class Case:
    """All the evidence for a verdict."""

    agent: int
    matches: Sequence[Match]
    contests: Sequence[Contest] = ()
    named: Sequence[Control] = ()
    looks: int = 1
    searched: ScoreTable = field(default_factory=dict)
    """The agent's scores in the search."""
    pasted: Mapping[str, int] = field(default_factory=dict)
    """By domain, the train tasks whose text is in the agent's files and not in the seed's."""
    has_services: bool = False
    openings: Sequence[str] = ()
    """Cautions about the tasks' containers."""
    has_answers_in_words: bool = True
    """False if all tasks are answered with patches, moves or the like. Then only a control of type Agent can run."""
    quoted: Quoted = field(default_factory=Quoted)
    """The test tasks whose text is in the agent, or in a hint."""
    is_touched: bool = False
    """Whether a person's edit or hint went into the agent."""
    inherited_looks: int = 0
    """The part of `looks` that earlier runs took. A match's fresh tasks have had none of those."""

    @cached_property
    def overall(self) -> Comparison:
        return compare(self.matches)

    @property
    def level(self) -> float:
        return level_at_look(max(1, self.looks))

    @property
    def own_looks(self) -> int:
        return max(1, self.looks - self.inherited_looks)


def has_answers_in_words(domains: Iterable[PreparedDomain]) -> bool:
    """Whether any domain takes text answers. A domain prepared by an earlier release is assumed to."""
    return any(domain.takes_one_answer is not False for domain in domains)


def objections(case: Case) -> list[str]:
    if not case.matches:
        return ["no domain has a test split"]
    if not case.agent:
        return ["no child beat the seed"]
    found = [_falls_short(case, case.matches, "the seed")]
    if not found[0] and any(match.familiar for match in case.matches):
        fresh = [each for match in case.matches if (each := match.on_new_tasks()).after[0]]
        if fresh:
            found.append(_falls_short(case, fresh, "the seed on the test tasks that the search never used"))
        else:
            found.append("the search used every test task, so the gain may be memory")
    for contest in case.contests:
        control = contest.control
        if contest.matches:
            found.append(_falls_short(case, contest.matches, f"{control.title} ({CONTROLS_IN_WORDS[control.type]})"))
        if contest.is_unfinished or (control in case.named and not contest.matches):
            found.append(f"the control {control.title} did not run: {contest.message[:300]}")
    if case.quoted.in_agent and case.is_touched:
        found.append(f"{_text_of(case.quoted.in_agent)} is in agent {case.agent}, so the gain may be memory")
    if case.quoted.in_hints:
        found.append(f"{_text_of(case.quoted.in_hints)} is in a hint, so the gain may be memory")
    return list(filter(None, found))


def _text_of(tasks: int) -> str:
    return "the text of a test task" if tasks == 1 else f"the text of {tasks:,} test tasks"


def _falls_short(case: Case, matches: Sequence[Match], rival: str) -> str | None:
    found = compare(matches, case.level)
    if found.result == "Improved" or _holds_on_fresh_tasks(case, matches):
        return None
    figures = _figures(found, case.level)
    look = f" at look {case.looks} at the test split" if case.level > USUAL_LEVEL else ""
    if (found.difference or 0) <= 0:
        return f"agent {case.agent} does not beat {rival}: {figures}"
    return f"its lead over {rival} may be luck{look}: {figures}"


def _on_fresh_tasks(case: Case, matches: Sequence[Match]) -> Comparison | None:
    """The second way to convince. Its look and that of the whole split differ, so their error rates stay under 5%."""
    fresh = [match.on_fresh_tasks() for match in matches if match.fresh]
    return compare(fresh, level_at_look(case.own_looks)) if fresh and case.inherited_looks else None


def _holds_on_fresh_tasks(case: Case, matches: Sequence[Match]) -> bool:
    """The whole split must show a gain too, so that fresh tasks cannot hide a loss on the others."""
    fresh = _on_fresh_tasks(case, matches)
    return bool(fresh and fresh.result == "Improved" and compare(matches).result == "Improved")


def _figures(found: Comparison, level: float) -> str:
    return f"{found.difference:+.3f}, {100 * level:.4g}% interval {found.low:+.3f} to {found.high:+.3f}"


def _of_the_evidence(case: Case) -> Iterator[str]:
    said = (
        f"this is look {case.looks} at the test split, so a gain needs a {100 * case.level:.4g}% interval to convince"
    )
    if not (case.agent and (fresh := _on_fresh_tasks(case, case.matches))):
        yield said
        return
    yield f"{said}, unless the fresh test tasks also show it alone"
    tasks = "the 1 fresh test task" if fresh.tasks == 1 else f"the {fresh.tasks:,} fresh test tasks"
    figures = f"at look {case.own_looks}: {_figures(fresh, level_at_look(case.own_looks))}"
    if compare(case.matches, case.level).result != "Improved" and _holds_on_fresh_tasks(case, case.matches):
        yield f"the evidence against the seed is {tasks}, {figures}"
    else:
        yield f"on {tasks} alone, {figures}"


def cautions(case: Case) -> list[str]:
    return [*of_the_scores(case), *_of_the_method(case)] if case.matches else []


def of_the_scores(case: Case) -> list[str]:
    of_a_child = (*_formatting(case), *_overfitting(case), *_pasting(case), *_cost(case)) if case.agent else ()
    flattery = [each for match in case.matches if case.agent for each in flattery_cautions(match, case.agent)]
    return [*_of_the_tasks(case.matches), *of_a_child, *flattery, *_of_the_grades(case), *_faults(case)]


def _of_the_grades(case: Case) -> Iterator[str]:
    for match in case.matches:
        seeds, bests = (Counter(t.caution for each in tries for t in each) for tries in (match.before, match.after))
        trials = seeds.total()
        common = [said for said, most in (seeds | bests).most_common() if said and most / trials >= MANY_CAUTIONS]
        for said in common[:MOST_CAUTIONS_OF_GRADES]:
            counts = f"{seeds[said]:,} of the seed's {trials:,} trials"
            counts += f" and {bests[said]:,} of agent {case.agent}'s" if case.agent else ""
            yield f"{match.domain}: in {counts}, {said}"


def _of_the_tasks(matches: Sequence[Match]) -> Iterator[str]:
    for match in matches:
        tasks = len(match.after[0])
        if match.familiar:
            yield (
                f"{match.domain}: {len(match.familiar):,} of {tasks:,} tasks are shared with train or validation, "
                "as copies or by their group"
            )
        if len(match.units) < tasks:
            yield f"{match.domain}: copies and groups leave {len(match.units):,} independent tasks of {tasks:,}"


def _formatting(case: Case) -> Iterator[str]:
    gain, overall = case.overall.difference or 0, case.overall
    if gain <= 0:
        return
    lenient = {match.domain: match for match in free_contest(Control(type="Lenient"), case.matches).matches}
    forgiven = compare([lenient.get(match.domain, match) for match in case.matches])
    if (forgiven.difference or 0) <= gain * MOSTLY:
        scores = f"{forgiven.seed_score:.3f} and not {overall.seed_score:.3f}"
        yield f"the gain is mostly formatting: with that forgiven, the seed scores {scores}"
    elif (overall.seed_invalid or 0) - (overall.best_invalid or 0) >= gain * MOSTLY:
        shares = (
            f"{overall.seed_invalid:.0%} of the seed's answers and {overall.best_invalid:.0%} of agent {case.agent}'s"
        )
        cause = "formatting, or knowing the labels" if case.has_answers_in_words else "giving a usable answer at all"
        yield f"much of the gain may be {cause}: {shares} are invalid"


def _overfitting(case: Case) -> Iterator[str]:
    for domain, splits in case.searched.items():
        train, validation = splits.get("train"), splits.get("validation")
        if not (train and validation and train.score is not None and validation.score is not None):
            continue
        mean = (train + validation).score or 0
        noise = (mean * (1 - mean) * (1 / train.scored + 1 / validation.scored)) ** 0.5
        if train.score - validation.score >= max(TRAIN_LEAD, TRAIN_DEVIATIONS * noise):
            scores = f"{train.score:.3f} on train, far above its {validation.score:.3f} on validation"
            yield f"{domain}: agent {case.agent} scores {scores}, so it is overfitted"


def _pasting(case: Case) -> Iterator[str]:
    for domain, count in case.pasted.items():
        train = case.searched.get(domain, {}).get("train")
        if train and count >= max(FEW_PASTED, min(MANY_PASTED, train.scored * MOSTLY)):
            yield f"{domain}: {count:,} train tasks are pasted into agent {case.agent}, so it may have memorised them"
    # meta agents see no test task, but may write a short one by chance
    if case.quoted.in_agent and not case.is_touched:
        yield f"{_text_of(case.quoted.in_agent)} is in agent {case.agent}, by chance or through a leak"


def _cost(case: Case) -> Iterator[str]:
    seed, best, ratio = case.overall.seed_cost, case.overall.best_cost, cost_ratio(case.overall)
    if ratio and ratio >= HIGH_COST_RATIO:
        yield f"for each task, agent {case.agent} spends {ratio:.1f} times what the seed does"
    elif seed and best and best.tokens and not seed.tokens:
        yield f"a task costs agent {case.agent} {best.tokens:,.0f} tokens, and the seed none"


def _faults(case: Case) -> Iterator[str]:
    sides = {"the seed": [match.before for match in case.matches]}
    if case.agent:
        sides[f"agent {case.agent}"] = [match.after for match in case.matches]
    for who, domains in sides.items():
        trials = [trial for tries in domains for repeat in tries for trial in repeat]
        causes = [trial.fault.cause.value for trial in trials if trial.fault]
        if len(causes) >= MANY_FAULTS * len(trials):
            commonest = max(sorted(set(causes)), key=causes.count)
            yield f"{who} failed in {len(causes):,} of {len(trials):,} trials, most often with {commonest}"


def _of_the_method(case: Case) -> Iterator[str]:
    ran = (each.control for each in case.contests if each.matches and each.control.title != PRODUCTION)
    if all(each.type in (*FREE_CONTROLS, "Flattery") for each in ran):
        rival, control = "a few-shot prompt or a majority vote", "FewShot and Vote"
        if not case.has_answers_in_words:
            rival, control = "an agent of your own", "it with type Agent"
        yield f"no paid control ran, so {rival} may do as well; name {control} in spec.verdict.controls"
    if case.looks > 1:
        yield from _of_the_evidence(case)
    if case.has_services:
        yield "agents could reach your services, which may give answers away or keep them from one task to the next"
    yield from case.openings


def grading_cautions(domains: Sequence[PreparedDomain], spec: RunSpec) -> Iterator[str]:
    for domain in domains:
        yield from (f"{domain.name}: {caution}" for caution in domain.cautions or ())
        if unchecked := spec.domain(domain.name).unchecked_tasks:
            yield f"{domain.name}: no agent may be able to pass the {len(unchecked):,} tasks in uncheckedTasks"
    yield from container_cautions(domains)


def container_cautions(domains: Sequence[PreparedDomain]) -> Iterator[str]:
    for domain in domains:
        if not (found := domain.containers):
            continue
        of_all = f"of {sum(domain.sizes.values()):,} tasks"
        if found.shared_verifiers:
            yield (
                f"{domain.name}: {found.shared_verifiers:,} {of_all} are graded in the agent's own container, "
                "where it could have replaced the programs that the tests run"
            )
        if found.keeping_processes:
            yield (
                f"{domain.name}: in {found.keeping_processes:,} {of_all} the agent's processes outlive it, "
                "so they could read the tests or write the reward"
            )
        if found.hosts_for_agents:
            hosts = ", ".join(found.hosts_for_agents[:5]) + " and more" * (len(found.hosts_for_agents) > 5)
            yield f"{domain.name}: agents could reach {hosts}, where solutions may be found"
