"""The paid controls, as agents that answer in place of the seed."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.agents.built_in import shipped
from hyperagents.api.base import Json
from hyperagents.api.controls import DEFAULT_EXAMPLES, ControlType
from hyperagents.api.spend import Spend
from hyperagents.archive.tree import Tree, text_files
from hyperagents.domain import Domain, Task
from hyperagents.domain.traits import takes_one_answer
from hyperagents.records.call import total_spend
from hyperagents.records.trial import TrialRecord
from hyperagents.sandbox.host.environment import Environment
from hyperagents.trials.answering import Anew, Answering
from hyperagents.trials.comparison_data import labelled

FEW_SHOT = "few_shot"
EXAMPLE_CHARACTERS, MOST_LISTED_LABELS = 24_000, 1000
INSTRUCTION = """\
You will get one task as a JSON object. Work out what it asks, and solve it.{labels}
If it helps, reason briefly first. End your reply with one JSON object: {{"response": <your answer>}}"""


def why_inapplicable(type: ControlType, domain: Domain, train: Sequence[Task]) -> str | None:
    if type in ("FewShot", "Vote") and not takes_one_answer(domain):
        return "its tasks take more than one answer in words"
    if type == "FewShot" and not labelled(domain, train):
        return "it has no train labels to show"
    return None


def few_shot_messages(domain: Domain, name: str, train: Sequence[Task], examples: int | None) -> list[Json]:
    """The start of each conversation. Examples come from the front of train, which is a fair sample."""
    known = labelled(domain, train)
    labels = sorted({label for _, label in known})
    are_classes = len(labels) <= min(MOST_LISTED_LABELS, len(known) / 2)
    listed = f"\nThe answer is one of these: {json.dumps(labels, ensure_ascii=False)}" if are_classes else ""
    messages, room = [{"role": "system", "content": INSTRUCTION.format(labels=listed)}], EXAMPLE_CHARACTERS
    # An input that is the same for all, such as a list of labels, is read once with the task itself.
    shared = {key for key, value in known[0][0].inputs.items() if all(t.inputs.get(key) == value for t, _ in known)}
    for task, label in known[: DEFAULT_EXAMPLES if examples is None else examples]:
        inputs = {key: value for key, value in task.inputs.items() if key not in shared} or task.inputs
        question = json.dumps({"domain": name} | inputs, ensure_ascii=False)
        room -= len(question) + len(label)
        if room < 0 and examples is None and len(messages) > 1:
            break
        answer = json.dumps({"response": label}, ensure_ascii=False)
        messages += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return messages


def few_shot_agent(messages: Sequence[Json]) -> Tree:
    return shipped() | text_files({f"{FEW_SHOT}.json": json.dumps(messages)})


@dataclass(frozen=True)
class Voting(Answering):
    """Each sample is a try of its own, with its own limits. The earliest of the commonest answers stands."""

    samples: int = 1

    async def answer(
        self, environment: Environment, position: int, task: Task, anew: Anew | None = None
    ) -> TrialRecord:
        records = [await Answering.answer(self, environment, position, task, anew) for _ in range(self.samples)]
        ballots = [" ".join(each.trial.prediction.casefold().split()) for each in records]
        votes = Counter(
            ballot for ballot, each in zip(ballots, records, strict=True) if ballot and each.trace.answer is not None
        )
        winner = records[ballots.index(votes.most_common(1)[0][0]) if votes else 0]
        calls = [call for each in records for call in each.trace.calls]
        trial = winner.trial.but(
            spend=total_spend(calls),
            usage=sum((each.trial.usage or Spend() for each in records), Spend()),
            seconds=round(sum(each.trial.seconds or 0 for each in records), 3),
        )
        return TrialRecord(trial, winner.trace.but(calls=calls))
