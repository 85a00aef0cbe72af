"""The `paper_review` domain."""

import re
from collections.abc import Sequence
from pathlib import Path

from hyperagents.domain import BadInput, Split
from hyperagents_domains.labels.preset import Preset
from hyperagents_domains.tables import Row, Table, read_table

RATINGS, TEXTS = "ratings_subset.tsv", "iclr_parsed"
ABSTRACT = re.compile(r"^\W*a ?bstract\b", re.IGNORECASE | re.MULTILINE)
HEADING = r"^[#*\s]{0,8}(?:[0-9A-Z](?:\.\d+)*\d?\.?\s+)?"
# Up to the next heading in capitals.
ACKNOWLEDGEMENTS = re.compile(
    rf"{HEADING}\**(?i:acknowledge?ments?)\b.*?(?={HEADING}[A-Z][A-Z &]{{7,}}\W*$|\Z)", re.MULTILINE | re.DOTALL
)
RUNNING_HEADS = re.compile(
    r"(under review|published) as a conference paper at ICLR \d*|paper under double-blind review|anonymous authors?",
    re.IGNORECASE,
)


class PaperReview(Preset):
    id_column, label_column = "question_id", "outcome"
    input_columns = {"paper_text": "paper_text"}
    classes = ("accept", "reject")
    balanced = True

    def read(self, data: Path) -> tuple[Table, Sequence[Split] | None]:
        folder = next((each for each in (data, data / "review_iclr_bench") if (each / RATINGS).is_file()), None)
        return (Table({}, _iclr_bench(folder)), None) if folder else super().read(data)


def _iclr_bench(folder: Path) -> list[Row]:
    """Reads the AI Scientist's papers, anonymised: the accepted ones are camera-ready, which would reveal the label."""
    rows = []
    for row in read_table(folder / RATINGS, dict.fromkeys(("paper_id", "decision"), "data")).rows:
        path = folder / TEXTS / f"{Path(row['paper_id']).name}.txt"
        if not path.is_file():
            raise BadInput(f"data: {row.place} of {RATINGS} has no text {TEXTS}/{path.name}; add it or remove the row")
        if text := anonymous(path.read_text(encoding="utf-8", errors="replace")):
            outcome = row["decision"].partition(" ")[0]
            rows.append(Row(row.place, {"question_id": row["paper_id"], "outcome": outcome, "paper_text": text}))
    return rows


def anonymous(text: str) -> str | None:
    """From the abstract on, without acknowledgements or running heads. None if no abstract can be found."""
    if not (abstract := ABSTRACT.search(text, endpos=10_000)):
        return None
    return RUNNING_HEADS.sub("", ACKNOWLEDGEMENTS.sub("", text[abstract.start() :])).replace("\0", "").strip()
