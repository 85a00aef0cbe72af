"""Which paid controls apply to a domain, and the agent of the FewShot control."""

import json
from collections.abc import Sequence

from hyperagents.agents.few_shot import FewShotAgent, question_for
from hyperagents.agents.placeholders import as_text
from hyperagents.api.base import Json
from hyperagents.api.controls import DEFAULT_EXAMPLES, ControlType
from hyperagents.domain import Domain, Task
from hyperagents.domain.traits import takes_one_answer
from hyperagents.records.media import ImagePart, Turns, fit_as_examples, for_agent, images_in, is_chat
from hyperagents.trials.comparison_data import labelled

EXAMPLE_CHARACTERS, MOST_LISTED_LABELS = 24_000, 1000
INSTRUCTION = """\
You will get one task as {form}. Work out what it asks, and solve it.{labels}
If it helps, reason briefly first. End your reply with one JSON object: {{"response": <your answer>}}"""


def why_inapplicable(type: ControlType, domain: Domain, train: Sequence[Task]) -> str | None:
    if type in ("FewShot", "Vote") and not takes_one_answer(domain):
        return "its tasks take more than one answer in words"
    if type == "FewShot" and not labelled(domain, train):
        return "it has no train labels to show"
    return None


def few_shot_agent(domain: Domain, name: str, train: Sequence[Task], examples: int | None) -> FewShotAgent:
    """Examples come from the front of train, which is a fair sample."""
    known = labelled(domain, train)
    labels = sorted({label for _, label in known})
    are_classes = len(labels) <= min(MOST_LISTED_LABELS, len(known) / 2)
    listed = f"\nThe answer is one of these: {json.dumps(labels, ensure_ascii=False)}" if are_classes else ""
    first = known[0][0].inputs
    form = "a chat, which ends with a JSON object" if any(map(is_chat, first.values())) else "a JSON object"
    form += ", with images" if images_in(first) else ""
    shown, images, room = list[Turns](), list[Json](), EXAMPLE_CHARACTERS
    # An input that is the same for all, such as a list of labels, is read once with the task itself.
    shared = {key for key, value in known[0][0].inputs.items() if all(t.inputs.get(key) == value for t, _ in known)}
    for task, label in known[: DEFAULT_EXAMPLES if examples is None else examples]:
        inputs = {key: value for key, value in task.inputs.items() if key not in shared} or task.inputs
        question = question_for({"domain": name} | for_agent(inputs, ImagePart))
        room -= sum(len(as_text(each.get("content"))) for each in question) + len(label)
        images += images_in(inputs)
        if (room < 0 or not fit_as_examples(images)) and examples is None and shown:
            break
        answer = json.dumps({"response": label}, ensure_ascii=False)
        shown.append(Turns([*question, {"role": "assistant", "content": answer}]))
    return FewShotAgent(INSTRUCTION.format(form=form, labels=listed), shown, lambda digest: domain.attachment(digest))
