"""The paper's two train lists. Every other exercise is test."""


def _ids(**names: str) -> list[str]:
    return [f"{language}__{name}" for language, line in names.items() for name in line.split()]


SMALL = _ids(
    cpp="all-your-base",
    go="book-store dominoes",
    java="sgf-parsing",
    javascript="bottle-song robot-name",
    python="beer-song dominoes",
    rust="bowling variable-length-quantity",
)
MEDIUM = _ids(
    cpp="bank-account diamond gigasecond queen-attack",
    go="connect counter crypto-square error-handling food-chain markdown transpose word-search",
    java="bowling custom-set forth go-counting ledger mazy-mice react rest-api satellite wordy zipper",
    javascript="forth grade-school ocr-numbers queen-attack say simple-linked-list triangle wordy",
    python="dominoes dot-dsl food-chain grade-school poker scale-generator sgf-parsing tree-building wordy zipper",
    rust="accumulate doubly-linked-list gigasecond macros pig-latin poker react say wordy",
)
