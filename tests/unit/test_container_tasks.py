"""Tasks in containers, without starting one: loading, rewards, packed files, Jobs and the chart's rules."""

import csv
import io
import json
import os
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.container import Container, TaskContainers
from hyperagents.api.progress import Blocked
from hyperagents.api.run import EvolutionRun
from hyperagents.cluster.pod_options import job_with_options
from hyperagents.cluster.settings import Images, OperatorSettings, TaskContainerRules
from hyperagents.cluster.task_job import any_job
from hyperagents.domain import Completed
from hyperagents.runtime.settings import SourceSettings, WorkerSettings
from hyperagents.sandbox import image_cache, images, tar_files
from hyperagents.worker.prepare import task_images
from hyperagents.worker.prepare.datasets import load_domain
from hyperagents_domains.harbor import rewards
from support.container_tasks import SEPARATE, domain, row, write_rows, write_task
from support.container_world import IMAGE, ContainerWorld
from support.manifests import BUDGET, run_document

OWN_MODEL = {"name": "openai/own", "apiBase": "http://127.0.0.1:1/v1"}


@pytest.fixture
def load(tmp_path_factory, tmp_path):
    def load(type, data, **fields):
        domain = {"name": type, "data": {"path": str(data)}} | fields
        spec = EvolutionRun.model_validate(run_document(domains=[domain])).spec
        settings = SourceSettings(mounts=tmp_path, manifest_folder=tmp_path)
        return load_domain(spec, 0, settings, tmp_path_factory.mktemp("scratch")).dataset

    return load


def by_id(dataset):
    return {task.id: task for task in task_images.all_tasks(dataset)}


def test_a_harbor_task_keeps_its_settings_and_shows_only_its_instruction(load, tmp_path):
    toml = '[agent]\ntimeout_sec = 90.5\nnetwork_mode = "allowlist"\nallowed_hosts = ["a.test"]\n'
    toml += '[verifier.environment]\ndocker_image = "other"\nallow_internet = false\n'
    environment = 'memory = "2G"\ncpus = 0.5\nworkdir = "/w"\nenv = {A = "${GIVEN}", B = "${UNSET:-b}"}'
    folder = write_task(
        tmp_path / "tasks/set/one", IMAGE, "<!-- canary 1 -->\n\nDo it.\n", toml=toml, environment=environment
    )
    options = {"env": {"GIVEN": "a"}}
    (task,) = by_id(load("harbor", tmp_path / "tasks", options=options)).values()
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
        assert by_id(load("harbor", tmp_path / "tasks", options=options)) == {task.id: task}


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
def test_an_unsupported_harbor_task_is_named_and_skipped(load, tmp_path, file, text, reason):
    write_task(tmp_path / "tasks/good", IMAGE)
    path = write_task(tmp_path / "tasks/odd", IMAGE) / file
    path.symlink_to(tmp_path / "tasks/good/task.toml") if text is None else path.write_text(text)
    dataset = load("harbor", tmp_path / "tasks")
    (note,) = dataset.notes
    assert list(by_id(dataset)) == ["good"]
    assert note.startswith(f"1 skipped for {reason}")
    assert note.endswith(": odd")


def test_no_folder_that_is_meant_as_a_task_is_dropped_in_silence(load, tmp_path):
    tasks = tmp_path / "tasks"
    write_task(tasks / "set/good", IMAGE)
    (tasks / "set/instruction.md").write_text("About this set.")
    for name in ("task.toml", "instruction.md", "tests/test.sh"):
        (write_task(tasks / f"no-{Path(name).stem}", IMAGE) / name).unlink()
    (write_task(tasks / "wide", IMAGE) / "instruction.md").write_text("Do it.", encoding="utf-16")
    (tasks / "linked").symlink_to(write_task(tmp_path / "elsewhere", IMAGE))
    (tasks / "set/loop").symlink_to(tasks)
    dataset = load("harbor", tasks)
    assert sorted(by_id(dataset)) == ["linked", "set/good"]
    assert dataset.notes == [
        "1 skipped for its instruction.md, which is not text in UTF-8: wide",
        "1 skipped for lack of instruction.md: no-instruction",
        "1 skipped for lack of task.toml: no-task",
        "1 skipped for lack of tests/test.sh: no-test",
    ]
    assert list(by_id(load("harbor", tasks / "linked"))) == ["elsewhere"]
    (tmp_path / "list").write_text("set/good\nno-test\n")
    with pytest.raises(BadInput, match="taskList: the task 'no-test' is skipped for lack of tests/test"):
        load("harbor", tasks, taskList={"path": "list"})


def test_keys_without_effect_are_named(load, tmp_path):
    toml = 'version = "1.0"\ncpus = 2\n[metadata]\nauthor = "a"\n[verifer]\n[verifier.environment]\nmemory_md = 1'
    write_task(tmp_path / "tasks/odd", IMAGE, toml=toml, environment='build_timeout_sec = 1\nmemory = "1G"')
    keys = ("cpus", "verifer", "verifier.environment.memory_md")
    assert load("harbor", tmp_path / "tasks").notes == [f"{key} in task.toml has no effect: odd" for key in keys]


def test_a_registry_that_is_a_url_is_refused_in_words(load, tmp_path):
    with pytest.raises(BadInput, match=r"options\.registry: 'https://r\.test/a' is no repository; write a host"):
        load("harbor", tmp_path, options={"registry": "https://r.test/a"})


def test_a_built_images_name_follows_its_files(load, tmp_path):
    folder = write_task(tmp_path / "tasks/own", None, toml=SEPARATE)

    def image(dockerfile, **options):
        (folder / "environment/Dockerfile").write_text(dockerfile)
        (name,) = load("harbor", tmp_path / "tasks", options=options).builds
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


def many_rows(tmp_path):
    sizes = {"big": 60, "middle": 30, "small": 9}
    rows = [row(f"own__{name}-{n}", repo=f"own/{name}") for name, size in sizes.items() for n in range(size)]
    return write_rows(tmp_path / "rows.jsonl", rows)


def repositories(dataset):
    return {split: Counter(task.inputs["repo"] for task in tasks) for split, tasks in dataset.splits.items()}


def test_rows_are_split_by_repository(load, tmp_path):
    for counts in repositories(load("swebench", many_rows(tmp_path))).values():
        assert all(abs(counts[f"own/{name}"] - n) <= 1 for name, n in {"big": 20, "middle": 10, "small": 3}.items())
    held = repositories(
        load("swebench", many_rows(tmp_path), options={"holdOut": ["own/small"], "sizes": {"train": 70}})
    )
    assert held["test"] == {"own/small": 9}
    assert (held["train"].total(), held["validation"].total()) == (70, 20)


def test_a_row_keeps_its_patch_whole_in_each_format_and_hides_all_but_the_problem(load, tmp_path):
    given = row("a-1", patch="@@ -1,2 +1,2 @@\n-a\n+b\n  \n", FAIL_TO_PASS='["t"]')
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([given.keys(), given.values()])
    files = [tmp_path / "rows.csv", write_rows(tmp_path / "rows.jsonl", [given])]
    first, second = (by_id(load("swebench", file, options={"image": "mirror.test/{image}"}))["a-1"] for file in files)
    assert first == second
    assert first.inputs == {"problem_statement": given["problem_statement"], "repo": given["repo"]}
    assert (first.hidden["patch"], first.containers.verifier.image) == (given["patch"], "mirror.test/example/image")
    assert given["hints_text"] not in json.dumps(first.wire())


@pytest.mark.parametrize(
    ("changes", "fields", "message"),
    [
        ({"eval_script": None}, {}, "from before swebench 5"),
        ({"image_assets": "http://a.test/b"}, {}, "none of its tasks can be run. 1 skipped for files that the tests"),
        ({"image": " "}, {}, "line 1 has no image"),
        ({"FAIL_TO_PASS": "['a' 'b']"}, {}, "FAIL_TO_PASS of line 1 is not a JSON list"),
        ({}, {"options": {"holdOut": ["own/calculater"]}}, "options.holdOut: there is no repository .*own/calculator"),
        ({}, {"options": {"sizes": {"train": 2}}}, "options.sizes: they add up to 2, and there are 1"),
        ({}, {"sandbox": {"image": "mine"}}, r"\[0\].sandbox.image: each of these tasks has its own image"),
        ({}, {"tasksPerJob": 5}, r"\[0\].tasksPerJob"),
        ({}, {"allowHosts": {"verify": ["LocalHost:3141"]}}, "localhost is the container itself; .*127.0.0.2"),
        ({}, {"allowHosts": {"agent": ["127.0.0.1"]}}, "127.0.0.1 is the container itself"),
        ({}, {"allowHosts": {"agent": ["pypi.localhost"]}}, "pypi.localhost is the container itself"),
    ],
)
def test_bad_rows_and_idle_fields_are_refused(load, tmp_path, changes, fields, message):
    rows = [{name: value for name, value in row("a-1", **changes).items() if value is not None}]
    with pytest.raises(BadInput, match=message):
        load("swebench", write_rows(tmp_path / "rows.jsonl", rows), **fields)


def test_a_domain_without_containers_refuses_a_network(load, tmp_path):
    (tmp_path / "table.csv").write_text("text,label\n" + "".join(f"{n},{n % 2}\n" for n in range(12)))
    with pytest.raises(BadInput, match="allowHosts: only tasks in containers"):
        load("labels", "table.csv", allowHosts={"agent": ["a.test"]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_task_list_moves_no_task_to_another_split(load, tmp_path, encoding):
    whole = load("swebench", many_rows(tmp_path)).splits
    wanted = {split: tasks[3:5] for split, tasks in whole.items()}
    text = "# sound\r\n\r\n" + "".join(f" {task.id}\r\n" for tasks in wanted.values() for task in tasks)
    (tmp_path / "list").write_bytes(text.encode(encoding))
    assert load("swebench", "rows.jsonl", taskList={"path": "list"}).splits == wanted
    (tmp_path / "list").write_bytes("own__bog-1".encode(encoding))
    with pytest.raises(BadInput, match=r"\[0\].taskList: there is no task 'own__bog-1'.*own__big-1"):
        load("swebench", "rows.jsonl", taskList={"path": "list"})


def test_a_task_list_that_is_not_written_yet_says_how_to_make_it(load, tmp_path):
    with pytest.raises(Blocked, match=r"taskList: there is no file .*domain check --write` makes a list"):
        load("swebench", many_rows(tmp_path), taskList={"path": "sound.txt"})


def test_a_task_list_that_empties_train_is_named_as_the_cause(load, tmp_path):
    whole = load("swebench", many_rows(tmp_path)).splits
    (tmp_path / "list").write_text(whole["test"][0].id)
    with pytest.raises(BadInput, match=f"taskList: it names no train task.*such as '{whole['train'][0].id}'"):
        load("swebench", "rows.jsonl", taskList={"path": "list"})


@pytest.mark.in_process
def test_validate_says_what_it_assumed_and_what_it_did_not_try(workplace):
    write_rows(workplace.folder / "rows.jsonl", [row("a-1"), row("a-2", FAIL_TO_PASS=[])])
    models = dict.fromkeys(("meta", "task"), OWN_MODEL)
    rows = domain("swebench", {"path": "rows.jsonl"})
    workplace.write([run_document(domains=[rows], models=models, budget=BUDGET)])
    said = " ".join(workplace.command("validate", "run.yaml").split())
    assert "1 with no test in FAIL_TO_PASS, so any harmless patch scores 1: a-2" in said
    assert "Its images were not tried" in said
    assert "swebench has no test task, so no verdict will cover it" in said
    assert "up to 40 calls a task" in said


def test_loading_rows_needs_no_swebench_package():
    script = "import sys; sys.modules['swebench'] = None; import hyperagents_domains.swebench.domain"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("name", "size"), [("Verified", 500), ("Lite", 300), ("Multilingual", 300)])
def test_the_published_rows_load_with_nothing_hidden_among_the_inputs(load, name, size):
    import pyarrow.parquet

    if not (folder := os.environ.get("SWEBENCH_DATA")):
        pytest.skip("set SWEBENCH_DATA to the folder data/ of SWE-bench/SWE-bench, at commit 9fa5614")
    file = Path(folder, f"SWE-bench_{name}/test.parquet")
    tasks, rows = by_id(load("swebench", file)), pyarrow.parquet.read_table(file).to_pylist()
    assert len(tasks) == len(rows) == size
    for given in rows:
        task = tasks[given["instance_id"]]
        assert task.inputs == {"problem_statement": given["problem_statement"].strip(), "repo": given["repo"]}
        assert (task.hidden["patch"], task.hidden["eval_script"]) == (given["patch"], given["eval_script"].strip())


@pytest.mark.parametrize(
    ("environment", "is_embedded", "message"),
    [("gpus = 1", True, "needs a GPU"), ("", False, "is in no registry, so a cluster cannot pull it")],
)
async def test_an_engine_refuses_the_containers_that_it_cannot_give(load, tmp_path, environment, is_embedded, message):
    dataset = load("harbor", write_task(tmp_path / "one", "oci:image", environment=environment))
    with pytest.raises(Blocked, match=message):
        await task_images.pin_all(
            dataset, SourceSettings(mounts=tmp_path, manifest_folder=tmp_path if is_embedded else None)
        )


def test_packed_files_have_no_link_that_leads_out_of_them(tmp_path):
    (app := tmp_path / "app").mkdir()
    for name in ("file", "left.log"):
        (app / name).write_text(name)
    for name, target in {"near": "file", "far": "/tests/expected", "around": "../app/far"}.items():
        (app / name).symlink_to(target)
    packed = tar_files.pack([str(app), str(tmp_path / "absent")], ["*.log"], 2**20)
    tar_files.unpack(packed, str(tmp_path / "copy"))
    assert sorted(os.listdir(tmp_path / "copy" / app.relative_to("/"))) == ["file", "near"]
    (app / "file").write_bytes(bytes(2**22))
    with pytest.raises(ValueError, match="over the limit"):
        tar_files.pack([str(app)], [], 2**16)


def test_nothing_is_unpacked_out_of_its_folder(tmp_path):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("../outside"))
    with pytest.raises(ValueError, match="leads out"):
        tar_files.unpack(packed.getvalue(), str(tmp_path / "inside"))


async def test_the_cache_drops_an_image_past_its_limit_unless_it_is_in_use(
    containers, plain_image, repository_image, monkeypatch
):
    monkeypatch.setenv("HYPERAGENTS_CACHE", str(containers.folder))
    monkeypatch.setenv("HYPERAGENTS_CACHE_GIB", "0")
    first, second = [await images.pinned(image.name) for image in (plain_image, repository_image)]
    async with image_cache.unpacked(first) as old, image_cache.unpacked(second) as new:
        assert (old.rootfs / "bin/busybox").exists()
    async with image_cache.unpacked(second):
        assert (old.rootfs.exists(), new.rootfs.exists()) == (False, True)
    with pytest.raises(images.ImageError, match="it has changed since the run began"):
        async with image_cache.unpacked(first.replace(plain_image.digest, "sha256:" + "0" * 64)):
            pass


@pytest.fixture(scope="module")
def world():
    hosts = {"verify": ["mirror.test", "*.packages.test:8080"]}
    return ContainerWorld({"train": 12, "validation": 4, "test": 3}, maxJobs=4, domain={"allowHosts": hosts}).play()


def test_each_task_gets_one_job_within_max_jobs_and_no_object(world):
    trials = [(o.work.agent, *o.work.positions.items()) for o in world.orders.values() if o.containers]
    assert (world.status.phase, world.most_at_once, world.jobs) == ("Succeeded", 4, {})
    assert len(trials) == len(set(trials)) == 2 * (12 + 4 + 3)
    assert len(world.evaluations) == 4
    assert world.generations[1].status.domains["parity"]["train"].scored == 12


def pod_of(world, kind, **rules):
    rules = TaskContainerRules(**{"enabled": True, "allow_hosts": ["*.test"]} | rules)
    images = Images(registry="r", tag="t", pull_secrets=["login"])
    settings = OperatorSettings(namespaces=["a"], storage="s3://b", images=images, task_containers=rules)
    name, order = next((name, order) for name, order in world.orders.items() if order.work.type == kind)
    return any_job(world.run, name, order, "10.0.0.1", settings)["spec"]["template"]["spec"]


def test_only_a_tasks_containers_are_root_and_they_hold_no_secret(world):
    pod = pod_of(world, "evaluate")
    runtime, agent, verifier = pod["initContainers"]
    assert pod["hostUsers"] is False
    assert "hostUsers" not in pod_of(world, "evaluate", user_namespaces=False)
    for container in (agent, verifier):
        security = container["securityContext"]
        assert (security["runAsUser"], security["allowPrivilegeEscalation"]) == (0, False)
        assert not {"NET_RAW", "SYS_PTRACE", "SYS_ADMIN"} & set(security["capabilities"]["add"])
        assert "valueFrom" not in str(container)
        assert [mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")] == ["/dev/shm"]
    assert {m["name"] for m in agent["volumeMounts"]} & {m["name"] for m in verifier["volumeMounts"]} == {"control"}
    assert agent["resources"]["limits"] == {"cpu": "2000m", "memory": "300Mi", "ephemeral-storage": str(200 * 2**20)}
    assert (verifier["image"], verifier["resources"]["limits"]["memory"]) == (
        world.containers[0].verifier.image,
        "200Mi",
    )
    told = WorkerSettings.model_validate_json(pod["containers"][0]["env"][0]["value"]).sandbox
    assert (told.limits.disk, told.verifier_limits.disk) == (100 * 2**20, 10 * 2**30)
    edit = pod_of(world, "edit")
    for container in (runtime, *pod["containers"], *edit["containers"], *edit["initContainers"]):
        assert container["securityContext"]["runAsUser"] > 0
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert ["login" in str(pod_of(world, kind)["volumes"]) for kind in ("prepare", "evaluate")] == [True, False]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"enabled": False}, "set the chart's taskContainers.enabled"),
        ({"allow_hosts": ["mirror.test:443", "*.packages.test"]}, "add mirror.test:80 to the chart's"),
        ({"allow_hosts": ["mirror.test", "one.packages.test"]}, r"add \*.packages.test:8080 to the chart's"),
    ],
)
def test_the_chart_must_allow_root_and_each_host(world, rules, message):
    with pytest.raises(BadInput, match=message):
        pod_of(world, "evaluate", **rules)


def test_the_administrators_affinity_holds_for_tasks_too(world):
    given = {"jobPods": {"affinity": {"nodeAffinity": {}}}}
    given |= {"taskContainers": {"enabled": True, "allowHosts": ["*.test"]}, "images": {"registry": "r", "tag": "t"}}
    settings = OperatorSettings(namespaces=["a"], storage="s3://b", **given)
    name, order = next((name, order) for name, order in world.orders.items() if order.containers)
    job = job_with_options(any_job(world.run, name, order, "10.0.0.1", settings), settings)
    assert job["spec"]["template"]["spec"]["affinity"].keys() == {"nodeAffinity", "podAffinity"}
