"""What scoring and the verdict will cost, and what gain the test split can show, before anything has run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.api.base import Json
from hyperagents.api.controls import FREE_CONTROLS, PRODUCTION, Control
from hyperagents.api.judges import JudgeCheck
from hyperagents.api.spec import RunSpec
from hyperagents.api.spend import Spend
from hyperagents.domain import Domain
from hyperagents.domain.traits import asks_once, is_conversation
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.providers.unsent import will_drop_temperature
from hyperagents.gateway.wire.images import usual_tokens
from hyperagents.inputs.datasets import LoadedDomain
from hyperagents.inputs.judges import can_be_checked
from hyperagents.records.media import images_in, in_words
from hyperagents.records.task import Task
from hyperagents.trials.controls import few_shot_agent, why_inapplicable
from hyperagents.verdict.controls import why_no_vote
from hyperagents.verdict.interval import detectable_gain
from hyperagents.verdict.units import links_of, units_of

PROMPT_TOKENS, ANSWER_TOKENS, CHARACTERS_PER_TOKEN = 300, 300, 4
# In a conversation: what a message and a tool's result add to every later request, and the tools' schemas.
TURN_TOKENS, RESULT_TOKENS, SCHEMA_TOKENS, USUAL_TOOL_CALLS = 100, 200, 1000, 4
# Input and output. The paper's edits took 330,000 tokens on average, and a tool loop's tokens are nearly all input.
EDIT_TOKENS = {"Tools": (320_000, 10_000), "Reflection": (4_000, 2_000), "Examples": (0, 0)}


@dataclass(frozen=True)
class VerdictPlan:
    units: int
    detectable: float | None
    tests: Spend
    """The cost of testing the seed and the best agent."""
    controls: dict[str, Spend]
    """The cost of each paid control that applies, by name."""
    votes: list[str]
    """The `Vote` controls. Their cost is for one sample, since the best agent's cost decides how many are taken."""
    warnings: list[str]


def edit_tokens(spec: RunSpec) -> tuple[int, int]:
    return EDIT_TOKENS[spec.search.meta_agent.method or "Tools"]


def scoring_cost(spec: RunSpec, domain: LoadedDomain, tasks: Sequence[Task]) -> Spend:
    """In the search."""
    return _answering_cost(spec, domain, tasks) + _judging_cost(spec, domain, tasks, (domain.prepared.judges or [])[:1])


def checking_cost(spec: RunSpec, domain: LoadedDomain) -> Spend:
    """Of checking the domain's judges against people's ratings."""
    tasks = [each.task for each in domain.dataset.rated] if can_be_checked(domain.domain) else []
    return _judging_cost(spec, domain, tasks, domain.prepared.judges or [])


def _judging_cost(spec: RunSpec, domain: LoadedDomain, tasks: Sequence[Task], judges: Sequence[JudgeCheck]) -> Spend:
    """One call a task, by each of these judges."""

    def by(role: str) -> Spend:
        read = sum(PROMPT_TOKENS + ANSWER_TOKENS + _tokens(spec, domain, task.inputs) for task in tasks)
        return pricing.cost_at(pricing.price(spec.models[role]), read, ANSWER_TOKENS * len(tasks))

    return sum((by(judge.role) for judge in judges), Spend())


def _answering_cost(spec: RunSpec, domain: LoadedDomain, tasks: Sequence[Task], prompt: int = PROMPT_TOKENS) -> Spend:
    read = sum(prompt + _tokens(spec, domain, task.inputs) for task in tasks)
    model, calls = spec.models[spec.domain(domain.prepared.name).model], usual_calls(domain.domain)
    if is_conversation(domain.domain):  # on average, a request repeats half of the conversation
        each_call = TURN_TOKENS + (RESULT_TOKENS if domain.domain.has_tools else TURN_TOKENS)
        read += len(tasks) * (each_call * calls // 2 + SCHEMA_TOKENS * domain.domain.has_tools)
    agents = pricing.cost_at(pricing.price(model), calls * read, calls * ANSWER_TOKENS * len(tasks))
    return agents + users_cost(spec, domain, tasks)


def users_cost(spec: RunSpec, domain: LoadedDomain, tasks: Sequence[Task]) -> Spend:
    """The simulated user's part of `scoring_cost`. It hears only what the agent says."""
    if not (turns := usual_turns(domain.domain)):
        return Spend()
    read = sum(PROMPT_TOKENS + len(task.scenario or "") // CHARACTERS_PER_TOKEN + turns * TURN_TOKENS for task in tasks)
    return pricing.cost_at(pricing.price(spec.models[spec.user_role]), turns * read, turns * TURN_TOKENS * len(tasks))


def usual_turns(domain: Domain) -> int:
    return domain.usual_turns if domain.has_user else 0


def usual_calls(domain: Domain) -> int:
    """In a conversation the agent calls its model at least for each reply, and for each tool call."""
    return max(domain.usual_calls, max(1, usual_turns(domain)) + USUAL_TOOL_CALLS * domain.has_tools)


def _tokens(spec: RunSpec, domain: LoadedDomain, inputs: Json) -> int:
    model = spec.models[spec.domain(domain.prepared.name).model]
    text = len(json.dumps(in_words(inputs))) // CHARACTERS_PER_TOKEN
    return text + sum(usual_tokens(model, image) for image in images_in(inputs))


def plan_verdict(spec: RunSpec, loaded: Sequence[LoadedDomain], *, has_baseline: bool = False) -> VerdictPlan | None:
    """None without a test split. With `has_baseline`, a successor's `agent.source` is tested too."""
    if not (tested := [each for each in loaded if each.prepared.sizes["test"]]):
        return None
    units = [
        len(units_of([links_of(task, by_inputs=asks_once(each.domain)) for task in each.dataset.splits["test"]]))
        for each in tested
    ]
    one_agent = sum((_cost_on_test(spec, each) for each in tested), Spend())
    controls, warnings = {PRODUCTION: one_agent} if has_baseline else {}, []
    paid = [each for each in spec.verdict.controls if each.type not in FREE_CONTROLS]
    if any(each.prepared.judges for each in tested) and all(each.type != "Flattery" for each in paid):
        paid.append(Control(type="Flattery"))
    for control in paid:
        reasons = [_why_not(spec, control, each) for each in tested]
        if all(reasons):
            warnings.append(
                f"the control {control.title} does not apply, so no verdict will be convincing: {reasons[0]}"
            )
            continue
        costs = (_cost_on_test(spec, each, control) for each, why in zip(tested, reasons, strict=True) if not why)
        controls[control.title] = sum(costs, Spend())
    whole, budget = sum(controls.values(), one_agent + one_agent), spec.budget
    share = max(
        (cost / limit for cost, limit in ((whole.usd, budget.usd), (whole.tokens, budget.tokens)) if limit), default=0
    )
    if share > budget.verdict_share:
        kept = f"budget.verdictShare keeps {budget.verdict_share:.0%}"
        warnings.append(f"the verdict takes about {share:.0%} of the budget, and {kept}; raise that or the budget")
    return VerdictPlan(
        sum(units),
        detectable_gain(units, [each.prepared.weight for each in tested]),
        one_agent + one_agent,
        controls,
        [control.title for control in spec.verdict.controls if control.type == "Vote"],
        warnings,
    )


def _why_not(spec: RunSpec, control: Control, domain: LoadedDomain) -> str | None:
    model = spec.models[spec.domain(domain.prepared.name).model]
    fixed = why_no_vote(model, drops_temperature=will_drop_temperature(model)) if control.type == "Vote" else None
    if control.type == "Flattery" and not domain.prepared.judges:
        return "it needs grading by a model"
    return fixed or why_inapplicable(control.type, domain.domain, domain.dataset.splits.get("train", ()))


def _cost_on_test(spec: RunSpec, domain: LoadedDomain, control: Control | None = None) -> Spend:
    splits, prompt = domain.dataset.splits, PROMPT_TOKENS
    if control and control.type == "FewShot":
        agent = few_shot_agent(domain.domain, domain.prepared.name, splits["train"], control.examples)
        prompt = len(agent.instruction) // CHARACTERS_PER_TOKEN
        prompt += sum(_tokens(spec, domain, {"": example}) for example in agent.examples)
    tasks = list(splits["test"]) * spec.verdict.repeats
    judging = _judging_cost(spec, domain, tasks, (domain.prepared.judges or [])[-1:])
    return judging if control and control.type == "Flattery" else judging + _answering_cost(spec, domain, tasks, prompt)
