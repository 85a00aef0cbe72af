"""How well a judge agrees with the people who rated earlier answers."""

from typing import Literal

from hyperagents.api.base import ApiModel
from hyperagents.api.spend import Spend

JUDGE, SECOND_JUDGE = "judge", "secondJudge"
CheckResult = Literal["Agrees", "TooSmall", "NoBetterThanChance", "Unchecked"]


class JudgeCheck(ApiModel):
    domain: str
    """The domain that the judge grades."""
    role: str
    """The judge's key in `spec.models`. If there is a `secondJudge`, it grades the verdict's trials."""
    model: str
    """The name of the judge's model."""
    result: CheckResult = "Unchecked"
    """`Agrees` if the interval is above 0.5. `TooSmall` if the ratings cannot tell a good judge from chance."""
    agreement: float | None = None
    """The chance that the judge scores an approved answer above a rejected one, with ties as half. Chance is 0.5.

    For a judge that only passes or fails, this is its balanced accuracy. Unset without ratings of both kinds.
    """
    low: float | None = None
    """The lower end of the agreement's 95% interval."""
    high: float | None = None
    """The upper end of the agreement's 95% interval."""
    approved: int = 0
    """How many answers that people approved were graded."""
    rejected: int = 0
    """How many answers that people rejected were graded."""
    disagreements: str | None = None
    """The file in the archive that lists the answers on which the judge and people differ."""
    spend: Spend | None = None
    """What the check cost."""
    message: str = ""
    """The result in words."""
