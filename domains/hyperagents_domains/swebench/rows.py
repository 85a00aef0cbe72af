"""Reads SWE-bench's rows as published, and makes a task of each."""

import json
import re
from collections.abc import Mapping

from pydantic import ValidationError

from hyperagents.domain import BadInput, Container, Task, TaskContainers
from hyperagents_domains.tables import Row, Table, column_key

WORKDIR = "/testbed"
NEEDED = ("instance_id", "repo", "problem_statement", "FAIL_TO_PASS", "PASS_TO_PASS")
SINCE_VERSION_5 = ("image", "eval_script", "log_parser", "eval_type")
MEMORY_MB = 4096
# The Python images activate this environment in .bashrc, which an agent's `bash -c` does not read.
AGENTS_PATH = {"PATH": "/opt/miniconda3/envs/testbed/bin:$(PATH)"}


def require_current(table: Table) -> None:
    if missing := [name for name in SINCE_VERSION_5 if column_key(name) not in table.columns]:
        fix = "download it again, as SWE-bench/SWE-bench_Verified, _Lite or _Multilingual on Hugging Face"
        raise BadInput(f"data: it has no column {missing[0]!r}, so it is an export from before swebench 5; {fix}")


def why_unsupported(row: Row) -> str | None:
    return "files that the tests download (image_assets)" if "http" in row["image_assets"] else None


def task_of(row: Row, image: str, env: Mapping[str, str]) -> Task:
    """`image` may have `{image}` and `{instance_id}` in it."""
    for name in ("instance_id", "repo", "problem_statement", *SINCE_VERSION_5):
        if not row[name]:
            raise BadInput(f"data: {row.place} has no {name}; fill it in, or remove the row")
    image = re.sub(r"\{(image|instance_id)\}", lambda found: row[found[1]], image)
    try:
        verifier = Container(image=image, workdir=WORKDIR, env=dict(env), memory_mb=MEMORY_MB)
    except ValidationError:
        raise BadInput(f"data: {row.place} gets the image {image!r:.200}, which is no image's name; fix it") from None
    # What `make_test_spec` takes, and the reference fix. The hints are not even kept.
    hidden = {name: str(row[name]) for name in ("instance_id", "repo", "version", *SINCE_VERSION_5)}
    tests = {name: _test_names(row, name) for name in ("FAIL_TO_PASS", "PASS_TO_PASS")}
    return Task(
        id=str(row["instance_id"]),
        inputs={"problem_statement": str(row["problem_statement"]), "repo": str(row["repo"])},
        hidden=hidden | tests | {"patch": row.verbatim("patch")},
        containers=TaskContainers(agent=verifier.but(env=AGENTS_PATH | verifier.env), verifier=verifier),
    )


def _test_names(row: Row, column: str) -> list[str]:
    try:
        names = json.loads(row[column] or "[]")
    except (ValueError, RecursionError):
        names = None
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        fix = "save the rows as Parquet or JSON Lines"
        raise BadInput(f"data: {column} of {row.place} is not a JSON list of test names; {fix}")
    return names
