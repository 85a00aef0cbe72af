import base64
import json
import math
import struct
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.domain import BadInput, Grade, Stage
from hyperagents_domains.robotics import rewards, weights
from hyperagents_domains.robotics.domain import Robotics, RoboticsOptions

SOURCE = rewards.TRACKING.strip()
SHAPES = {"layers.0.weight": [2, 45], "layers.0.bias": [2], "layers.1.weight": [12, 2], "layers.1.bias": [12]}


def robotics(**options):
    return Robotics(RoboticsOptions.model_validate(options))


def policy(shapes=SHAPES, last=0.5, tail=b"", **changed):
    header, count = {}, 0
    for name, shape in shapes.items():
        start, count = count, count + math.prod(shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [4 * start, 4 * count]} | changed
    text, data = json.dumps(header).encode(), struct.pack(f"<{count}f", *[0.5] * (count - 1), last)
    return base64.b64encode(struct.pack("<Q", len(text)) + text + data + tail).decode()


def test_walking_is_train_and_hopping_is_test_with_the_papers_stages():
    dataset = robotics().load(None, 0)
    assert ["walk forward" in task.inputs["task_description"] for task in dataset.splits["train"]] == [True] * 6
    assert ["jump" in task.inputs["task_description"] for task in dataset.splits["test"]] == [True] * 6
    assert dataset.stages == [Stage(tasks=3, score_above=0), Stage()]
    assert len({seed for task in dataset.splits["train"] for seed in task.hidden["seeds"].values()}) == 12
    assert dataset == robotics().load(None, 0) != robotics().load(None, 1)


def test_options_choose_the_goal_the_stages_and_the_time(tmp_path):
    domain = robotics(train="walkBack", repetitions=2, timeoutSeconds=10_000)
    dataset = domain.load(None, 0)
    assert "backward" in dataset.splits["train"][0].inputs["task_description"]
    assert dataset.stages == [Stage()]
    assert domain.task_timeout_seconds > 10_000
    with pytest.raises(BadInput, match="makes its own tasks"):
        domain.load(tmp_path, 0)


@pytest.mark.parametrize(
    "answer",
    [
        SOURCE,
        f"Taken from the docs:\n```python\n{SOURCE}\n```\nIt should walk.",
        f"```python\n{rewards.ZERO}```\nNo, better:\n```\n{SOURCE}\n```",
        f"Here it is.\n{SOURCE}\nThat's all.",
        SOURCE.replace("\n", "\\n"),
    ],
)
def test_the_reward_is_found_as_models_write_it(answer):
    assert rewards.extract(answer).strip() == SOURCE


def test_sound_source_is_left_as_it_is():
    source = f'SEPARATOR = "\\n"\n{rewards.ZERO}\ndef helper(): pass\n'
    assert rewards.extract(source) == source


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"code": SOURCE}, "must be Python source"),
        ("I cannot say.", "must be Python source"),
        ("def compute_reward(env) return 1", "does not parse"),
        ("def compute_reward(env): return '\0'", "does not parse"),
        ("def compute_reward(env): return " + "-" * 50_000 + "1", "does not parse"),
        ("class A:\n def compute_reward(env): pass", "top level"),
        (SOURCE + "#" * 100_000, "over the limit"),
    ],
    ids=range(7),
)
def test_an_answer_without_a_reward_is_refused(answer, cause):
    with pytest.raises(rewards.BadReward, match=cause):
        rewards.extract(answer)


def test_sound_weights_pass_unchanged():
    assert weights.decode(policy(), [2]) == base64.b64decode(policy())


REFUSED = {
    "nan": (policy(last=math.nan), "NaN or infinity"),
    "infinity": (policy(last=-math.inf), "NaN or infinity"),
    "transposed": (policy(SHAPES | {"layers.0.weight": [45, 2]}), "shape [2, 45]"),
    "missing tensor": (policy({"layers.0.weight": [2, 45]}), "layers.0.bias must be"),
    "extra tensor": (policy(SHAPES | {"more": [1]}), "not the policy's"),
    "integers": (policy(dtype="I32"), "32-bit floats"),
    "overlapping": (policy(data_offsets=[0, 8]), "offsets"),
    "trailing bytes": (policy(tail=b"x"), "bytes of data"),
    "pickle": (base64.b64encode(b"\x80\x04\x95\x05\x00\x00\x00\x00\x00\x00\x00}\x94.").decode(), "not a safetensors"),
    "no file": ("", "not a safetensors"),
    "not text": (7, "not a safetensors"),
}


@pytest.mark.parametrize(("encoded", "cause"), REFUSED.values(), ids=REFUSED)
async def test_bad_weights_never_reach_the_sandbox(encoded, cause):
    domain = robotics(hiddenLayers=[2])

    class NoSandbox:
        put = None

    grade = await domain.grade(domain.load(None, 0).splits["train"][0], {"weights": encoded}, NoSandbox())
    assert (grade.score, grade.valid) == (0, False)
    assert cause in grade.feedback


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from([*SHAPES, "dtype", "shape", "data_offsets"]), inner)
    ),
    max_leaves=10,
)


@given(st.sampled_from(["dtype", "shape", "data_offsets"]), JSON)
def test_any_other_header_is_refused_without_a_crash(field, value):
    with pytest.raises(weights.BadWeights):
        weights.decode(policy(last=math.nan, **{field: value}), [2])


def test_results_keep_the_reward_and_not_the_weights():
    domain = robotics()
    assert domain.shown({"reward": SOURCE, "weights": policy()}) == SOURCE


def test_domain_check_wants_tracking_above_zero_and_standing_and_both_trained():
    check = robotics().check_grades
    assert check(Grade(0.6), Grade(0.4)) is None
    assert check(None, Grade(0.4)) is None
    assert "raise options.robots" in check(Grade(0.6), Grade(0.58))
    assert "standing still" in check(Grade(0.42), Grade(0.1))
    assert "zero reward gives no policy" in check(Grade(0.6), Grade(0, valid=False))


def test_the_worker_imports_neither_the_simulation_nor_its_libraries():
    listing = "import sys, hyperagents_domains.robotics.domain; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "genesis", "safetensors"} & set(modules)
