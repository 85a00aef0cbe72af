"""The manifest that `continue` drafts from an earlier run's spec."""

import pytest
import yaml

import hyperagents
from hyperagents.api.base import BadInput
from hyperagents.api.run import EvolutionRun
from hyperagents.api.source import Source
from hyperagents.archive.objects import RunObjects
from hyperagents.client.locate import InArchive, InCluster
from hyperagents.client.run import Run
from hyperagents.client.successor.draft import draft_successor
from hyperagents.client.successor.folder import write_successor
from hyperagents.client.successor.numbers import number_of, numbered
from hyperagents.client.successor.request import Request
from support import chat_logs
from support.manifests import BUDGET, OFFLINE, config_map, run_document

LUNA, SOL, HAIKU = "openai/gpt-6-luna", "openai/gpt-6.2-sol", "anthropic/claude-haiku-4-5"
PRICE = {"inputPerMillion": 1.0, "outputPerMillion": 2.0}
OURS = {"name": LUNA, "apiKeyFrom": {"name": "ours", "key": "openai"}, "price": PRICE}
THEIRS = {"name": "anthropic/claude-sonnet-5-5", "apiKeyFrom": {"name": "theirs", "key": "claude"}}
PREPARED = {"digest": "0", "sizes": {"train": 1}, "stages": [], "concurrency": 1, "taskTimeoutSeconds": 1}
PREPARED |= {"taskLimits": {}, "sandboxImage": "s", "workerImage": "w", "takesOneAnswer": True}


def finished(location, status=None, prepared=None, labels=None, **spec):
    document = run_document(**spec)
    document["metadata"] |= {"uid": "1", "labels": labels or {}}
    domains = [PREPARED | {"name": each["name"]} | (prepared or {}) for each in document["spec"]["domains"]]
    document["status"] = {"phase": "Succeeded", "prepared": {"seedCommit": "0", "domains": domains}} | (status or {})
    return Run(RunObjects(EvolutionRun.model_validate(document), [], []), location)


def in_cluster(**spec):
    return finished(InCluster("trial", None), **spec)


def drafted(earlier, **asked):
    return draft_successor(earlier, Request(**asked), lambda _: None).spec


@pytest.mark.parametrize(
    ("meta", "asked", "expected"),
    [
        (THEIRS, LUNA, OURS),
        (THEIRS, SOL, {"name": SOL, "apiKeyFrom": OURS["apiKeyFrom"]}),
        (THEIRS, "meta", THEIRS),
        (THEIRS, HAIKU, {"name": HAIKU, "apiKeyFrom": THEIRS["apiKeyFrom"]}),
        (OURS, HAIKU, {"name": HAIKU, "apiKeyFrom": {"name": "llm-keys", "key": "anthropic"}}),
        (OURS | {"name": SOL}, SOL, OURS | {"name": SOL}),
        (OURS, "offline", OFFLINE),
    ],
)
def test_another_task_model_gets_its_own_key_and_price(meta, asked, expected):
    earlier = in_cluster(models={"meta": meta, "task": OURS, "judge": OURS}, budget=BUDGET)
    models = drafted(earlier, model=asked).models
    assert models["task"].model_dump(exclude_defaults=True) == expected
    assert models | {"task": None} == earlier.spec.models | {"task": None}


def test_the_judge_and_the_simulated_user_keep_their_model():
    models, talks = {"meta": THEIRS, "task": OURS, "judge": OURS}, {"isConversation": True, "asksOnce": False}
    spec = drafted(in_cluster(models=models, budget=BUDGET, domain={"model": "judge"}, prepared=talks), model=SOL)
    assert [spec.models[role].name for role in (spec.domains[0].model, "judge", "user")] == [SOL, LUNA, LUNA]


def test_a_vote_comes_and_goes_with_the_models_temperature():
    fixed = {"name": "hosted_vllm/own", "apiBase": "http://127.0.0.1:1", "parameters": {"temperature": 0}}
    models = {"meta": OFFLINE, "task": OFFLINE, "fixed": fixed}
    earlier = in_cluster(models=models, budget=BUDGET, verdict={"controls": [{"type": "Vote"}]})
    assert drafted(earlier, model="fixed").verdict.controls == []
    earlier = in_cluster(models=models | {"task": fixed}, budget=BUDGET)
    assert [each.type for each in drafted(earlier, model="offline").verdict.controls] == ["Vote"]
    assert drafted(in_cluster(models=models, budget=BUDGET), model=LUNA).verdict.controls == []


def test_traces_that_bring_tools_drop_the_controls_that_need_one_answer(tmp_path):
    lines = [chat_logs.chat(n, steps=chat_logs.used("find", {"n": n}, "ok"), thumbs="up") for n in range(30)]
    data = Source(path=str(chat_logs.write(tmp_path / "new.jsonl", lines)))
    earlier = in_cluster(domain={"type": "traces"}, verdict={"controls": [{"type": "FewShot"}, {"type": "Vote"}]})
    assert drafted(earlier, data=data).verdict.controls == []


def test_what_belongs_to_the_earlier_run_is_not_carried():
    upload = {"upload": "0" * 64}
    steering = {"hints": ["Be brief."], "quarantine": [1], "add": [{"name": "a", "parent": 0, "source": upload}]}
    labels = {"kustomize.toolkit.fluxcd.io/name": "apps"}
    earlier = in_cluster(steering=steering | {"looks": 1}, agent={"source": upload}, resumeFrom="x", labels=labels)
    draft = draft_successor(earlier, Request(), lambda _: None)
    assert draft.spec.steering.model_dump(exclude_defaults=True) == {"hints": ["Be brief."]}
    assert (draft.spec.agent.source, draft.spec.resume_from, draft.labels) == (None, None, {})
    assert (draft.spec.continues.run, draft.spec.domains) == ("trial", earlier.spec.domains)


@pytest.mark.parametrize(("moved", "home"), [("nothing", "shop"), ("run", "shop"), ("project", "copy")])
def test_paths_lead_to_the_same_files_from_the_new_manifest(tmp_path, moved, home):
    for project in ("shop", "copy"):
        (tmp_path / project / "agent").mkdir(parents=True)
        (tmp_path / project / "run.yaml").write_text(yaml.safe_dump_all([run_document(), config_map("m", {"a": "b"})]))
    status = {"archive": str(tmp_path / "shop/out"), "localArguments": [str(tmp_path / "shop/run.yaml")]}
    place = tmp_path / {"nothing": "shop/out", "run": "kept/old", "project": "copy/out"}[moved]
    agent = {"source": {"path": "agent"}, "mounts": [{"name": "m", "source": {"configMap": {"name": "m"}}}]}
    earlier, said = finished(InArchive(place), status, agent=agent, domain={"data": {"path": "gone.csv"}}), []
    manifest = write_successor(earlier, tmp_path / "runs/next", Request(), said.append)
    spec = manifest.run.spec
    assert (spec.agent.source.path, manifest.config_maps) == (f"../../../{home}/agent", {"m": {"a": b"b"}})
    assert ((manifest.folder / spec.continues.archive).resolve(), spec.domains[0].data) == (place, None)
    assert "goes on with the archived tasks" in said[0]


def test_a_moved_runs_own_manifest_still_leads_to_the_project_above_it(tmp_path):
    (tmp_path / "shop").mkdir()
    (moved := tmp_path / "kept/old/project").mkdir(parents=True)
    (moved / "run.yaml").write_text(yaml.safe_dump(run_document()))
    status = {"archive": str(tmp_path / "shop/out"), "localArguments": [str(tmp_path / "shop/out/project/run.yaml")]}
    earlier = finished(InArchive(moved.parent), status, agent={"source": {"path": "../.."}})
    assert drafted(earlier).agent.source.path == str(tmp_path / "shop")


def test_the_same_request_keeps_a_users_edit_of_the_manifest(tmp_path):
    earlier, out = finished(InArchive("s3://bucket/run")), tmp_path / "next"
    path = write_successor(earlier, out, Request(), print).path
    path.write_text(path.read_text().replace("generations: 1", "generations: 7"))
    spec = write_successor(earlier, out, Request(budget={"tokens": 5}), print).run.spec
    assert (spec.generations, spec.budget.tokens, spec.continues.archive) == (7, 5, "s3://bucket/run")


TWO = [{"name": name, "type": "labels"} for name in ("one", "two")]
URL = Source(url="http://127.0.0.1:1/rows.csv")


@pytest.mark.parametrize(
    ("spec", "asked", "message"),
    [
        ({"domains": TWO}, {"data": URL}, "name one of one, two with --domain"),
        ({"domains": TWO}, {"data": URL, "domain": "tow"}, "did you mean 'two'"),
        ({}, {"domain": "parity"}, "give --data too"),
        ({}, {"model": LUNA}, "needs one; give --usd or --tokens"),
        ({}, {"model": "openai/own", "budget": {"usd": 5.0}}, "no price is known"),
        ({}, {"model": "secondJudge"}, "only the verdict"),
        ({"status": {"phase": "Stalled"}}, {}, "trial is Stalled"),
    ],
)
def test_a_bad_request_is_refused(spec, asked, message):
    with pytest.raises(BadInput, match=message):
        drafted(in_cluster(**spec), **asked)


def test_new_data_goes_to_the_named_domain():
    assert [each.data for each in drafted(in_cluster(domains=TWO), data=URL, domain="two").domains] == [None, URL]


@pytest.mark.parametrize("given", [{"metric": len}, {"label": "team"}, {"preset": "code"}, {"judge_model": LUNA}])
def test_evolve_refuses_an_argument_that_cannot_apply_to_a_successor(tmp_path, given):
    with pytest.raises(BadInput, match=f"^{next(iter(given))}: a successor has"):
        hyperagents.evolve(finished(InArchive(tmp_path / "a")), out=tmp_path / "b", **given)


def test_a_successor_is_never_written_into_the_earlier_folder(tmp_path):
    with pytest.raises(BadInput, match="leaves the folder of trial as it is"):
        write_successor(finished(InArchive(tmp_path)), tmp_path / "next", Request(), print)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("first", ["desk", "week-1", "a" * 63])
def test_the_runs_of_a_line_are_known_by_their_names(first):
    assert [number_of(numbered(first, number), first) for number in (1, 2, 999_999)] == [1, 2, 999_999]
    assert len(numbered(first, 999_999)) <= 63
    assert {number_of(f"{first}-{end}", first) for end in ("newest", "12345678", "2-2", "02")} == {None}
