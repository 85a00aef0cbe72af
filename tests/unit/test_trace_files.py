"""The files that exports come in: how they were saved, their faults, and the limits on reading them."""

import gzip
import io
import json
import tracemalloc

import pytest

from hyperagents.domain import BadInput
from hyperagents_domains.traces import export as export_module
from hyperagents_domains.traces import files, index, spool
from hyperagents_domains.traces.export import Export, format_of
from support.exports import (
    ANSWER,
    CHAT,
    QUESTION,
    as_csv,
    langfuse_score,
    observation,
    outline,
    read,
    user,
    write_lines,
)

ROWS = [observation(f"g{n}", [user(f"{QUESTION} {n}")], ANSWER, trace=f"t{n}") for n in range(9)]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
SAVED = {
    "bom, crlf and blank lines": ("\ufeff" + LINES.replace("\n", "\r\n\r\n")).encode(),
    "no last newline": LINES.strip().encode(),
    "utf-16": LINES.encode("utf-16"),
    "zipped utf-16": gzip.compress(LINES.encode("utf-16")),
    "indented array": json.dumps(ROWS, indent=2, ensure_ascii=False).encode(),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "csv from windows": as_csv(ROWS).replace("\n", "\r\n").encode("utf-8-sig"),
    "csv that names its delimiter": ("sep=,\n" + as_csv(ROWS)).encode(),
    "csv in utf-16": as_csv(ROWS).encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_gives_the_same_however_it_was_saved(tmp_path, monkeypatch, form):
    monkeypatch.setattr(files, "BLOCK", 64)  # so that records and characters straddle blocks
    monkeypatch.setattr(spool, "PAGE", 100)
    monkeypatch.setattr(export_module, "BATCH_BYTES", 3000)
    (tmp_path / "saved").write_bytes(SAVED[form])
    assert read(tmp_path / "saved")[0] == read(write_lines(tmp_path / "plain", ROWS))[0]
    assert format_of(tmp_path / "saved") == "Langfuse"


def test_half_of_an_emoji_is_replaced(tmp_path):
    path = write_lines(tmp_path / "cut.jsonl", [observation("g", json.dumps([user("📦 \ud83d")]), "📦 \ud83d")])
    assert outline(read(path)[0]) == [[("📦 \ufffd", "📦 \ufffd")]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES[:-30], "cut off in the record at line 9, .*; delete that last line, or export it again"),
        (LINES[:-30] + "\n", "cut off in the record at line 9"),
        (json.dumps(ROWS)[:-1], "cut off .* finished; export it again"),
        (as_csv(ROWS)[:-9], "cut off in the record at line 18"),
        (gzip.compress(LINES.encode())[:-20], "gzip file that is cut off or damaged; download it again"),
        (LINES[:-30] + "\n" + LINES, "the record at line 9 of traces.jsonl is not JSON .*; fix or delete it"),
        (
            LINES + json.dumps({"messages": CHAT}),
            "line 1 of traces.jsonl is Langfuse, and line 10 .* OpenAI chat; keep one",
        ),
        (json.dumps(observation("g")), "has no message content; export the observations with their input and output"),
        (json.dumps(langfuse_score(1, traceId="t")), "has Langfuse scores, but not the traces .*; .* in one folder"),
        (json.dumps({"messages": CHAT[:1]}), "only 1 traces with no reply of the agent's; log each request"),
        (json.dumps({"messages": CHAT, "timestamp": "01/02/2026"}), "line 1 .* has the time '01/02/2026'; write times"),
        (LINES + '{"a":' * 100_000 + "\n", "line 10 of traces.jsonl is nested more than 100 levels deep"),
        (
            json.dumps({"messages": [{"role": "boss", "content": "Hi"}, *CHAT]}),
            "line 1 .* the role 'boss' in message 1",
        ),
        (LINES[:-2] + ",}", "the record at line 9 of traces.jsonl is not JSON"),
        ("```json\n" + LINES, "the record at line 1 of traces.jsonl is not JSON"),
        ('{"text": "a", "label": "b"}', "has no traces; give an export in one of these formats: .*Langfuse"),
        ("", "has no traces"),
    ],
    ids=lambda value: "",
)
def test_a_bad_export_gets_its_cause_and_fix(tmp_path, content, message):
    (tmp_path / "traces.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(BadInput, match=message):
        read(tmp_path / "traces.jsonl")


def test_limits_on_a_record_and_a_conversation(tmp_path, monkeypatch):
    path = write_lines(
        tmp_path / "traces.jsonl", [*ROWS, observation("long", [user("x" * 9000)], ANSWER, trace="long")]
    )
    monkeypatch.setattr(export_module, "MAX_CONVERSATION_BYTES", 5000)
    assert read(path)[1].skipped == {export_module.TOO_LARGE: 1}
    monkeypatch.setattr(files, "BLOCK", 1000)
    monkeypatch.setattr(files, "MAX_OBJECT_BYTES", 5000)
    with pytest.raises(BadInput, match=r"line 10 of traces\.jsonl is larger than"):
        read(path)


def test_memory_holds_a_batch_and_not_the_export(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 2**16)
    monkeypatch.setattr(export_module, "BATCH_BYTES", 2**18)
    lines = [
        observation(f"g{turn}-{n}", [user(f"{turn} " * 20_000)], ANSWER, trace=f"t{turn}-{n}", sessionId=f"s{n}")
        for turn in range(2)
        for n in range(100)
    ]
    path = write_lines(tmp_path / "traces.jsonl", lines)
    tracemalloc.start()
    try:
        assert [len(recording.turns) for recording in Export(path).conversations()] == [2] * 100
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


def test_the_index_stores_only_numbers(tmp_path, monkeypatch):
    stored = []
    monkeypatch.setattr(
        index.Index, "close", lambda self: stored.extend(self._database.iterdump()) or self._database.close()
    )
    read(write_lines(tmp_path / "traces.jsonl", ROWS))
    inserts = [line for line in stored if line.startswith("INSERT")]
    assert inserts
    assert not [line for line in inserts if "'" in line]


def test_gzipped_files_are_not_unzipped_again_for_each_batch(tmp_path, monkeypatch):
    lines = [observation(f"g{n}", [user(f"Ask {n}")], ANSWER, trace=f"t{n}", sessionId=f"s{n % 10}") for n in range(40)]
    plain = write_lines(tmp_path / "plain", lines)
    (folder := tmp_path / "export").mkdir()
    for name, part in (("a.gz", lines[:25]), ("b.gz", lines[25:])):
        (folder / name).write_bytes(gzip.compress(write_lines(tmp_path / "part", part).read_bytes()))
    opened, unzip = [], gzip.open
    monkeypatch.setattr(gzip, "open", lambda path: opened.append(path.name) or unzip(path))
    monkeypatch.setattr(export_module, "BATCH_BYTES", 1)
    assert read(folder)[0] == read(plain)[0]
    assert opened == ["a.gz", "b.gz"] * 3


def test_the_temporary_copy_of_an_export_cannot_be_read(monkeypatch):
    monkeypatch.setattr(spool.zlib, "compress", lambda page, level: page)
    file = io.BytesIO()
    monkeypatch.setattr(spool.tempfile, "TemporaryFile", lambda buffering: file)
    spool.Spool().add(io.BytesIO(b"swordfish" * 100))
    stored = file.getvalue()
    assert (len(stored) >= 900, b"swordfish" in stored) == (True, False)
