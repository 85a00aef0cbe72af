"""Reward functions as source: the ones that we supply, and the one in an agent's answer."""

import ast
import re
from collections.abc import Iterator
from typing import Any

MOST_CHARACTERS = 100_000
FENCED = re.compile(r"^```\w*[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)
START = re.compile(r"^(from \S+ import |import |def )", re.MULTILINE)
END = re.compile(r"return \(?total_reward, *reward_components, *reward_scales\)?")

# Unhelpful on purpose, as in the paper: it only shows the format.
DEFAULT = '''\
import torch


def compute_reward(env):
    """Returns a reward for each robot, a dict of its components, and a dict of their scales."""
    reward_components = {
        "yaw_rate": torch.exp(-4 * (env.commands[:, 2] - env.base_ang_vel[:, 2]) ** 2),
        "height": (env.base_pos[:, 2] - 0.3) ** 2,
    }
    reward_scales = {"yaw_rate": 0.2, "height": -1.0}
    total_reward = sum(reward_scales[name] * value for name, value in reward_components.items())
    return total_reward, reward_components, reward_scales
'''

# Without the penalty for jerks, a briefly trained policy moves only by its exploration noise, and stands still when it
# is measured.
TRACKING = """\
import torch


def compute_reward(env):
    commanded = env.commands[:, 0]
    reward_components = {
        "tracking": commanded.abs() - (commanded - env.base_lin_vel[:, 0]).abs(),
        "upright": 1 - (env.base_euler[:, :2] / 10).square().sum(dim=1),
        "jerks": (env.actions - env.last_actions).square().sum(dim=1),
    }
    reward_scales = {"tracking": 10.0, "upright": 2.2, "jerks": -0.08}
    total_reward = sum(reward_scales[name] * value for name, value in reward_components.items())
    return total_reward, reward_components, reward_scales
"""

ZERO = """\
import torch


def compute_reward(env):
    return torch.zeros(env.num_envs, device=env.device), {}, {}
"""


class BadReward(Exception):
    pass


def extract(answer: Any) -> str:
    """The source that defines `compute_reward`, which may stand in prose or a code fence. It is parsed, never run."""
    if not isinstance(answer, str) or "def compute_reward" not in answer:
        raise BadReward("the answer must be Python source that defines compute_reward(env)")
    if len(answer) > MOST_CHARACTERS:
        raise BadReward(f"the answer is over the limit of {MOST_CHARACTERS:,} characters")
    fault = "compute_reward must be defined at the top level"
    # Models often escape their line breaks twice.
    for source in (*_candidates(answer), *_candidates(answer.replace("\\n", "\n"))):
        try:
            statements = ast.parse(source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            fault = f"the reward function does not parse: {error}"
        else:
            if any(isinstance(node, ast.FunctionDef) and node.name == "compute_reward" for node in statements):
                return source
    raise BadReward(fault)


def _candidates(text: str) -> Iterator[str]:
    yield text
    yield from reversed(FENCED.findall(text))
    if (start := START.search(text)) and (end := END.search(text, start.start())):
        yield text[start.start() : end.end()]
