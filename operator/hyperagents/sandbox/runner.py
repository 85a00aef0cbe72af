"""Calls an agent inside the sandbox, from its repository's folder. Standard library of Python 3.9 only.

runner.py check              import both agents
runner.py meta HISTORY_FILE  one JSON line in: the arguments of MetaAgent.forward
runner.py task HISTORY_FILE  for each JSON line of inputs, one JSON line out with the prediction
"""

import json
import os
import sys
from importlib import import_module
from typing import Any

# The key selects the model, whatever a request names. litellm sends this name to OPENAI_BASE_URL.
MODEL = "openai/hyperagents"


def agent_class(role: str) -> Any:
    found = getattr(import_module(f"{role}_agent"), f"{role.title()}Agent")
    if not callable(getattr(found, "forward", None)):
        raise TypeError(f"{role.title()}Agent has no method forward")
    return found


def main(mode: str, history_file: str = "") -> None:
    # Whatever the agent prints or reads must not mix with the lines that the worker exchanges with us.
    requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[0] = os.getcwd()

    def reply(value: Any) -> None:
        sys.stdout.flush()
        print(json.dumps(value, default=str, allow_nan=False), file=replies, flush=True)

    if mode == "check":
        agent_class("meta")
        agent_class("task")
        reply(True)
    else:
        agent = agent_class(mode)(model=MODEL, chat_history_file=history_file)
        for line in requests:
            if mode == "meta":
                agent.forward(**json.loads(line))
                reply(True)
            else:
                returned = agent.forward(json.loads(line))
                if not isinstance(returned, (tuple, list)) or len(returned) != 2:
                    raise TypeError("TaskAgent.forward must return (prediction, history)")
                reply(returned[0])
    os._exit(0)  # threads that the agent left behind must not keep us


if __name__ == "__main__":
    main(*sys.argv[1:])
