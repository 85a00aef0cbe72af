"""Which of an export's ratings is people's opinion of a reply, and what each of its values means."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from hyperagents.domain import BadInput, did_you_mean
from hyperagents_domains.tables import listed
from hyperagents_domains.traces.entries import Rating
from hyperagents_domains.traces.formats.messages import text_of
from hyperagents_domains.traces.masking import Masker
from hyperagents_domains.traces.options import TracesOptions
from hyperagents_domains.traces.recording import Turn

Value = float | str
Standing = Literal["rejected", "approved", "unrated"]
MOST_NAMES, MOST_VALUES = 200, 200
APPROVING = (
    *("true", "yes", "up", "thumbs up", "thumb up", "thumbsup", "upvote", "👍", "like", "liked", "good", "great"),
    *("positive", "helpful", "correct", "pass", "passed", "approve", "approved", "accepted", "satisfied", "resolved"),
)
REJECTING = (
    *("false", "no", "down", "thumbs down", "thumb down", "thumbsdown", "downvote", "👎", "dislike", "disliked", "bad"),
    *("poor", "negative", "unhelpful", "not helpful", "incorrect", "wrong", "fail", "failed", "reject", "rejected"),
    *("dissatisfied", "unsatisfied", "unresolved"),
)
WORDS = (
    dict.fromkeys(APPROVING, True)
    | dict.fromkeys(REJECTING, False)
    | dict.fromkeys(("neutral", "mixed", "unsure", "skip", "skipped", "none"))
)
# These answer a question, so their meaning depends on the rating's name.
ANSWERS = ("true", "false", "yes", "no")
OF_APPROVAL = re.compile(
    r"thumb|feedback|rating|vote|like|helpful|useful|satisf|csat|approv|accept|prefer|\bstars?\b|correct|accura|quality"
    r"|good|resolved|\bweight\b|^((user|human) )?score$"
)
OF_FAULT = re.compile(
    r"(?<!up )down|dislik|dissatis|\bun(help|satis|resol|safe)|\bin(correct|accura)|\bnot?\b|\bbad|wrong|negativ|reject"
    r"|error|fail|toxic|harm|halluc|flag|escalat|complain|frustrat"
)
OF_MARKS = re.compile(r"\bstars?\b|rating|csat|satisf|quality")


@dataclass(frozen=True)
class Opinion:
    """What people made of one recorded reply."""

    standing: Standing = "unrated"
    comment: str = ""
    correction: str | None = None


@dataclass(frozen=True)
class Feedback:
    name: str = ""
    meanings: Mapping[Value, bool | None] = field(default_factory=dict)
    """Whether each value approves. None is neither."""
    has_other_values: bool = False
    """Whether a value that is not among those rejects."""

    def opinion_of(self, turn: Turn) -> Opinion:
        """A correction rejects the reply, unless a person approved it. Ratings that contradict each other cancel."""
        by_people = [each for each in turn.ratings if not each.is_automatic]
        own = [each for each in by_people if each.name == self.name or each.value is None or each.correction]
        values = [value for each in own if each.name == self.name and (value := value_of(each.value)) is not None]
        said = {self.meanings.get(value, False if self.has_other_values else None) for value in values} - {None}
        unchanged = ("", *(text_of(each).strip() for each in turn.reply.messages[-1:]))
        corrections = [text for each in own if (text := (each.correction or "").strip()) not in unchanged]
        standing: Standing = "unrated"
        if said == {True}:
            standing = "approved"
        elif said == {False} or corrections:
            standing = "rejected"
        comment = "\n".join(dict.fromkeys(filter(None, (each.comment.strip() for each in own))))
        return Opinion(standing, comment, corrections[-1] if corrections else None)

    def in_words(self) -> str:
        values = {
            verb: listed([_shown(value) for value, its in self.meanings.items() if its is meaning])
            for verb, meaning in (("approves", True), ("rejects", False), ("is neither", None))
        }
        if self.has_other_values:
            values["rejects"] = "any other value"
        return f"the rating {self.name!r}: " + "; ".join(f"{each} {verb}" for verb, each in values.items() if each)


class SeenRatings:
    def __init__(self) -> None:
        self._values: dict[str, Counter[Value]] = defaultdict(Counter)
        self.automatic: set[str] = set()

    def add(self, rating: Rating) -> None:
        if rating.is_automatic:
            if len(self.automatic) < MOST_NAMES:
                self.automatic.add(rating.name)
            return
        if (value := value_of(rating.value)) is None or rating.correction == rating.value:
            return
        if rating.name in self._values or len(self._values) < MOST_NAMES:
            values = self._values[rating.name]
            if value in values or len(values) < MOST_VALUES:
                values[value] += 1

    @property
    def names(self) -> list[str]:
        """Of the ratings that people gave, the commonest first."""
        return sorted(self._values, key=lambda name: (-self._values[name].total(), name))

    @property
    def candidates(self) -> list[str]:
        """Those that plainly say whether a reply was good, by their names or by their values."""
        found = [name for name in self.names if _is_about_approval(name, self._values[name])]
        return [name for name in found if _meanings(name, self._values[name]) is not None] or found

    def feedback(self, options: TracesOptions) -> Feedback:
        if not (name := self._guessed() if options.feedback is None else options.feedback):
            if options.approved:
                raise BadInput("options.approved: it lists the values of a rating; name that in options.feedback")
            return Feedback()
        if name not in self._values:
            raise BadInput(f"options.feedback: {self._why_absent(name)}")
        values = self._values[name]
        if options.approved:
            approving = {value: True for each in options.approved if (value := value_of(each)) is not None}
            if approving.keys().isdisjoint(values):
                raise BadInput(f"options.approved: {name!r} has none of these; its values are {_all_shown(values)}")
            return Feedback(name, approving, has_other_values=True)
        if (meanings := _meanings(name, values)) is None:
            raise BadInput(
                f"options.feedback: the rating {name!r} has the values {_all_shown(values)}, and it is not plain which "
                "of them approve of a reply; list those in options.approved, or set options.feedback to another rating"
            )
        return Feedback(name, meanings)

    def _guessed(self) -> str:
        if len(found := self.candidates) > 1:
            raise BadInput(f"options.feedback: people gave the ratings {listed(found)}; name the one to use")
        return found[0] if found else ""

    def _why_absent(self, name: str) -> str:
        if name in self.automatic:
            others = f"name one that people gave ({listed(self.names)})" if self.names else "remove the option"
            return f"a model or a program gave the scores named {name!r}, and the judge needs people's; {others}"
        if self.names:
            return f"no turn has the rating {name!r}; {did_you_mean(name, self.names)}"
        return (
            f"no turn has the rating {name!r}, or any other by a person; export the ratings too, or remove the option"
        )


def value_of(given: float | bool | str | None) -> Value | None:
    """A number, or plain words in lower case. None if it says nothing. Messages quote it, so it is masked."""
    if given is None or isinstance(given, bool):
        return None if given is None else str(given).lower()
    with suppress(ValueError, OverflowError):
        return number if math.isfinite(number := float(given)) else None
    return _words(Masker().masked(str(given)))[:80] or None


def _words(text: str) -> str:
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[-_./]", " ", text).casefold().split())


def _is_about_approval(name: str, values: Counter[Value]) -> bool:
    if all(value in WORDS and value not in ANSWERS for value in values):
        return not OF_FAULT.search(_words(name)) and "sentiment" not in _words(name)
    is_free_text = all(isinstance(value, str) and value not in WORDS for value in values) and len(values) > 10
    return bool(OF_APPROVAL.search(_words(name))) and not (OF_FAULT.search(_words(name)) or is_free_text)


def _meanings(name: str, values: Counter[Value]) -> dict[Value, bool | None] | None:
    """None if the values could be read in more than one way."""
    words, numbers = [v for v in values if isinstance(v, str)], sorted(v for v in values if not isinstance(v, str))
    depends_on_name = bool(numbers) or any(word in ANSWERS for word in words)
    if any(word not in WORDS for word in words) or (depends_on_name and OF_FAULT.search(_words(name))):
        return None
    meanings: dict[Value, bool | None] = {word: WORDS[word] for word in sorted(words)}
    if not numbers:
        return meanings
    low, high = numbers[0], numbers[-1]
    # Where several people rated one reply, an export may give their mean.
    are_votes = sum(values[each] for each in (-1, 0, 1)) >= 0.8 * sum(values[each] for each in numbers)
    if numbers == [1] and OF_MARKS.search(_words(name)) and "thumb" not in _words(name):
        return None  # a thumb up, or one star
    if low >= -1 and high <= 1 and are_votes:
        worst, best = (-1 if low < 0 else 0), 1
    elif low >= 1 and 4 <= high <= 5:
        worst, best = 2, 4
    else:
        return None
    return meanings | {each: True if each >= best else False if each <= worst else None for each in numbers}


def _shown(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _all_shown(values: Counter[Value]) -> str:
    return listed([_shown(each) for each in sorted(values, key=lambda value: (isinstance(value, str), value))], 12)
