"""Whole runs on images and chats."""

import json

import pytest

import hyperagents
from hyperagents.agents.built_in import shipped
from hyperagents.api.spec import Model
from hyperagents.archive.tree import write_tree
from hyperagents.gateway.providers import vision
from hyperagents.viewer.data.documents import Documents, Hidden, select_documents
from support.images import numbers_in, opened, square
from support.manifests import BUDGET
from support.provider import replying

pytestmark = pytest.mark.in_process
SPLITS = ["train"] * 4 + ["validation"] * 2 + ["test"] * 2
ROWS = [{"scan": square(n), "label": "ab"[n % 2], "split": split} for n, split in enumerate(SPLITS)]
CHAT = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hi"},
    {"role": "user", "content": "So?"},
]
NO_CONTROLS = {"verdict": {"controls": []}}


def evolve(agent, provider, out, rows=ROWS, **arguments):
    usual = {"model": provider.model("task"), "meta_model": provider.model("meta"), "budget": BUDGET, "generations": 1}
    return hyperagents.evolve(agent, rows, out=out, progress=False, **usual | {"spec": NO_CONTROLS} | arguments)


def asked(provider, model):
    """Without the probes for vision."""
    own = (each["messages"] for each in provider.requests if each["model"] == model)
    return [messages for messages in own if "this image's colour" not in json.dumps(messages)]


def test_examples_and_controls_show_images_and_the_page_guards_those_of_test(tmp_path, provider):
    def answer(request):
        numbers = numbers_in(request["messages"])
        is_child = len(numbers) > 1 and request["messages"][0]["content"] == "Sort."
        return replying("stop", "ab"[numbers[-1] % 2] if is_child else "a")

    provider.fault_for = answer
    spec = {"verdict": {"controls": [{"type": "FewShot"}, {"type": "Vote"}]}}
    run = evolve("Sort.", provider, tmp_path / "out", preset="examples", spec=spec)
    requests = asked(provider, "task")
    assert all(set(numbers_in(each)[:-1]) <= {0, 1, 2, 3} and numbers_in(each) for each in requests)
    few_shot = [numbers_in(each) for each in requests if "with images" in each[0]["content"]]
    assert sorted(map(sorted, few_shot)) == [[0, 1, 2, 3, 6], [0, 1, 2, 3, 7]]
    assert run.messages(ROWS[7]) in requests
    *examples, own = numbers_in(run.messages(ROWS[7]))
    assert own == 7
    assert sorted(examples) in ([1], [3], [1, 3])  # the failures among the train tasks that the edit aims at
    assert len(list((run.save(tmp_path / "saved") / "example-images").iterdir())) == len(examples)
    assert len(list(tmp_path.glob("out/data/*/attachments/*"))) == 8
    assert not [path for path in tmp_path.glob("out/**/*.json*") if b"base64," in path.read_bytes()]

    saved = run.read(select_documents, False)
    shown = [opened(url).getpixel((0, 0))[0] for path in saved if path.startswith("images/") for url in saved[path]]
    assert sorted(shown) == [0, 1, 2, 3, 4, 5]

    async def of_test(objects, store, with_test):
        return await Documents(objects).read(store, "images/tasks/test/0", with_test=with_test)

    assert run.read(of_test, True)[0].startswith("data:image/png;base64,")
    with pytest.raises(Hidden):
        run.read(of_test, False)


def refusing_images(model):
    refusal = {"status": 400, "message": "image input is not supported"}
    return lambda request: refusal if request["model"] == model and numbers_in(request["messages"]) else None


@pytest.mark.parametrize("sees", [True, False])
def test_an_editor_with_vision_sees_failed_train_images(tmp_path, provider, sees):
    provider.fault_for = refusing_images(None if sees else "meta")
    evolve("Sort.", provider, tmp_path / "out")
    (briefing,) = asked(provider, "meta")
    assert sorted(numbers_in(briefing)) == ([0, 1, 2, 3] if sees else [])


def test_messages_fills_an_images_placeholder_as_the_run_did(tmp_path, provider):
    row = ROWS[0] | {"chat": [*CHAT, {"role": "assistant", "content": "a"}]}
    run = evolve("Sort {scan}.", provider, tmp_path / "out", [row], generations=0)
    assert [run.messages(row)] == asked(provider, "task")
    assert run.messages(row)[:3] == [{"role": "system", "content": "Sort [image]."}, *CHAT[:2]]


def test_a_judge_sees_the_tasks_image(tmp_path, provider):
    provider.fault_for = lambda request: replying("stop", "CORRECT")
    evolve("Sort.", provider, tmp_path / "out", ROWS[:2], generations=0, options={"scorer": "judge"})
    assert sorted(map(numbers_in, asked(provider, "meta"))) == [[0], [1]]


def test_a_task_model_without_vision_is_refused_before_any_trial(tmp_path, provider):
    provider.fault_for = refusing_images("task")
    with pytest.raises(hyperagents.RunStopped, match=r"does not see them.*image input is not supported"):
        evolve("Sort.", provider, tmp_path / "out")
    assert not asked(provider, "task")


def test_the_built_in_agents_get_images_and_chats(tmp_path, provider):
    write_tree(shipped(), tmp_path / "agent")
    rows = [row | {"chat": CHAT} for row in ROWS[:2]]
    evolve(tmp_path / "agent", provider, tmp_path / "out", rows)
    trials = asked(provider, "task")
    assert sorted(map(numbers_in, trials)) == [[0], [1]]
    assert all(each[1:3] == CHAT[:2] and each[3]["content"][1]["text"] == "So?" for each in trials)
    assert sorted(numbers_in(asked(provider, "meta")[0])) == [0, 1]


def test_a_command_gets_an_image_as_a_file(tmp_path, provider):
    (agent := tmp_path / "agent").mkdir()
    (agent / "size.sh").write_text('head -c 4 "$1" | tail -c 3\n')
    spec = NO_CONTROLS | {"agent": {"command": ["sh", "size.sh", "{scan}"]}}
    run = evolve(agent, provider, tmp_path / "out", [ROWS[0] | {"label": "PNG"}], generations=0, spec=spec)
    assert run.trials()["score"].to_pylist() == [1]


def test_litellms_table_speaks_only_for_hosted_models():
    assert vision.listed_vision(Model(name="openai/gpt-4o")) is True
    assert vision.listed_vision(Model(name="openai/gpt-4o", api_base="http://127.0.0.1:1/v1")) is None


def test_an_image_reaches_an_agent_with_tools_and_a_user_in_trials_and_drafts(tmp_path, provider):
    def file_under(letter: str) -> str:
        """Files the scan."""
        return "Filed."

    def metric(row, answer, trajectory):
        return [call.arguments["letter"] for call in trajectory.tool_calls] == [row["label"]]

    def answer(request):
        messages = request["messages"]
        if request["model"] == "meta":
            return replying("stop", '<file name="prompt.md">Look, and file it.</file>')
        if request["model"] == "user":
            return replying("stop", "[END]" if len(messages) > 2 else "Please file my scan.")
        if messages[-1]["role"] == "tool" or not numbers_in(messages):
            return replying("stop", "Done.")
        letter = "ab"[numbers_in(messages)[0] % 2] if "Look" in messages[0]["content"] else "a"
        function = {"name": "file_under", "arguments": json.dumps({"letter": letter})}
        message = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
        return replying("tool_calls", message=message)

    provider.fault_for = answer
    talk = {"tools": [file_under], "user": "{wish}", "user_model": provider.model("user"), "metric": metric}
    rows = [row | {"wish": f"You want scan {n} filed."} for n, row in enumerate(ROWS)]
    run = evolve("File it.", provider, tmp_path / "out", rows, inputs=["scan"], **talk)
    assert (run.verdict.seed_score, run.verdict.best_score) == (0.5, 1)
    assert [row["score"] for row in run.trials().to_pylist() if row["purpose"] == "draft"] == [1] * 4
    assert sorted(numbers_in(asked(provider, "meta")[0])) == [1, 3]
    assert not any(map(numbers_in, asked(provider, "user")))
