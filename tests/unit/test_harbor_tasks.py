"""Reading Harbor's task folders and rewards."""

from pathlib import Path

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.container import Container, TaskContainers
from hyperagents.domain import Completed
from hyperagents_domains.harbor import rewards
from support.container_tasks import SEPARATE, by_id, write_task
from support.container_world import IMAGE


def test_a_harbor_task_keeps_its_settings_and_shows_only_its_instruction(load_dataset, tmp_path):
    toml = '[agent]\ntimeout_sec = 90.5\nnetwork_mode = "allowlist"\nallowed_hosts = ["a.test"]\n'
    toml += '[verifier.environment]\ndocker_image = "other"\nallow_internet = false\n'
    environment = 'memory = "2G"\ncpus = 0.5\nworkdir = "/w"\nenv = {A = "${GIVEN}", B = "${UNSET:-b}"}'
    folder = write_task(
        tmp_path / "tasks/set/one", IMAGE, "<!-- canary 1 -->\n\nDo it.\n", toml=toml, environment=environment
    )
    options = {"env": {"GIVEN": "a"}}
    (task,) = by_id(load_dataset("harbor", tmp_path / "tasks", options=options)).values()
    assert (task.id, task.inputs) == ("set/one", {"instruction": "Do it."})
    assert task.containers == TaskContainers(
        agent=Container(image=IMAGE, workdir="/w", cpus=0.5, memory_mb=2048, env={"GIVEN": "a", "A": "a", "B": "b"}),
        verifier=Container(image="other", env={"GIVEN": "a"}),
        seconds=91,
        hosts={"agent": ["a.test"], "verify": []},
    )
    for line_end in ("\r\n", "\r"):
        for file in (folder / "task.toml", folder / "instruction.md"):
            file.write_bytes(file.read_text("utf-8-sig").replace("\n", line_end).encode("utf-8-sig"))
        assert by_id(load_dataset("harbor", tmp_path / "tasks", options=options)) == {task.id: task}


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("task.toml", '[[steps]]\nname = "one"', "several steps"),
        ("task.toml", '[agent]\nuser = "guest"', "a user other than root"),
        ("task.toml", '[[artifacts]]\nsource = "/a"\nservice = "db"', "several services"),
        ("task.toml", '[[environment.mcp_servers]]\nname = "m"', "MCP servers"),
        ("task.toml", '[environment]\nos = "Windows"', "a system other than Linux"),
        ("task.toml", '[environment.env]\nKEY = "${PATH}"', "the variable PATH, which options.env does not set"),
        ("task.toml", '[environment]\ncpus = "many"', "a task.toml that is not valid (environment.cpus"),
        ("task.toml", '[environment]\ndocker_image = "a b"', "a docker_image that is neither a name in a registry"),
        ("task.toml", '[environment]\ndocker_image = "a"\nworkdir = "app"', "a workdir that does not start with /"),
        ("tests/test.sh", "#!/bin/sh\r\ntrue\r\n", "Windows line ends in tests/test.sh"),
        ("solution/solve.sh", "#!/bin/sh\r\ntrue\r\n", "Windows line ends in solution/solve.sh"),
        ("task.toml", "[", "a task.toml that is not TOML"),
        ("task.toml", "", "lack of an image or a Dockerfile"),
        ("instruction.md", "# canary\n", "an empty instruction.md"),
        ("environment/docker-compose.yaml", "services: {main: {}, db: {}}", "several services"),
        (
            "environment/docker-compose.yaml",
            "services: {main: {privileged: true}}",
            "a compose file that sets privileged",
        ),
        ("environment/docker-compose.yaml", "- what", "a compose file that cannot be read"),
        ("environment/Dockerfile", "FROM a\nUSER root\nUSER guest", "a user other than root"),
        ("environment/Dockerfile", 'FROM a\nENTRYPOINT ["serve"]', "an ENTRYPOINT"),
        ("tests/.harborignore", "secret", "a .harborignore"),
        ("tests/link", None, "a link to a folder, or out of the task's folder"),
    ],
)
def test_an_unsupported_harbor_task_is_named_and_skipped(load_dataset, tmp_path, file, text, reason):
    write_task(tmp_path / "tasks/good", IMAGE)
    path = write_task(tmp_path / "tasks/odd", IMAGE) / file
    path.symlink_to(tmp_path / "tasks/good/task.toml") if text is None else path.write_text(text)
    dataset = load_dataset("harbor", tmp_path / "tasks")
    (note,) = dataset.notes
    assert list(by_id(dataset)) == ["good"]
    assert note.startswith(f"1 skipped for {reason}")
    assert note.endswith(": odd")


def test_no_folder_that_is_meant_as_a_task_is_dropped_in_silence(load_dataset, tmp_path):
    tasks = tmp_path / "tasks"
    write_task(tasks / "set/good", IMAGE)
    (tasks / "set/instruction.md").write_text("About this set.")
    for name in ("task.toml", "instruction.md", "tests/test.sh"):
        (write_task(tasks / f"no-{Path(name).stem}", IMAGE) / name).unlink()
    (write_task(tasks / "wide", IMAGE) / "instruction.md").write_text("Do it.", encoding="utf-16")
    (tasks / "linked").symlink_to(write_task(tmp_path / "elsewhere", IMAGE))
    (tasks / "set/loop").symlink_to(tasks)
    dataset = load_dataset("harbor", tasks)
    assert sorted(by_id(dataset)) == ["linked", "set/good"]
    assert dataset.notes == [
        "1 skipped for its instruction.md, which is not text in UTF-8: wide",
        "1 skipped for lack of instruction.md: no-instruction",
        "1 skipped for lack of task.toml: no-task",
        "1 skipped for lack of tests/test.sh: no-test",
    ]
    assert list(by_id(load_dataset("harbor", tasks / "linked"))) == ["elsewhere"]
    (tmp_path / "list").write_text("set/good\nno-test\n")
    with pytest.raises(BadInput, match="taskList: the task 'no-test' is skipped for lack of tests/test"):
        load_dataset("harbor", tasks, taskList={"path": "list"})


def test_keys_without_effect_are_named(load_dataset, tmp_path):
    toml = 'version = "1.0"\ncpus = 2\n[metadata]\nauthor = "a"\n[verifer]\n[verifier.environment]\nmemory_md = 1'
    write_task(tmp_path / "tasks/odd", IMAGE, toml=toml, environment='build_timeout_sec = 1\nmemory = "1G"')
    keys = ("cpus", "verifer", "verifier.environment.memory_md")
    assert load_dataset("harbor", tmp_path / "tasks").notes == [
        f"{key} in task.toml has no effect: odd" for key in keys
    ]


def test_a_registry_that_is_a_url_is_refused_in_words(load_dataset, tmp_path):
    with pytest.raises(BadInput, match=r"options\.registry: 'https://r\.test/a' is no repository; write a host"):
        load_dataset("harbor", tmp_path, options={"registry": "https://r.test/a"})


def test_a_built_images_name_follows_its_files(load_dataset, tmp_path):
    folder = write_task(tmp_path / "tasks/own", None, toml=SEPARATE)

    def image(dockerfile, **options):
        (folder / "environment/Dockerfile").write_text(dockerfile)
        (name,) = load_dataset("harbor", tmp_path / "tasks", options=options).builds
        return name

    first = image("FROM a")
    (folder / "tests/test.sh").write_text("other tests")
    assert first == image("FROM a") != image("FROM b")
    assert image("FROM a", registry="r.test/tasks") == first.replace("built:", "r.test/tasks:")


@pytest.mark.parametrize(
    ("files", "output", "score", "doubt"),
    [
        ({rewards.AS_TEXT: b"0.25\n"}, "1 failed", 0.25, ""),
        ({rewards.AS_TEXT: b"0", rewards.AS_JSON: b'{"only": 1}'}, "", 1, ""),
        ({rewards.AS_JSON: b'{"a": 1, "reward": 0.5}'}, "", 0.5, ""),
        ({rewards.AS_JSON: b'{"a": 1, "b": 0.5}'}, "", 0, "name one in options.reward"),
        ({rewards.AS_TEXT: b"0"}, "test.sh: line 9: uvx: command not found", 0, "may lack their tools"),
        ({rewards.AS_TEXT: b"7"}, "", 0, "not from 0 to 1"),
        ({rewards.AS_TEXT: b"nan"}, "", 0, "other than numbers"),
        ({rewards.AS_TEXT: b""}, "", 0, "other than numbers"),
        ({rewards.AS_JSON: b"[" * 10**5}, "", 0, "other than numbers"),
        ({}, "", 0, "wrote no"),
    ],
)
def test_a_reward_is_read_or_doubted(files, output, score, doubt):
    grade = rewards.grade_of(files, Completed(0, output), 60, "reward")
    assert (grade.score, bool(grade.doubt)) == (score, bool(doubt))
    assert doubt in grade.doubt
