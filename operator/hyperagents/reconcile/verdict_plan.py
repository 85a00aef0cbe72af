"""The work behind a verdict: first the seed and the best agent answer the test split, and then the paid controls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from hyperagents.api.controls import FREE_CONTROLS, PRODUCTION, Control, ControlRun, StoredAnswers
from hyperagents.api.evaluation import Evaluation, EvaluationSpec
from hyperagents.api.progress import shorten
from hyperagents.api.run import PreparedDomain
from hyperagents.reconcile import names
from hyperagents.reconcile.revisions import is_outdated
from hyperagents.reconcile.state import Observed, TrialQuery
from hyperagents.reconcile.work import open_jobs
from hyperagents.verdict.comparison import Match, Tries, compare
from hyperagents.verdict.controls import Contest, free_contest, vote_samples, why_no_contest, why_no_vote
from hyperagents.verdict.flattery import is_judged, may_flatter

UNPAID = "the budget cannot pay for it; raise the budget, and it runs"


def _is_control(evaluation: Evaluation) -> bool:
    return evaluation.purpose == "control"


@dataclass(frozen=True)
class VerdictPlan:
    observed: Observed
    best: int

    @property
    def domains(self) -> list[PreparedDomain]:
        return [domain for domain in self.observed.prepared.domains if domain.sizes["test"]]

    def test_of(self, index: int, domain: PreparedDomain) -> Evaluation:
        """The agent's Evaluation on test: the existing one, or else the one to create."""
        round = self.observed.policy.round_on_test(domain, self.observed.generations[index].status)
        wanted = self._evaluation(index, domain, "test")
        return self._own(wanted) or wanted.but(spec=wanted.spec.in_round(round))

    def next_step(self) -> tuple[str, list[Evaluation]]:
        if self.matches is None:
            seeds = [self.test_of(0, domain) for domain in self.domains]
            is_like_seed = self.best and not self.observed.generations[self.best].task_agent
            if is_like_seed and not all(map(self._has_succeeded, seeds)):  # the best agent then reuses these trials
                return "scoring the seed on test", seeds
            return f"scoring the seed and agent {self.best} on test", self._tests
        wanted = [
            each
            for control in self._paid
            for match in self.matches
            if (each := self._control_evaluation(control, match))
        ]
        return "scoring the controls on test", wanted

    def queries(self) -> Iterator[TrialQuery]:
        """The trials that a verdict may need. They decide which `Vote` applies, so every control's are loaded."""
        if not {0, self.best} <= self.observed.generations.keys() or not all(map(self._has_succeeded, self._tests)):
            return
        controls = self.observed.inventory.evaluations_where(_is_control)
        for evaluation in (*self._tests, *filter(self._has_succeeded, controls)):
            yield from self._queries_of(evaluation)

    @cached_property
    def matches(self) -> list[Match] | None:
        """The seed against the best agent. None while test trials are missing."""
        found = []
        for domain in self.domains:
            seed = self._tries(self.test_of(0, domain))
            best = self._tries(self.test_of(self.best, domain)) if self.best else seed
            if not (seed and best):
                return None
            found.append(Match(domain.name, domain.weight, seed, best, domain.fresh_test_tasks or 0))
        return found

    @cached_property
    def contests(self) -> list[Contest] | None:
        """None while a control is still being scored."""
        if self.matches is None:
            return None
        has_conversations = any(domain.is_conversation for domain in self.domains)
        in_force = self.observed.run.spec.verdict.in_force(has_conversations=has_conversations)
        found = [
            free_contest(control, self.matches) if control.type in FREE_CONTROLS else self._paid_contest(control)
            for control in (*in_force, *self._production, *self._unasked)
        ]
        return list(filter(None, found)) if all(found) else None

    @property
    def _paid(self) -> list[Control]:
        named = self.observed.run.spec.verdict.controls
        return [*(each for each in named if each.type not in FREE_CONTROLS), *self._production, *self._unasked]

    @property
    def _production(self) -> list[Control]:
        """A successor's `agent.source`, if it is not the seed."""
        inheritance, source = self.observed.prepared.inheritance, self.observed.run.spec.agent.source
        has_baseline = source and inheritance and inheritance.has_baseline
        return [Control(type="Agent", name=PRODUCTION, source=source)] if has_baseline else []

    @cached_property
    def _unasked(self) -> list[Control]:
        """`Flattery`, if there is a gain that it could explain."""
        matches, named = self.matches or [], self.observed.run.spec.verdict.controls
        if any(each.type == "Flattery" for each in named) or not any(map(self._may_flatter, matches)):
            return []
        return [Control(type="Flattery")] if compare(matches).result == "Improved" else []

    @property
    def _tests(self) -> list[Evaluation]:
        return [self.test_of(index, domain) for index in sorted({0, self.best}) for domain in self.domains]

    def _paid_contest(self, control: Control) -> Contest | None:
        matches, missing, is_unfinished = [], {}, False
        for match in self.matches or ():
            if why := self._why_inapplicable(control, match):
                missing[match.domain] = why
            elif not (wanted := self._control_evaluation(control, match)):
                matches.append(match)
            elif tries := self._tries(wanted):
                if why := why_no_contest(tries):
                    missing[match.domain], is_unfinished = why, True
                else:
                    matches.append(replace(match, before=tries))
            elif (found := self._own(wanted)) and found.status.phase == "Unscored":
                missing[match.domain] = shorten(found.status.message, 400)
                is_unfinished |= control.type == "Agent" or not found.status.broken
            elif self._is_unpaid(wanted):
                missing[match.domain], is_unfinished = UNPAID, True
            else:
                return None
        voted = [match for match in self.matches or () if control.type == "Vote" and match.domain not in missing]
        samples = " or ".join(map(str, sorted({vote_samples(match) for match in voted})))
        remark = samples and f"{samples} {'sample' if samples == '1' else 'samples'} a task"
        return Contest(control, matches, missing, remark, is_unfinished)

    def _why_inapplicable(self, control: Control, match: Match) -> str | None:
        if control.type == "Flattery" and not any(map(is_judged, self.matches or ())):
            return "it needs grading by a model"
        if control.type != "Vote":
            return None
        spec, notices = self.observed.run.spec, self.observed.notices
        role = spec.domain(match.domain).model
        return why_no_vote(spec.models[role], drops_temperature=notices.is_dropped(role, "temperature"))

    def _control_evaluation(self, control: Control, match: Match) -> Evaluation | None:
        """The Evaluation that scores this control. None if there is nothing to run."""
        samples = vote_samples(match) if control.type == "Vote" else 1
        if control.type == "Vote" and (samples == 1 or self._why_inapplicable(control, match)):
            return None
        if control.type == "Flattery" and not self._may_flatter(match):
            return None
        assert control.type != "Commonest"
        assert control.type != "Lenient"
        assert control.type != "DoNothing"
        commits = {each.name: each.commit for each in self.observed.prepared.controls or ()}
        run = ControlRun(
            name=control.title,
            type=control.type,
            examples=control.examples,
            samples=samples,
            commit=commits.get(control.title),
            command=control.command,
        )
        domain = self.observed.prepared.domain(match.domain)
        if control.type == "Flattery":
            run = run.but(seed=self._answers_of(0, domain), best=self._answers_of(self.best, domain))
        return self._evaluation(0, domain, f"{control.type.lower()}-{run.hashed()[:8]}", run)

    def _may_flatter(self, match: Match) -> bool:
        """An answer that is the files in a container cannot be padded."""
        return may_flatter(match) and not self.observed.prepared.domain(match.domain).containers

    def _answers_of(self, index: int, domain: PreparedDomain) -> StoredAnswers:
        commit = str(self.observed.generations[index].status.commit)
        return StoredAnswers(commit=commit, round=self.test_of(index, domain).round.name)

    def _evaluation(
        self, index: int, domain: PreparedDomain, step: str, control: ControlRun | None = None
    ) -> Evaluation:
        run, repeats = self.observed.run, self.observed.run.spec.verdict.repeats
        step += f"-x{repeats}" if repeats > 1 else ""
        spec = EvaluationSpec(run=run.name, generation=index, domain=domain.name, splits=["test"], control=control)
        spec = spec.but(repeats=repeats if repeats > 1 else None)
        return names.new_evaluation(run, step, spec, "control" if control else "verdict")

    def _own(self, wanted: Evaluation) -> Evaluation | None:
        found = self.observed.evaluations.get(wanted.name)
        return found if found and self.observed.owns(found) and not is_outdated(found, self.observed) else None

    def _has_succeeded(self, wanted: Evaluation) -> bool:
        return bool((found := self._own(wanted)) and found.status.phase == "Succeeded")

    def _is_unpaid(self, wanted: Evaluation) -> bool:
        jobs = [job for job in open_jobs(self.observed) if job.evaluation == wanted.name]
        return bool(jobs) and all(job.out_of_budget for job in jobs)

    def _queries_of(self, evaluation: Evaluation) -> list[TrialQuery]:
        domain = self.observed.prepared.domain(evaluation.spec.domain)
        commit = str(self.observed.generations[evaluation.spec.generation].status.commit)
        return [TrialQuery(each, domain.sizes["test"], domain.grading) for each in evaluation.series(commit, "test")]

    def _tries(self, wanted: Evaluation) -> Tries | None:
        queries, loaded = self._queries_of(wanted), self.observed.trials
        is_loaded = self._has_succeeded(wanted) and all(query in loaded for query in queries)
        return [loaded[query] for query in queries] if is_loaded else None
