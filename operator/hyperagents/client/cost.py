"""Where a run's money went: by model, by purpose and by agent, against its budget."""

from collections.abc import Iterable
from dataclasses import dataclass

from hyperagents.api.base import ApiModel
from hyperagents.api.evaluation import Evaluation
from hyperagents.api.generation import Outcome
from hyperagents.api.spec import Budget
from hyperagents.api.spend import Spend
from hyperagents.archive.drafts import children_with_drafts, load_drafts
from hyperagents.archive.journal import read_balance
from hyperagents.archive.objects import RunObjects
from hyperagents.archive.reusable import read_savings
from hyperagents.archive.store import Store, several
from hyperagents.client.progress import children_affordable
from hyperagents.client.wording import dollars, money

LOST = "lost with a gateway"
USER = "user"
PURPOSES = {
    "edits": "Edits",
    "scoring": "Scoring agents",
    "verdict": "The verdict",
    "controls": "Controls",
    "evaluations": "Your Evaluations",
    "probes": "Trying the models",
    "judges": "Checking the judge",
    "other": "Unfinished or killed Jobs",
}


class AgentCost(ApiModel):
    generation: int
    outcome: Outcome | None
    edit: Spend
    scoring: Spend
    drafts: Spend | None = None
    """The part of `edit` that its drafts' trials cost. None if they were not read."""

    @property
    def total(self) -> Spend:
        return self.edit + self.scoring


class Reuse(ApiModel):
    trials: int
    saved: Spend
    """What they had cost the earlier runs."""


class Cost(ApiModel):
    total: Spend
    budget: Budget
    by_role: dict[str, Spend]
    lost: Spend
    by_purpose: dict[str, Spend]
    agents: list[AgentCost]
    reused: Reuse | None = None
    """The trials that a successor took from earlier runs. None if they were not read."""

    def share(self, part: Spend) -> float:
        """The part's share of the total dollars, or of the total tokens if nothing has a price."""
        return part.usd / self.total.usd if self.total.usd else part.tokens / (self.total.tokens or 1)


@dataclass(frozen=True)
class BudgetUse:
    """How much of one of the budget's limits is spent."""

    share: float
    words: str


def _sum(amounts: Iterable[Spend]) -> Spend:
    return sum(amounts, Spend())


def agent_costs(objects: RunObjects) -> list[AgentCost]:
    statuses = {each.spec.index: each.status for each in objects.generations}
    return [
        AgentCost(generation=index, outcome=each.outcome, edit=each.edit.spend, scoring=each.spend - each.edit.spend)
        for index, each in statuses.items()
    ]


def _counted_once(evaluations: Iterable[Evaluation]) -> Iterable[Evaluation]:
    """Of Evaluations that differ only in repeats, keeps the largest. It includes the others' trials and spend."""
    by_repeats = sorted(evaluations, key=lambda each: each.spec.repeats or 1)
    return {(each.round.name, each.spec.but(repeats=None).hashed()): each for each in by_repeats}.values()


async def load_cost(objects: RunObjects, store: Store) -> Cost:
    ledger, agents = await read_balance(store, objects.run.status.spend), agent_costs(objects)
    spends = [(each, each.status.spend) for each in _counted_once(objects.evaluations)]
    purposes = {
        "edits": _sum(agent.edit for agent in agents),
        "scoring": _sum(agent.scoring for agent in agents),
        "verdict": _sum(spend for each, spend in spends if each.purpose == "verdict"),
        "controls": _sum(spend for each, spend in spends if each.purpose == "control"),
        "evaluations": _sum(spend for each, spend in spends if each.purpose == "evaluation"),
        "probes": ledger.probes,
    }
    if checks := objects.run.status.prepared and objects.run.status.prepared.judges:
        purposes["judges"] = _sum(check.spend for check in checks if check.spend)
    rest = ledger.spent - _sum(purposes.values())
    purposes["other"] = rest.but(usd=max(0, rest.usd)) if rest.tokens > 0 else Spend()
    by_role = dict.fromkeys(objects.run.spec.models, Spend()) | ledger.by_role
    if ledger.users and USER not in by_role:  # the task model plays the user too
        by_role |= {"task": by_role["task"] - ledger.users, USER: ledger.users}
    return Cost(
        total=ledger.spent,
        budget=objects.run.spec.budget,
        by_role=by_role,
        lost=ledger.lost,
        by_purpose=purposes,
        agents=agents,
    )


async def load_cost_with_drafts(objects: RunObjects, store: Store) -> Cost:
    """This reads every draft, which is too slow for a page that updates itself."""
    cost, ended = (
        await load_cost(objects, store),
        {e.spec.index for e in objects.generations if e.status.edit.finished_job},
    )
    children = [child for child in await children_with_drafts(store) if child in ended]
    drafts = dict(zip(children, await several(load_drafts(store, child) for child in children), strict=True))

    def spent_by(child: int) -> Spend:
        return _sum(draft.result.spend for draft in drafts.get(child, ()) if draft.result)

    if objects.run.spec.continues:
        savings = await read_savings(store)
        cost = cost.but(reused=Reuse(trials=len(savings), saved=_sum(savings)))
    return cost.but(agents=[agent.but(drafts=spent_by(agent.generation)) for agent in cost.agents])


def budget_uses(budget: Budget, spent: Spend) -> list[BudgetUse]:
    found = []
    if budget.usd:
        found.append(BudgetUse(spent.usd / budget.usd, f"{dollars(spent.usd)} of {dollars(budget.usd)}"))
    if budget.tokens:
        found.append(BudgetUse(spent.tokens / budget.tokens, f"{spent.tokens:,} of {budget.tokens:,} tokens"))
    return found


def by_model(cost: Cost, objects: RunObjects) -> list[tuple[str, Spend]]:
    spec = objects.run.spec
    models = spec.models | {USER: spec.models[spec.user_role]}
    rows = [(f"{role}: {models[role].name}" if role in models else role, each) for role, each in cost.by_role.items()]
    if cost.lost != Spend():
        rows.append((LOST, cost.lost))
    return rows


def by_purpose(cost: Cost) -> list[tuple[str, Spend]]:
    return [(PURPOSES[name], spend) for name, spend in cost.by_purpose.items() if spend != Spend()]


def in_words(cost: Cost, objects: RunObjects) -> list[str]:
    limits = " and ".join(f"{each.words} ({each.share:.0%})" for each in budget_uses(cost.budget, cost.total))
    lines = [f"Spent {limits}." if limits else f"Spent {money(cost.total)}. The run has no budget."]
    if reused := cost.reused:
        lines.append(f"Trials reused from earlier runs: {reused.trials:,}, which had cost {money(reused.saved)}.")
    children = [agent.total for agent in cost.agents if agent.generation and agent.outcome]
    if (whole := _sum(children)).tokens:
        mean = Spend(usd=whole.usd / len(children), tokens=round(whole.tokens / len(children)))
        lines.append(f"A child cost {money(mean)} on average.")
    if (drafts := _sum(agent.drafts or Spend() for agent in cost.agents)).tokens:
        lines.append(f"The edits' cost includes their drafts, which took {money(drafts)}.")
    elif (allowed := objects.run.spec.search.drafts) and allowed.trials:
        lines.append("The edits' cost includes their drafts.")
    if (affordable := children_affordable(objects)) is not None:
        kept = f"{cost.budget.verdict_share:.0%} is kept for the verdict"
        lines.append(f"At the newest children's cost the budget buys about {affordable:,} more; {kept}.")
    return lines
