"""Made-up rows in the shape of each published benchmark, and the real files where they can be had."""

import csv
import os
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

MARKS = {0: "Incorrect", 1: "Partial", 3: "Partial", 6: "Almost", 7: "Correct"}


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def papers(count):
    kinds = [("accept", "rigorous"), ("reject", "sloppy"), ("reject", "sloppy")]
    return [
        {"question_id": f"p{n}", "paper_text": f"A {kinds[n % 3][1]} study, {n}.", "outcome": kinds[n % 3][0]}
        for n in range(count)
    ]


def paper_review(folder, count=45):
    return write_csv(folder / "dataset.csv", papers(count))


def search_arena(folder, count=100):
    winners = ["model_a", "model_b", "model_a", "tie", "tie (bothbad)"]
    rows = [
        {
            "question_id": n,
            "messages_a": [
                {"role": "assistant", "content": f"{'sourced' if winners[n % 5] == 'model_a' else 'vague'} {n}"}
            ],
            "messages_b": [{"role": "assistant", "content": "plain"}],
            "winner": winners[n % 5],
            "language": "Russian" if n % 2 else "English",
        }
        for n in range(count)
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "votes.parquet")
    return folder / "votes.parquet"


def imo_grading(folder, count=60):
    rows = [
        {
            "Grading ID": f"GB-{n}",
            "Problem ID": f"PB-{n % 7}",
            "Problem": f"Problem {n % 7}",
            "Solution": "By induction.",
            "Grading guidelines": "(Partial)\n1. The base case",
            "Response": f"Attempt {n}, worth{points}",
            "Points": points,
            "Reward": MARKS[points],
            "Problem Source": "made up",
        }
        for n, points in enumerate(list(MARKS) * (count // 5))
    ]
    return write_csv(folder / "gradingbench.csv", rows)


def imo_proof(folder):
    rows = [
        {
            "Problem ID": f"P{n}",
            "Problem": f"Show {n}.",
            "Solution": f"REFERENCE-{n}",
            "Grading guidelines": "",
            "Level": n % 2,
        }
        for n in range(4)
    ]
    return write_csv(folder / "proofbench.csv", rows)


def real(variable, what):
    path = Path(os.environ.get(variable) or "absent")
    if not path.exists():
        pytest.skip(f"set {variable} to {what}")
    return path


def real_proofbench():
    return real("IMO_PROOFBENCH", "IMO-ProofBench's proofbench.csv")
