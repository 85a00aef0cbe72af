"""Calls an agent inside the sandbox, from its repository's folder. Standard library of Python 3.9 only.

runner.py check MODULE...     import these
runner.py find PROGRAM        say what keeps it from being started, if anything does
runner.py MODULE HISTORY_FILE for each JSON line of arguments, one JSON line out with what the module answers
runner.py template SOCKET     load libraries once, then fork a runner for each request of the server's
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

# The key selects the model, whatever a request names. litellm sends this name to OPENAI_BASE_URL.
MODEL = "openai/hyperagents"
CLASSES = {
    "task_agent": "TaskAgent",
    "meta_agent": "MetaAgent",
    "meta_reflection": "MetaAgent",
    "meta_examples": "MetaAgent",
    "coding_agent": "CodingAgent",
}
COMMON = ("dataclasses", "encodings.idna", "http.client", "logging", "pathlib", "subprocess", "urllib.request")
# Libraries to preload. They are slow to import, and are known to read no API key while importing.
LIBRARIES = ("openai", "litellm", "pydantic", "httpx", "requests", "numpy", "pandas")


def entry_point(module: str) -> Any:
    """An agent's class, or else the function that has its module's name."""
    found = getattr(import_module(module), CLASSES.get(module, module))
    if not callable(getattr(found, "forward", None) if module in CLASSES else found):
        raise TypeError(f"{CLASSES[module]} has no method forward" if module in CLASSES else f"{module} is no function")
    return found


def answerer(module: str, history_file: str) -> Callable[[Any], Any]:
    found = entry_point(module)
    agent = found(model=MODEL, chat_history_file=history_file) if module in CLASSES else None

    def answer(arguments: Any) -> Any:
        if agent is None:
            if "random_seed" in arguments:
                import_module("random").seed(arguments.pop("random_seed"))
            return found(*arguments.values())
        if module != "task_agent":
            agent.forward(**arguments)
            return True
        returned = agent.forward(arguments)
        if not isinstance(returned, (tuple, list)) or len(returned) != 2:
            raise TypeError("TaskAgent.forward must return (prediction, history)")
        return returned[0]

    return answer


def main(mode: str, *rest: str) -> None:
    # Whatever the agent prints or reads must not mix with the lines that the worker exchanges with us.
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[0] = os.getcwd()

    def reply(value: Any) -> None:
        sys.stdout.flush()
        print(json.dumps(value, default=str, allow_nan=False), file=replies, flush=True)

    if mode == "check":
        for module in rest:
            entry_point(module)
        reply(True)
    else:
        answer = answerer(mode, *rest)
        for line in requests:
            reply(answer(json.loads(line)))
    os._exit(0)  # do not wait for threads that the agent left running


def why_unstartable(program: str) -> str | None:
    from shutil import which

    if not (path := which(program)):
        if "/" in program and os.path.isfile(program):
            return f"{program!r} has no run bit"
        return f"there is no program {program!r}"
    if not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        line = file.readline(256)
    if not line.startswith(b"#!"):
        return None if b"\0" in line else f"{program!r} does not begin with a #! line"
    if line.endswith(b"\r\n"):
        return f"{program!r} has Windows line endings"
    words = [word for word in os.fsdecode(line[2:]).split() if not word.startswith("-") and "=" not in word]
    for interpreter in words[: 2 if words and words[0].endswith("/env") else 1]:
        if not which(interpreter):
            return f"there is no program {interpreter!r}, which {program!r} needs"
    return None


def load_libraries() -> None:
    import contextlib
    import pathlib
    import re

    source = b"\n".join(path.read_bytes() for path in pathlib.Path().rglob("*.py") if path.is_file())
    named = {name.decode() for name in re.findall(rb"(?m)^[ \t]*(?:from|import) +(\w+)", source)}
    before, own = set(sys.modules), {name.partition(".")[0] for name in os.listdir()}
    for name in (*COMMON, *(name for name in LIBRARIES if name in named)):
        with contextlib.suppress(ImportError):
            import_module(name)
    if own & (sys.modules.keys() - before):
        sys.exit("the agent has a module of its own by the name of one that is loaded")


def fork_runners(descriptor: int) -> list[str]:
    """Returns only in a new runner, with its arguments. No agent code runs in the template itself."""
    import gc
    import socket
    import threading

    gc.disable()
    load_libraries()
    if threading.active_count() > 1:
        sys.exit("a library has started threads, so forking is not safe")
    gc.freeze()
    gc.enable()
    print("ready", flush=True)
    with socket.socket(fileno=descriptor) as server:
        while True:
            message, pipes, _, _ = socket.recv_fds(server, 2**21, 3)
            if not message:
                sys.exit()
            if not (parent := os.fork()):
                break
            for pipe in pipes:
                os.close(pipe)
            os.waitpid(parent, 0)
        if os.fork():
            os._exit(0)  # the runner thus becomes the server's own child
        os.setsid()
        server.send(str(os.getpid()).encode())
    request = json.loads(message)
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    os.chdir(request["cwd"])
    os.environ.update(request["env"])
    sys.dont_write_bytecode = False  # so that only the first tasks compile the agent
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    return list(request["argv"][2:])


if __name__ == "__main__":
    if sys.argv[1:] == ["template"]:
        sys.exit("this system cannot fork runners")
    if sys.argv[1] == "find":
        sys.exit(why_unstartable(sys.argv[2]))
    main(*(fork_runners(int(sys.argv[2])) if sys.argv[1] == "template" else sys.argv[1:]))
