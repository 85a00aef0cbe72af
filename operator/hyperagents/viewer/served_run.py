"""One run as the server holds it: its latest state, and the changes that a page may ask for."""

import copy
import secrets
import threading
from typing import Any

from pydantic import ValidationError

from hyperagents.api.base import ApiModel, BadInput, Json
from hyperagents.client.grid import sheets
from hyperagents.client.open_run import OpenRun
from hyperagents.client.run import Run
from hyperagents.viewer.state import run_state


class Act(ApiModel):
    """What a form sends. Each kind reads the fields that it needs."""

    kind: str
    text: str = ""
    agent: int | None = None
    folder: str = ""
    name: str = ""
    patience: int | None = None


class ServedRun:
    """Its methods block, and threads may share it."""

    def __init__(self, label: str, source: OpenRun) -> None:
        self.label, self.source, self.shows_test = label, source, False
        self._drawing, self._acting = threading.Lock(), threading.Lock()
        self._drawn: tuple[Run, bool | None] | None = None
        self._state: Json = {}

    def state(self, *, has_token: bool) -> Json:
        """Its `version` changes when anything else in it does."""
        with self._drawing:
            # Asked first, so that the read sees the last that an ending engine wrote.
            has_engine = self.source.run.has_engine()
            has_ended = self._drawn is not None and self._drawn[1] != has_engine
            run = self.source.refresh(at_once=has_ended)
            if self._drawn != (run, has_engine):
                self._state = run_state(run, self.source.cost(), has_engine) | {"version": secrets.token_hex(8)}
                self._drawn = run, has_engine
            shows_test = self.shows_test and has_token
            return self._state | {"showsTest": shows_test, "version": f"{self._state['version']}-{shows_test:d}"}

    def document(self, path: str, *, has_token: bool) -> Any:
        return self.source.document(path, with_test=self.shows_test and has_token)

    def act(self, body: bytes) -> None:
        try:
            act = Act.model_validate_json(body)
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadInput(f"{'.'.join(map(str, problem['loc'])) or 'the request'}: {problem['msg']}") from None
        with self._acting:
            # Steering changes the object that it is given, and others are reading this one.
            self._carry_out(act, copy.copy(self.source.run))
            self.source.refresh(at_once=True)

    def _carry_out(self, act: Act, run: Run) -> None:
        match act:
            case Act(kind="hint"):
                run.hint(act.text)
            case Act(kind="quarantine", agent=int(agent)):
                run.quarantine(agent)
            case Act(kind="release", agent=int(agent)):
                run.release(agent)
            case Act(kind="add", agent=int(parent)) if act.folder:
                run.add(act.folder, parent, act.name or None)
            case Act(kind="patience"):
                run.set_patience(act.patience)
            case Act(kind="look"):
                if not self.shows_test:
                    count_look(run)
                    self.shows_test = True
            case _:
                raise BadInput(f"{act.kind!r} is no act, or lacks its agent or folder")


def count_look(run: Run) -> None:
    """Raises unless the look was recorded, and then nothing may be revealed."""
    if not any(split == "test" for _, split in sheets(run.objects)):
        raise BadInput(f"{run.name} has no scored test task to show; they are scored for the verdict")
    run.note_look()
