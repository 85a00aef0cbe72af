"""Columns of images and of messages, from the table to the messages that a model gets."""

import base64
import csv
import io
import json
import tarfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image as Pillow

from hyperagents.agents.prompt import BadPrompt, Prompt
from hyperagents.api.base import API_VERSION
from hyperagents.api.source import Source
from hyperagents.api.spend import Spend
from hyperagents.archive.tree import text_files, write_tree
from hyperagents.client.cluster.submit import _local_sources
from hyperagents.client.evolve.rows import as_json_lines
from hyperagents.domain import BadInput, GraderFailure, Image, Task, fingerprint
from hyperagents.gateway.providers import vision
from hyperagents.gateway.providers.upstream import Sent
from hyperagents.inputs.manifest import load_manifest
from hyperagents.inputs.privacy.private import Private
from hyperagents.inputs.privacy.selection import select
from hyperagents.inputs.sources import fetch
from hyperagents.inputs.validate import validate
from hyperagents.records.media import ImagePart, for_agent, stored_chat
from hyperagents.runtime.settings import SourceSettings
from hyperagents.trials.images import TaskImages
from hyperagents_domains.labels.domain import Labels, LabelsOptions
from support.images import encoded, numbers_in, square

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hi"},
    {"role": "user", "content": "2 + 2?"},
]


def table(folder, rows, name="rows.jsonl"):
    (path := folder / name).parent.mkdir(exist_ok=True)
    if name.endswith(".parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif name.endswith(".csv"):
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def load(path, **options):
    return Labels(LabelsOptions(**options)).load(path, 0)


def tasks_of(dataset):
    return sorted((task for each in dataset.splits.values() for task in each), key=lambda task: int(task.id))


def sent(dataset, prompt="Answer.", number=0):
    stored = {Image.of(each).input["sha256"]: each for each in dataset.attachments}
    inputs = for_agent(tasks_of(dataset)[number].inputs, lambda image: ImagePart.of(stored[image["sha256"]]))
    return Prompt(prompt).messages(inputs)


def with_files(folder, count=6):
    (folder / "scans").mkdir(parents=True)
    for number in range(count):
        square(number).save(folder / f"scans/{number}.png")
    return [{"scan": f"scans/{number}.png", "label": "ab"[number % 2]} for number in range(count)]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("rows.csv", "scans/5.png"),
        ("rows.csv", "scans\\5.png"),
        ("rows.jsonl", ["scans/5.png"]),
        ("rows.jsonl", "data:image/png;base64," + base64.b64encode(encoded(square(5))).decode()),
        ("rows.parquet", encoded(square(5), "BMP")),
        ("rows.parquet", {"bytes": encoded(square(5), "WEBP", lossless=True), "path": "cat.webp"}),
        ("rows.parquet", {"bytes": None, "path": "scans/5.png"}),
    ],
    ids=range(7),
)
def test_an_image_in_any_form_is_sent_as_a_part(tmp_path, name, cell):
    with_files(tmp_path)
    path = table(tmp_path, [{"scan": cell, "question": "What?", "label": "a"}], name)
    system, user = sent(load(path))
    assert (system["content"], numbers_in([user]), user["content"][1:]) == ("Answer.", [5], [text("What?")])
    assert {each.option: each.value for each in Labels(LabelsOptions()).guess_options(path)}["images"] == ["scan"]


def text(words):
    return {"type": "text", "text": words}


def test_a_placeholder_marks_an_image_and_the_option_keeps_names_as_text(tmp_path):
    path = table(tmp_path, with_files(tmp_path))
    (user,) = sent(load(path), "Read {scan}.", 3)
    assert (numbers_in([user]), user["content"][1:]) == ([3], [text("Read [image].")])
    assert sent(load(path, images=[]))[1]["content"] == "scans/0.png"


def test_copies_are_stored_once_and_share_a_split(tmp_path):
    rows = with_files(tmp_path)
    for number in range(6):
        (tmp_path / f"copy{number}.png").write_bytes(encoded(square(number)))
    dataset = load(table(tmp_path, rows + [row | {"scan": f"copy{n}.png"} for n, row in enumerate(rows)]))
    assert len(dataset.attachments) == 6
    assert [len({fingerprint(task) for task in each}) for each in dataset.splits.values()] == [2, 2, 2]


def test_paths_start_at_their_own_tables_folder(tmp_path):
    for number, split in enumerate(("train", "test")):
        table(tmp_path, [{"file_name": "a.png", "label": "x"}], f"{split}/metadata.csv")
        square(number).save(tmp_path / split / "a.png")
    assert [numbers_in(sent(load(tmp_path), number=n)) for n in (0, 1)] == [[1], [0]]


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("../outside.png", "leads outside"),
        ("link.png", "leads outside"),
        ("{outside}", "is an absolute path"),
        ("http://127.0.0.1:1/a.png", "none is fetched"),
        ("gone.png", r"is not there.*options\.images"),
        ("cut.png", "cannot be read as PNG"),
        ("words.png", "is not an image"),
        ("heavy.png", "the limit is 20 MiB"),
        ("wide.png", "the limit is 50,000,000"),
    ],
)
def test_a_bad_image_is_refused_with_its_row(tmp_path, cell, problem):
    rows = with_files(data := tmp_path / "data", 2)
    square(9).save(outside := tmp_path / "outside.png")
    (data / "link.png").symlink_to(outside)
    (data / "cut.png").write_bytes(encoded(Pillow.radial_gradient("L"))[:200])
    (data / "words.png").write_text("<svg/>")
    with (data / "heavy.png").open("wb") as file:
        file.truncate(21 * 2**20)
    if cell == "wide.png":
        Pillow.new("1", (8000, 7000)).save(data / cell)
    with pytest.raises(BadInput, match=f"under 'scan' in line 3 .*{problem}"):
        load(table(data, [*rows, {"scan": cell.format(outside=outside), "label": "a"}]))


def test_images_are_made_fit_for_providers():
    def fitted(*arguments, **settings):
        return Pillow.open(io.BytesIO(Image.of(encoded(*arguments, **settings)).content))

    (exif := Pillow.Exif())[0x0112] = 6
    turned = fitted(square(0, (40, 20)), "JPEG", exif=exif)
    assert (turned.size, turned.format, dict(turned.getexif())) == ((20, 40), "JPEG", {})
    assert fitted(square(0, (4000, 40))).size == (2000, 20)
    assert fitted(Pillow.new("RGBA", (2, 2))).getpixel((0, 0)) == (255, 255, 255)
    assert fitted(Pillow.new("CMYK", (2, 2)), "JPEG").mode == "RGB"
    deep = fitted(Pillow.frombytes("I;16", (3, 1), b"\x00\x10\x00\x20\x00\x50"), "TIFF")
    assert (deep.format, list(deep.tobytes())) == ("PNG", [0, 63, 255])
    assert Image.of(plain := encoded(square(1), "JPEG")).content == plain


async def test_no_text_can_name_another_tasks_image(tmp_path):
    own, other = (Image.of(encoded(square(number))) for number in (1, 2))
    dataset = load(table(tmp_path, [{"text": other.input, "label": "a"}]))
    assert sent(dataset)[1]["content"] == json.dumps(other.input)

    async def attachment(digest):
        return {each.input["sha256"]: each.content for each in (own, other)}[digest]

    domain = Labels(LabelsOptions())
    domain.attachment = attachment
    images = TaskImages(domain, Task("1", {"scan": own.input}))
    given = await images.given({"scan": own.input, "answer": other.input})
    assert given == {"scan": ImagePart.of(own.content), "answer": other.input}
    with pytest.raises(GraderFailure, match="only images among the task's"):
        await images.after("Judge.", [other.input])
    examples = json.dumps([{"inputs": {"scan": other.input}, "answer": "a"}])
    with pytest.raises(BadPrompt, match="not among the agent's files"):
        Prompt.of(text_files({"prompt.md": "Read.", "examples.json": examples}))


def test_tasks_images_stay_out_of_the_agents_folder(tmp_path):
    dataset = load(table(tmp_path / "data", with_files(tmp_path / "data")))
    (agent := tmp_path / "agent" / "example-images").mkdir(parents=True)
    for split, tasks in dataset.splits.items():
        square(int(tasks[0].id) - 1).save(agent / split, "PNG")
    square(99).save(agent / "logo.png")
    found = select(agent.parent, Private(tasks=[dataset.splits]))
    assert sorted(Path(name).name for name in found.taken) == ["logo.png", "train"]


def test_images_travel_with_rows_from_python(tmp_path, monkeypatch):
    with_files(home := tmp_path / "home")
    square(9).save(outside := tmp_path / "outside.png")
    monkeypatch.chdir(home)
    cells = [square(7), encoded(square(8)), "scans/1.png", str(home / "scans/2.png"), outside]
    lines = as_json_lines(
        [{"scan": cell, "label": "scans/0.png"} for cell in cells], None, files := {}, {"label": "label"}
    )
    write_tree(files | text_files({"rows.jsonl": lines.decode()}), tmp_path / "copy")
    dataset = load(tmp_path / "copy/rows.jsonl")
    assert [numbers_in(sent(dataset, number=n)) for n in range(5)] == [[7], [8], [1], [2], [9]]
    assert {task.hidden for task in tasks_of(dataset)} == {"scans/0.png"}
    with pytest.raises(BadInput, match=r"row 1 leads outside.*pathlib\.Path"):
        as_json_lines([{"scan": str(outside)}], None, {})


def manifest(folder, **options):
    spec = {
        "models": {"meta": {"name": "offline"}, "task": {"name": "offline"}},
        "domains": [{"name": "scans", "type": "labels", "data": {"path": "rows.csv"}, "options": options}],
    }

    document = {"apiVersion": API_VERSION, "kind": "EvolutionRun", "metadata": {"name": "a"}, "spec": spec}
    (folder / "run.yaml").write_text(json.dumps(document))
    return load_manifest(folder / "run.yaml")


def test_submit_packs_a_tables_images_and_nothing_else(tmp_path):
    table(home := tmp_path / "home", with_files(home)[:3], "rows.csv")
    (scratch := tmp_path / "scratch").mkdir()
    (upload,) = _local_sources(manifest(home), None, scratch, print).values()
    with (tmp_path / "upload.tar").open("wb") as packed:
        upload.write(packed)
    with tarfile.open(packed.name) as tar:
        assert tar.getnames() == ["home", "home/rows.csv", *(f"home/scans/{n}.png" for n in range(3))]
    settings = SourceSettings(mounts=scratch, manifest_folder=tmp_path)
    fetched = fetch(Source(path="upload.tar", sub_path=upload.sub_path), "data", settings, scratch)
    assert len(load(fetched.path).attachments) == 3


def test_the_estimate_counts_images(tmp_path):
    table(tmp_path, with_files(tmp_path), "rows.csv")
    small = validate(manifest(tmp_path), fetch=False)
    for number in range(6):
        square(number, (1000, 750)).save(tmp_path / f"scans/{number}.png")
    assert validate(manifest(tmp_path), fetch=False).child.tokens - small.child.tokens == 4 * (1000 - 260)
    assert small.domains[0].example["scan"] == "[image]"


@pytest.mark.parametrize(("said", "tokens", "sees"), [("Red.", 9, True), ("Hm.", 70, True), ("Required?", 9, False)])
async def test_a_server_that_drops_images_is_found_out(said, tokens, sees):
    async def send(parts):
        usage = {"prompt_tokens": tokens if len(parts) > 1 else 9}
        return Sent(Spend(), {"choices": [{"message": {"content": said}}], "usage": usage})

    assert (await vision.why_blind(send) is None) == sees


SHARE_GPT = [
    {"from": {"user": "human", "assistant": "gpt"}.get(m["role"], "system"), "value": m["content"]} for m in CHAT
]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("rows.jsonl", CHAT),
        ("rows.jsonl", SHARE_GPT),
        ("rows.jsonl", [each | {"content": [text(each["content"])]} for each in CHAT]),
        ("rows.parquet", CHAT),
        ("rows.csv", json.dumps(CHAT)),
        ("rows.csv", repr(CHAT)),
    ],
    ids=range(6),
)
def test_a_chat_in_any_form_is_sent_as_turns(tmp_path, name, cell):
    dataset = load(table(tmp_path, [{"messages": cell, "label": "4"}], name))
    assert sent(dataset) == [{"role": "system", "content": "Answer.\n\nBe brief."}, *CHAT[1:]]


def ended(*answers):
    return [[*CHAT, {"role": "assistant", "content": answer}] for answer in answers]


def test_the_last_turn_is_never_sent_without_a_word(tmp_path):
    def rows(labels):
        return table(
            tmp_path, [{"messages": m, "label": x} for m, x in zip(ended("It is 4.", "It is 5."), labels, strict=True)]
        )

    assert sent(load(rows("45")))[1:] == CHAT[1:]
    with pytest.raises(BadInput, match=r"line 1 ends with the assistant's turn.*options\.chat"):
        load(rows(["four", "five"]))
    assert sent(load(rows(["four", "five"]), chat="turns"))[1:] == CHAT[1:]
    finished = load(rows(["polite", "polite"]))
    assert json.loads(sent(finished)[1]["content"]) == ended("It is 4.")[0]
    assert any("sent as text with the assistant's last turn" in note for note in finished.notes)


def test_a_file_for_fine_tuning_has_its_label_in_the_last_turn(tmp_path):
    path = table(tmp_path, [{"messages": each} for each in ended("four", "five")])
    guessed = {each.option: each.value for each in Labels(LabelsOptions()).guess_options(path)}
    assert (guessed["label"], guessed["inputs"]) == ("messages", ["messages"])
    dataset = load(path, label="messages")
    assert ([task.hidden for task in tasks_of(dataset)], sent(dataset)[1:]) == (["four", "five"], CHAT[1:])
    with pytest.raises(BadInput, match="only as turns"):
        load(path, label="messages", chat="text")


def test_examples_of_chats_are_earlier_turns():
    earlier = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "1 + 1?"}]
    examples = json.dumps([{"inputs": {"chat": stored_chat(earlier), "labels": ["2", "4"]}, "answer": "2"}])
    prompt = Prompt.of(text_files({"prompt.md": "Add.", "examples.json": examples}))
    messages = prompt.messages(for_agent({"chat": stored_chat(CHAT), "labels": ["2", "4"]}, ImagePart))
    last = '2 + 2?\n\n{"labels": ["2", "4"]}'
    assert [each["content"] for each in messages] == [
        "Add.\n\nBe brief.",
        "Be kind.\n\n1 + 1?",
        "2",
        "Hello",
        "Hi",
        last,
    ]


def test_stored_runs_keep_their_chats_as_text(tmp_path):
    old = Task("1", {"messages": json.dumps(CHAT)}, "4")
    domain = Labels(LabelsOptions())
    domain.facts = {"classes": None}
    path = table(tmp_path, [{"messages": CHAT, "label": "4"}])
    assert domain.load_more(path, old).splits["test"][0].inputs == old.inputs
    assert Prompt("Add.").messages(for_agent({"messages": CHAT}, ImagePart))[1]["content"] == json.dumps(CHAT)
    assert fingerprint(tasks_of(load(path))[0]) == fingerprint(old)
