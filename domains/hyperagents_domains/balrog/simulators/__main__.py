"""Forks a process for each socket that arrives on standard input, and plays one episode there.

The games keep their state in globals: Python's and numpy's generators, and NetHack's C variables.
An episode is JSON lines: a Setup for the Rules and a View, then an action for each further View.
"""

import json
import os
import random
import signal
import socket
import sys
import traceback
from contextlib import closing, suppress
from importlib import import_module
from typing import Any

import numpy

from hyperagents_domains.balrog.simulators.interface import Setup, Simulator

# After this long on one step the simulator counts as hung, and SIGALRM ends it.
STEP_SECONDS = 120


def serve_episode(module: str, connection: socket.socket) -> None:
    def send(reply: Any) -> None:
        signal.alarm(0)
        connection.sendall(json.dumps(reply).encode() + b"\n")

    requests = map(json.loads, connection.makefile("rb"))
    try:
        setup = Setup(**next(requests))
        game = import_module(module)
        random.seed(setup.seed)
        numpy.random.seed(setup.seed)
        signal.alarm(STEP_SECONDS)
        simulator: Simulator = game.start(setup)
        with closing(simulator):
            send({"rules": vars(simulator.rules), "view": vars(simulator.view)})
            for action in requests:
                signal.alarm(STEP_SECONDS)
                simulator.step(action)
                send(vars(simulator.view))
    except ImportError as error:
        send({"error": str(error)})
    except Exception:
        send({"error": f"the simulator failed: {traceback.format_exc(limit=-2)}"})


def main(game: str) -> None:
    module, control = f"{__package__}.{game}", socket.socket(fileno=0)
    with suppress(Exception):  # each episode then gets the same error, and reports it
        import_module(module)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            if os.fork() == 0:
                try:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                    serve_episode(module, connection)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
