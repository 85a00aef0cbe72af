"""The options of the `labels` domain."""

import re
from typing import Annotated, Literal

from pydantic import Field

from hyperagents.domain import BadInput, Options, Split
from hyperagents_domains.tables import Reading

Names = Annotated[list[str], Field(min_length=1)]
Size = Annotated[int, Field(ge=1)]
SCORERS_OF = {
    "tolerance": ["numeric"],
    "relativeTolerance": ["numeric"],
    "rubric": ["judge"],
    "scale": ["judge"],
    "ratedAnswer": ["judge"],
    "rating": ["judge"],
    "caseSensitive": ["exact", "fields"],
    "alternatives": ["exact", "numeric", "judge"],
    "showLabels": ["exact", "numeric", "judge"],
}


class LabelsOptions(Options):
    label: str = "label"
    inputs: Names | None = None
    images: list[str] | None = None
    chat: Literal["turns", "text"] | None = None
    id: str | None = None
    group: str | None = None
    extract: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    alternatives: bool = False
    show_labels: bool = False

    files: Names | None = None
    sheet: str | None = None
    encoding: str | None = None
    columns: Names | None = None

    per_split: Size | dict[Split, Size] | None = None
    validation_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    whole_data: bool | None = None

    scorer: Literal["exact", "numeric", "judge", "fields"] = "exact"
    case_sensitive: bool = False
    tolerance: Annotated[float, Field(ge=0)] = 0
    relative_tolerance: Annotated[float, Field(ge=0)] = 0
    rubric: str | None = None
    scale: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None
    rated_answer: str | None = None
    rating: str | None = None

    @property
    def reading(self) -> Reading:
        return Reading(self.files, self.sheet, self.encoding, self.columns)

    @property
    def required_columns(self) -> dict[str, str]:
        """The columns that the table must have, each with the option that names it."""
        named = [("label", self.label), *(("inputs", each) for each in self.inputs or ())]
        named += [("images", each) for each in self.images or ()]
        named += [(option, column) for option, column in (("id", self.id), ("group", self.group)) if column]
        named += [("ratedAnswer", self.rated_answer or ""), ("rating", self.rating or "")]
        return {column: f"options.{option}" for option, column in named if column}

    def cap(self, split: Split) -> int | None:
        return self.per_split.get(split) if isinstance(self.per_split, dict) else self.per_split

    def check(self) -> None:
        given = self.wire()
        for option, scorers in SCORERS_OF.items():
            if given.get(option) and self.scorer not in scorers:
                fix = f"set scorer: {' or '.join(scorers)}, or remove it"
                raise BadInput(f"options.{option}: it has no effect on this scorer; {fix}")
        if bool(self.rated_answer) != bool(self.rating):
            fix = "name the column of earlier answers as ratedAnswer, and that of people's verdicts as rating"
            raise BadInput(f"options.{'rating' if self.rating else 'ratedAnswer'}: it is one of a pair; {fix}")
        if self.scale and self.scale[0] >= self.scale[1]:
            raise BadInput("options.scale: give the worst mark and then the best, which is higher, as in [1, 5]")
        try:
            groups = re.compile(self.extract or "()").groups
        except (re.error, RecursionError, OverflowError) as error:
            raise BadInput(f"options.extract: it is no regular expression ({error}); correct it") from None
        if groups != 1:
            fix = "put one pair of brackets around the label, as in '#### (.+)'"
            raise BadInput(f"options.extract: it has {groups} groups; {fix}")
