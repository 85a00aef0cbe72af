"""The verdict's settings: repeats, and controls, which are cheaper alternatives that the best agent must beat."""

from typing import Annotated, Literal

from pydantic import Field

from hyperagents.api.agent import Argv
from hyperagents.api.base import ApiModel, Rule
from hyperagents.api.source import Source

ControlType = Literal["Commonest", "Lenient", "DoNothing", "Flattery", "FewShot", "Vote", "Agent"]
ControlName = Annotated[str, Field(pattern=r"^[A-Za-z0-9]+([-_][A-Za-z0-9]+)*$", max_length=40)]
FREE_CONTROLS: tuple[ControlType, ...] = ("Commonest", "Lenient", "DoNothing")
Repeats = Annotated[int, Field(ge=1, le=100)]
DEFAULT_EXAMPLES = 32
PRODUCTION = "Production"
"""The control that a successor makes of its `agent.source`."""
MOST_SAMPLES = 64


class Control(ApiModel):
    type: ControlType
    """The kind of control. `Commonest` and `Lenient` cost nothing, and run even if they are not listed.

    `DoNothing` always runs where tasks are conversations, and costs only what grading does.
    So does `Flattery`, where a judge finds a gain in answers that are longer or that speak of grading.
    """
    name: ControlName | None = None
    """The control's name in the verdict. Default: its type."""
    examples: Annotated[int, Field(ge=0, le=1000)] | None = None
    """With `FewShot`, the number of train tasks shown as examples.

    Default: 32, or as many as fit in 24,000 characters.
    """
    source: Source | None = None
    """With `Agent`, the folder of your baseline agent. It runs with the settings in `spec.agent`."""
    command: Argv | None = None
    """With `Agent`, the program that runs the baseline. Default: the same as for the seed."""

    rules = (
        Rule(
            "has(self.source) == (self.type == 'Agent') && (!has(self.command) || self.type == 'Agent')",
            lambda control: (
                (control.source is not None) == (control.type == "Agent")
                and (control.command is None or control.type == "Agent")
            ),
            "type Agent needs a source, and no other type takes a source or a command",
        ),
        Rule(
            "!has(self.examples) || self.type == 'FewShot'",
            lambda control: control.examples is None or control.type == "FewShot",
            "examples goes with type FewShot; remove it",
        ),
    )

    @property
    def title(self) -> str:
        return self.name or self.type


class VerdictSpec(ApiModel):
    repeats: Repeats = 1
    """How many times each test task is tried. A task's scores are averaged."""
    controls: Annotated[list[Control], Field(max_length=8)] = []
    """The verdict is `convincing` only if the best agent also beats each of these controls."""

    rules = (
        Rule(
            "!has(self.controls) || self.controls.all(a, self.controls.exists_one(b, "
            "(has(a.name) ? a.name : a.type) == (has(b.name) ? b.name : b.type)))",
            lambda spec: len({control.title for control in spec.controls}) == len(spec.controls),
            "two controls have the same name; give one a name of its own",
        ),
    )

    def in_force(self, *, has_conversations: bool) -> list[Control]:
        """The controls to run: the free ones that the user did not list, followed by the user's."""
        left_out = {*(control.type for control in self.controls), *(() if has_conversations else ["DoNothing"])}
        return [*(Control(type=type) for type in FREE_CONTROLS if type not in left_out), *self.controls]

    def agents_by_field(self) -> dict[str, Control]:
        return {f"spec.verdict.controls[{n}].source": each for n, each in enumerate(self.controls) if each.source}


class StoredAnswers(ApiModel):
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$", max_length=40)]
    """The agent that gave them."""
    round: Annotated[str, Field(pattern=r"^[a-z]+$", max_length=40)]
    """Where the archive keeps them."""


class ControlRun(ApiModel):
    """A control that answers in place of the agent. The run sets this itself."""

    name: ControlName
    type: Literal["Flattery", "FewShot", "Vote", "Agent"]
    examples: Annotated[int, Field(ge=0, le=1000)] | None = None
    samples: Annotated[int, Field(ge=1, le=MOST_SAMPLES)] = 1
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40}$", max_length=40)] | None = None
    command: Argv | None = None
    seed: StoredAnswers | None = None
    """With `Flattery`, the answers that are padded."""
    best: StoredAnswers | None = None
    """With `Flattery`, the answers whose length and pleas are copied."""
