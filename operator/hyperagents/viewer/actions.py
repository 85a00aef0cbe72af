"""Carries out what the page's forms ask for. Answers and errors use the words of those forms."""

import os
import re
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from hyperagents.api.base import ApiModel, BadInput, ShortName
from hyperagents.api.steering import MOST_ADDITIONS, MOST_HINT_CHARACTERS, MOST_HINTS, MOST_QUARANTINED, Steering
from hyperagents.client.run import Run
from hyperagents.viewer.data.grid import sheets

# The labels in run.html.
HINT, FOLDER, PARENT, NAME = "A hint for later edits", "The folder of your own edit", "Its parent", "Its name"
PATIENCE = "End after this many children without a new best"
# The client's advice names flags and fields of a manifest, which the page does not have.
NOT_ON_THE_PAGE = (
    (r"^--out: (.*?) cannot be used as a folder (\(.*\)).*", r"the run's folder \1 cannot be written \2; fix that"),
    (r"^patience is a number", f"“{PATIENCE}”: leave it empty for no limit, or enter a number"),
    (r"^the run already has an edit named", f"“{NAME}”: the run already has another edit named"),
    (r",? or list it in spec\.agent\.mounts", ""),
    (r"^(--\w+|(spec|steering)\.[\w.\[\]]+): ", ""),
)


class Action(ApiModel):
    """What a form sends. Each kind reads the fields that it needs."""

    kind: Literal["hint", "unhint", "quarantine", "release", "add", "patience", "look"]
    text: str = ""
    agent: int | None = None
    folder: str = ""
    name: str = ""
    patience: int | None = None


def read_action(body: bytes) -> Action:
    try:
        return Action.model_validate_json(body)
    except ValidationError as error:
        field = next(iter(error.errors()[0]["loc"]), None)
        if label := {"agent": PARENT, "patience": PATIENCE}.get(str(field)):
            raise _refusal(label, "enter a whole number") from None
        raise BadInput("the server does not understand this request; reload the page") from None


def carry_out(action: Action, run: Run) -> list[str]:
    """Applies the action, and returns notices about files left out of an edit. Repeating an action is safe."""
    try:
        return _steer(action, run)
    except BadInput as error:
        said = str(error)
        for pattern, replacement in NOT_ON_THE_PAGE:
            said = re.sub(pattern, replacement, said)
        raise BadInput(said) from None
    except OSError as error:
        raise BadInput(f"{error.filename or 'a file'} cannot be used ({error.strerror}); fix that") from None


def count_look(run: Run) -> None:
    """Records a look at the test split. If this raises, no test task may be revealed."""
    if not any(split == "test" for _, split in sheets(run.objects)):
        raise BadInput(f"{run.name} has no scored test task to show; they are scored for the verdict")
    run.note_look()


def _steer(action: Action, run: Run) -> list[str]:
    steering = run.spec.steering
    match action:
        case Action(kind="hint"):
            _check_hint(action.text.strip(), steering)
            run.hint(action.text)
        case Action(kind="unhint"):
            if action.text in steering.hints:
                run.unhint(action.text)
        case Action(kind="quarantine", agent=int(agent)):
            if agent not in steering.quarantine and len(steering.quarantine) >= MOST_QUARANTINED:
                raise BadInput(
                    f"a run may have {MOST_QUARANTINED} quarantined agents; release one under Steering first"
                )
            run.quarantine(agent)
        case Action(kind="release", agent=int(agent)):
            if agent in steering.quarantine:
                run.release(agent)
        case Action(kind="add"):
            folder, parent = _folder(action.folder.strip()), _parent(action.agent, run)
            return run.add(folder, parent, _name(action.name.strip(), steering))
        case Action(kind="patience"):
            run.set_patience(action.patience)
        case Action(kind="look"):
            count_look(run)
        case _:
            raise BadInput("the request names no agent; reload the page")
    return []


def _check_hint(text: str, steering: Steering) -> None:
    if not text:
        raise _refusal(HINT, "it is empty; write what later edits should know")
    if len(text) > MOST_HINT_CHARACTERS:
        raise _refusal(HINT, f"it has {len(text):,} characters; shorten it to {MOST_HINT_CHARACTERS:,}")
    if text not in steering.hints and len(steering.hints) >= MOST_HINTS:
        raise _refusal(HINT, f"a run may have {MOST_HINTS} hints; press Withdraw beside one of them first")


def _folder(path: str) -> Path:
    if not os.path.isdir(folder := os.path.expanduser(path)):
        where = "" if os.path.isabs(folder) else f" in {Path.cwd()}"
        raise _refusal(FOLDER, f"there is no folder {path!r:.200}{where}; enter the path of the agent's whole folder")
    return Path(folder)


def _parent(index: int | None, run: Run) -> int:
    agent = next((each for each in run.objects.generations if each.spec.index == index), None)
    if not agent or not agent.status.commit:
        problem = f"agent {index} has no files" if agent else f"there is no agent {index}"
        fix = "enter the number of the agent that you edited, as the tree shows it"
        raise _refusal(PARENT, fix if index is None else f"{problem}; {fix}")
    return agent.spec.index


def _name(name: str, steering: Steering) -> str | None:
    if len(steering.add) >= MOST_ADDITIONS:
        raise BadInput(f"a run may have {MOST_ADDITIONS} of your own edits; start a new run from your folder")
    try:
        return TypeAdapter(ShortName).validate_python(name) if name else None
    except ValidationError:
        form = "up to 40 lower-case letters and digits that begin with a letter, with - between words"
        raise _refusal(NAME, f"{name!r:.80} cannot be used; enter {form}, or leave it empty") from None


def _refusal(label: str, words: str) -> BadInput:
    return BadInput(f"“{label}”: {words}")
