"""One run as the server holds it: its latest state, and the changes that a page may ask for."""

import copy
import secrets
import threading
from typing import Any

from hyperagents.api.base import Json
from hyperagents.client.run import Run
from hyperagents.viewer.actions import carry_out, read_action
from hyperagents.viewer.data.open_run import OpenRun
from hyperagents.viewer.state import run_state
from hyperagents.viewer.steering_state import answer, steering_state


class ServedRun:
    """Its methods block, and threads may share it."""

    def __init__(self, label: str, source: OpenRun) -> None:
        self.label, self.source, self.shows_test = label, source, False
        self._drawing, self._acting = threading.Lock(), threading.Lock()
        self._drawn: tuple[Run, bool | None] | None = None
        self._state: Json = {}

    def state(self) -> Json:
        """The page's state. Its `version` changes whenever anything else in it does."""
        with self._drawing:
            # Check for the engine before reading, so that the read includes an exiting engine's last write.
            has_engine = self.source.run.has_engine()
            has_ended = self._drawn is not None and self._drawn[1] != has_engine
            run = self.source.refresh(at_once=has_ended)
            if self._drawn != (run, has_engine):
                live = {"steering": steering_state(run, has_engine), "version": secrets.token_hex(8)}
                self._state = run_state(run, self.source.cost(), has_engine, self.source.line()) | live
                self._drawn = run, has_engine
            shows_test = self.shows_test
            return self._state | {"showsTest": shows_test, "version": f"{self._state['version']}-{shows_test:d}"}

    def document(self, path: str) -> Any:
        return self.source.document(path, with_test=self.shows_test)

    def act(self, body: bytes) -> Json:
        """Returns what the form should say."""
        action = read_action(body)
        with self._acting:
            before, left_out = self.source.refresh(at_once=True), []
            if action.kind != "look" or not self.shows_test:
                # Steering changes the Run that it is given, and other threads are reading this one.
                left_out = carry_out(action, copy.copy(before))
            self.shows_test |= action.kind == "look"
            run = self.source.refresh(at_once=True)
            has_changed = bool(before.spec.in_force.changes_to(run.spec.in_force))
            return answer(action.kind, run, run.has_engine(), left_out, has_changed=has_changed)
