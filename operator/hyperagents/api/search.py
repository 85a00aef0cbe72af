"""The method's settings: how parents are drawn, and how children are made and scored."""

from typing import Annotated, Literal

from pydantic import Field

from hyperagents.api.agent import ArchivedRun
from hyperagents.api.base import ApiModel, Positive, Rule
from hyperagents.api.limits import DEFAULT_CALLS, Limits

SelectionType = Literal[
    "ScoreChildProportional",
    "ScoreChildCubic",
    "ScoreProportional",
    "Random",
    "Best",
    "Latest",
    "Agent",
    "Clade",
    "Seed",
    "Pareto",
    "Chain",
    "Climb",
]


class ParentSelection(ApiModel):
    type: SelectionType = "ScoreChildProportional"
    """The selection rule. The default is the paper's, which favours agents with high scores and few children."""
    timeout_seconds: Positive = 120
    """With `Agent`, the time that one selector may take."""
    expansion: Annotated[float, Field(gt=0, le=1)] = 0.6
    """How `Clade` balances making children and scoring them. It makes one if `tasks scored ^ expansion >= children`."""


class Racing(ApiModel):
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.9
    """The confidence that a child is behind the leaders at which its scoring stops."""


class Screening(ApiModel):
    tasks: Annotated[int, Field(ge=1, le=100)] = 3
    """How many train tasks of each domain an edit aims at. The number doubles until the parent fails one."""
    failures: Annotated[int, Field(ge=0, le=100)] | None = None
    """Before an edit, its parent is scored on up to 100 train tasks, until it has this many failures to show.

    Default: 20, or 0 with the method `Examples`.
    """


MOST_DRAFT_TRIALS = 10_000


class Drafts(ApiModel):
    trials: Annotated[int, Field(ge=0, le=MOST_DRAFT_TRIALS)] = 200
    """How many trials one edit may spend on drafts. 0 turns them off. They also count towards `metaAgent.limits`."""


CHEAP_MODULES = {"Reflection": "meta_reflection", "Examples": "meta_examples"}
"""The worker carries out these methods itself, unless the agent has such a module or may rewrite it."""


class MetaAgentSpec(ApiModel):
    type: Literal["Evolving", "Frozen", "DGM", "FrozenDGM"] = "Evolving"
    """`Evolving` uses the parent's meta agent, and `Frozen` the seed's. The DGM types diagnose, then run a coder."""
    method: Literal["Tools", "Reflection", "Examples"] | None = None
    """A loop with tools (the default), one call that rewrites the editable text, or a choice of examples."""
    diagnosis: Annotated[str, Field(min_length=1, max_length=16384)] | None = None
    """With `DGM` or `FrozenDGM`, your own instruction for the diagnosis. It is then also shown the task agent."""
    timeout_seconds: Positive = 3600
    """The time for one edit, not counting waits for the model. The edits made by then become the child."""
    limits: Limits = Limits()
    """What one edit may use. The edits made by then become the child."""

    rules = (
        Rule(
            "!has(self.diagnosis) || self.type in ['DGM', 'FrozenDGM']",
            lambda spec: spec.diagnosis is None or spec.diagnoses,
            "diagnosis goes with type DGM or FrozenDGM; set that, or use spec.agent.instructions",
        ),
        Rule(
            "!has(self.method) || self.method == 'Tools' || self.type in ['Evolving', 'Frozen']",
            lambda spec: spec.uses_tools or not spec.diagnoses,
            "DGM and FrozenDGM have a coder with tools; remove method, or set type to Evolving or Frozen",
        ),
    )

    @property
    def diagnoses(self) -> bool:
        return self.type in ("DGM", "FrozenDGM")

    @property
    def module(self) -> str:
        """The module of an agent that makes its children."""
        return "coding_agent" if self.diagnoses else CHEAP_MODULES.get(self.method or "", "meta_agent")

    @property
    def uses_tools(self) -> bool:
        return self.method not in CHEAP_MODULES

    @property
    def is_frozen(self) -> bool:
        return self.type in ("Frozen", "FrozenDGM")

    @property
    def limits_in_force(self) -> Limits:
        return self.limits.but(calls=self.limits.calls or DEFAULT_CALLS)


class EnsembleSpec(ApiModel):
    members: Annotated[int, Field(ge=1, le=32)] = 8
    """How many agents' predictions the ensemble gets. The agents that are best on train are chosen."""
    from_run: ArchivedRun | None = None
    """A finished run on the same data, whose agents are the members. The ensemble then replaces the task agent."""


class CostPreference(ApiModel):
    """A price or a cap on what an agent uses for one task on average. Grading is not counted."""

    per_thousand_tokens: Annotated[float, Field(gt=0)] | None = None
    """Selection subtracts this from an agent's score for every 1,000 tokens that a task uses."""
    per_dollar: Annotated[float, Field(gt=0)] | None = None
    """Selection subtracts this from an agent's score for every dollar that a task costs."""
    max_tokens: Positive | None = None
    """A child that uses more tokens for a task can be neither a parent nor the best agent."""
    max_usd: Annotated[float, Field(gt=0)] | None = None
    """A child that costs more dollars for a task can be neither a parent nor the best agent."""

    rules = (
        Rule(
            "has(self.perThousandTokens) || has(self.perDollar) || has(self.maxTokens) || has(self.maxUsd)",
            lambda preference: bool(preference.wire()),
            "set perThousandTokens, perDollar, maxTokens or maxUsd",
        ),
    )


class Search(ApiModel):
    parent_selection: ParentSelection = ParentSelection()
    """How each child's parent is drawn."""
    meta_agent: MetaAgentSpec = MetaAgentSpec()
    """How children are made."""
    editor_selection: Literal["Parent", "Gain"] | None = None
    """Whose editor makes a child. The default is its parent's.

    With `Gain`, the versions of the editor whose children gain more for their cost get more turns.
    """
    ensemble: EnsembleSpec | None = None
    """Also scores each agent's `ensemble.py`, which answers from other agents' stored predictions."""
    racing: Racing | None = None
    """Scores children in growing batches, and stops those that fall behind the leaders on train."""
    screening: Screening | None = None
    """Scores a child first on the few train tasks that its edit aimed at, and drops it unless it beats its parent."""
    drafts: Drafts | None = None
    """Lets an editor score its files on train tasks before it settles, with `try-draft`. Default: it cannot."""
    patience: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Ends the search after this many children without a new best. It may change at any time."""
    task_cost: CostPreference | None = None
    """Prefers cheaper agents, as parents and as the best."""

    rules = (
        Rule(
            "!has(self.editorSelection) || self.editorSelection != 'Gain' || !has(self.metaAgent) "
            "|| !(self.metaAgent.type in ['Frozen', 'FrozenDGM'])",
            lambda search: search.editor_selection != "Gain" or not search.meta_agent.is_frozen,
            "a frozen meta agent is always the seed's, so there is no editor to choose; remove editorSelection",
        ),
        Rule(
            "!has(self.ensemble) || !(has(self.racing) || self.parentSelection.type == 'Clade')",
            lambda search: not (search.ensemble and (search.racing or search.parent_selection.type == "Clade")),
            "an ensemble needs every agent's predictions, which racing and Clade do not make; remove one of them",
        ),
        Rule(
            "!has(self.ensemble) || !has(self.screening)",
            lambda search: not (search.ensemble and search.screening),
            "an ensemble needs every agent's predictions, which screening does not make; remove one of them",
        ),
        Rule(
            "has(self.screening) && !has(self.racing) || !has(self.parentSelection) "
            "|| !(self.parentSelection.type in ['Chain', 'Climb'])",
            lambda search: (
                search.parent_selection.type not in ("Chain", "Climb") or bool(search.screening and not search.racing)
            ),
            "Chain and Climb judge each edit on train by screening alone; set screening: {}, and leave out racing",
        ),
    )

    @property
    def draft_trials(self) -> int:
        return self.drafts.trials if self.drafts else 0
