"""The program's entry: it turns errors and Ctrl-C into exit codes.

It imports the commands late, so that it is ready for Ctrl-C at once.
"""

import os
import shutil
import signal
import sys

from hyperagents.cli import exits

CLEANUP_SECONDS = 120


def __getattr__(name: str) -> object:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hyperagents.cli.app import app

    return app


class _CtrlC:
    """Turns only the first Ctrl-C into an interrupt, so that a second does not stop the cleanup. The third kills.

    SIGTERM and SIGHUP count as the first Ctrl-C, however often they come. Nobody is there to press again, so the
    cleanup then has a time limit.
    """

    def __init__(self) -> None:
        self.pressed = False
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
            signal.signal(signal.SIGINT, self._handle)
        self._stops = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
        for each in self._stops:  # under nohup, SIGHUP stays ignored
            signal.signal(each, self._stop)

    def hand_back(self) -> None:
        for each in () if self.pressed else self._stops:
            signal.signal(each, signal.SIG_DFL)

    def _interrupt_once(self, *_: object) -> None:
        if not self.pressed:
            self.pressed = True
            raise KeyboardInterrupt

    def _stop(self, *_: object) -> None:
        if not self.pressed:
            signal.alarm(CLEANUP_SECONDS)  # unlike Ctrl-C, these do not reach a kubectl that we wait for
        self._interrupt_once()

    def _handle(self, *_: object) -> None:
        self._interrupt_once()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.write(2, b"\nStopping. Press Ctrl-C again to exit without cleaning up.\n")


def main() -> None:
    ctrl_c = _CtrlC()
    try:
        from hyperagents.cli.app import app

        app()
    except KeyboardInterrupt:
        sys.exit(exits.INTERRUPTED)
    except Exception as error:
        # Libraries wrap an interrupt in their own errors, especially while they are being imported.
        sys.exit(exits.INTERRUPTED if ctrl_c.pressed else _report(error))
    finally:
        ctrl_c.hand_back()


def _report(error: Exception) -> int:
    """Prints an expected error and returns its exit code. Any other is raised again."""
    from hyperagents.api.base import BadInput
    from hyperagents.api.progress import Blocked
    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client import full_tmpdir

    message = str(error)
    if isinstance(error, Blocked):
        code = exits.BAD_INPUT if error.problem.reason.is_bad_input else exits.STALLED
    elif isinstance(error, BadInput):
        code = exits.BAD_INPUT
    elif isinstance(error, ImportError) and not shutil.which("git"):
        message, code = "git is not installed; install it", exits.STALLED
    elif isinstance(error, OSError):
        code = exits.FAILED
    elif cause := full_tmpdir.explanation(error):
        message, code = cause, exits.FAILED
    else:
        raise error
    open_console(errors=True).print(plain("error: ", "bold red") + plain(message))
    return code
