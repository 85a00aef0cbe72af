"""Turns a row's cells into a task's inputs: text, images, and a chat that stops before its answer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hyperagents.api.base import Json
from hyperagents.domain import BadInput
from hyperagents.domain.chats import BadChat, listed_messages, read_messages, split_last_turn
from hyperagents.records.media import stored_chat
from hyperagents_domains.labels.cells import SAMPLE
from hyperagents_domains.labels.images import ImageReader
from hyperagents_domains.labels.notes import holds
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.labels.scorers import normal
from hyperagents_domains.labels.splits import are_classes
from hyperagents_domains.tables import Row, column_key, listed


def is_chat_column(rows: Sequence[Row], column: str) -> bool:
    cells = [row[column] for row in rows[:SAMPLE] if row[column]]
    return sum(listed_messages(cell) is not None for cell in cells) > len(cells) / 2


def with_last_turns_as_labels(rows: Sequence[Row], label: str) -> Sequence[Row]:
    """If the label's column holds chats, as a file for fine-tuning does, the label is the assistant's last turn."""
    if not (label and is_chat_column(rows, label)):
        return rows

    def last_turn(row: Row) -> str:
        if not (said := split_last_turn(_messages(row, label, None))[1]):
            fix = "add the right answer as the assistant's last message, or remove the row"
            raise BadInput(f"data: the chat under {label!r} in {row.place} ends with no answer in words; {fix}")
        return said

    return [replace(row, cells=row.cells | {column_key(label): last_turn(row)}) for row in rows]


class InputReader:
    def __init__(self, data: Path, rows: Sequence[Row], inputs: Sequence[str], options: LabelsOptions) -> None:
        self._rows, self._inputs, self._options = rows, inputs, options
        self.images = ImageReader(data, is_guessing=options.images is None)
        self.notes: list[str] = []
        named = self.images.columns(rows, inputs) if options.images is None else options.images
        if unused := [name for name in named if column_key(name) not in map(column_key, inputs)]:
            raise BadInput(f"options.images: the agent does not get {unused[0]!r}; add it to options.inputs")
        self.image_columns = [name for name in inputs if column_key(name) in map(column_key, named)]

    def read(self, labels: Sequence[str]) -> list[Json]:
        """`labels` has each row's first right answer, or an empty text."""
        chat = self._chats(labels)
        return [
            {
                name: chat[name][number]
                if name in chat
                else self.images.cell(row, name)
                if name in self.image_columns
                else row[name]
                for name in self._inputs
            }
            for number, row in enumerate(self._rows)
        ]

    def _chats(self, labels: Sequence[str]) -> dict[str, list[Json]]:
        """The column that is sent as turns, if there is one, with each row's chat."""
        how, label = self._options.chat, column_key(self._options.label)
        columns = [name for name in self._inputs if is_chat_column(self._rows, name)]
        own = [name for name in columns if column_key(name) == label]
        if own and (how == "text" or len(columns) > 1):
            fix = "leave the other chats out of options.inputs, and remove options.chat"
            raise BadInput(f"options.label: {own[0]!r} holds the answer, so it can be sent only as turns; {fix}")
        if how == "turns" and len(columns) != 1:
            raise BadInput(f"options.chat: it needs one input that holds messages, and there are {len(columns)}")
        if len(columns) > 1 and not how:
            self.notes.append(f"{listed(columns)} all hold messages, so each is sent whole, as JSON text")
        if how == "text" or len(columns) != 1:
            return {}
        (column,) = columns
        if not (own or how) and not self._may_drop_last_turns(column, labels):
            return {}
        chats = [split_last_turn(_messages(row, column, self)) for row in self._rows]
        self.notes += _chat_notes(column, chats, is_label=bool(own))
        return {column: [stored_chat(messages) for messages, _ in chats]}

    def _may_drop_last_turns(self, column: str, labels: Sequence[str]) -> bool:
        """A chat that ends with the assistant either has the answer there, or is a finished one to be classified."""
        last_turns = (split_last_turn(_messages(row, column, None))[1] for row in self._rows)
        ended = [each for each in zip(self._rows, last_turns, labels, strict=True) if each[1] is not None]
        answered = sum(bool(label) and holds(normal(said), normal(label)) for _, said, label in ended)
        if not ended or answered > len(ended) / 2:
            return True
        fix = "to leave it out and send the rest as turns, set options.chat: turns"
        if all(labels) and are_classes(Counter(map(normal, labels))):
            sent = f"the chats under {column!r} are taken as finished, and sent as text with the assistant's last turn"
            self.notes.append(f"warning: {sent}; {fix}")
            return False
        raise BadInput(
            f"data: the chat under {column!r} in {ended[0][0].place} ends with the assistant's turn, which may be the "
            f"answer; {fix}. To use it as the label, set options.label: {column}. To send all as text, set "
            "options.chat: text"
        )


def _messages(row: Row, column: str, reader: InputReader | None) -> list[Json]:
    """Without a reader, images are left out."""

    def image_of(name: str | None) -> Json | None:
        if reader and not name and not reader.image_columns:
            raise BadChat("marks the place of an image, and no input has images; add that column to options.inputs")
        return reader.images.image(name, row, column) if reader and name else None

    try:
        if (items := listed_messages(row[column])) is None:
            raise BadChat("is no list of messages with a role and a content, as in other rows; fix or remove it")
        return read_messages(items, image_of)
    except BadChat as error:
        other = "To send the column as text, set options.chat: text"
        raise BadInput(f"data: the chat under {column!r} in {row.place} {error}. {other}") from None


def _chat_notes(column: str, chats: Sequence[tuple[list[Json], str | None]], *, is_label: bool) -> Iterator[str]:
    if cut := sum(said is not None for _, said in chats):
        fate = "is the label, and is not sent" if is_label else "may be the answer, and is not sent"
        yield f"in {cut:,} chats under {column!r}, the assistant's last turn {fate}"
    if systems := sum(any(each["role"] == "system" for each in messages) for messages, _ in chats):
        yield f"{systems:,} chats under {column!r} have a system message, which follows the prompt and does not evolve"
