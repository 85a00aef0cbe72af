"""Options for a table that nobody has described yet, for `hyperagents init`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from hyperagents.domain import BadInput, Guess, Task
from hyperagents.domain.chats import listed_messages, role_of
from hyperagents_domains.labels.cells import SAMPLE, are_lists, read_labels, result_mark
from hyperagents_domains.labels.images import ImageReader
from hyperagents_domains.labels.inputs import is_chat_column, with_last_turns_as_labels
from hyperagents_domains.labels.notes import leaks
from hyperagents_domains.labels.options import LabelsOptions
from hyperagents_domains.labels.scorers import as_object, normal, number
from hyperagents_domains.labels.splits import are_classes, right_answers
from hyperagents_domains.tables import SPLIT_COLUMN, Table, column_key, listed, read_splits
from hyperagents_domains.tables.table import looks_like_data, no_header

# By `column_key`, the likeliest first.
LABEL_NAMES = (
    *("label", "labels", "answer", "answers", "best_answer", "correct_answer", "final_answer", "target", "gold"),
    *("gold_label", "expected", "expected_output", "expected_answer", "ground_truth", "ideal", "reference"),
    *("output", "solution", "category", "class", "intent", "sentiment"),
)
ID_NAMES = ("id", "idx", "index", "uid", "uuid", "row", "#", "unnamed:_0")
# Each child is scored on train and validation, and only two agents on test.
CAPS = {"train": 100, "validation": 100, "test": 300}
LONGEST_EXACT_WORDS = 12


def guess_options(data: Path, given: LabelsOptions) -> list[Guess]:
    is_label_given = "label" in given.model_fields_set
    required = given.required_columns if is_label_given else dict.fromkeys(given.inputs or (), "options.inputs")
    table, fixed = read_splits(data, required, given.reading)
    names = list(table.columns.values())
    chats = [name for name in names if is_chat_column(table.rows, name)]
    images = ImageReader(data).columns(table.rows, names)
    if not table.rows or (len(names) < 2 and not chats):
        raise BadInput(f"data: {data.name} needs some rows, with a column for the agent to read and one for the label")
    if fixed and "train" not in fixed:
        has, fix = (
            " and ".join(sorted(set(fixed))),
            "add one, or name a single table with --data to have it split in thirds",
        )
        raise BadInput(f"data: {data.name} has no train split, only {has}; {fix}")
    has_known_names = required or given.columns or chats or table.columns.keys() & LABEL_NAMES
    if not has_known_names and looks_like_data(names, [list(row.cells.values()) for row in table.rows[:SAMPLE]]):
        raise no_header(data, len(names))
    guesses = [] if is_label_given else [_label(table, given, chats, images)]
    options = given.but(label=guesses[0].value) if guesses else given
    rows = with_last_turns_as_labels(table.rows, options.label)
    cells = [row[options.label] for row in rows]
    if mark := result_mark(cells):
        guesses.append(Guess("extract", mark, "the labels are worked solutions, and this takes out the result"))
        options = options.but(extract=mark)
    elif are_lists(cells):
        guesses.append(Guess("alternatives", True, "labels are lists, and any one of a list is taken as right"))
        options = options.but(alternatives=True)
    labelled = zip(rows, read_labels(rows, options), strict=True)
    tasks = [Task("", row.cells, label) for row, label in labelled]
    inputs = given.inputs
    if not inputs:
        guesses.append(_inputs(table, tasks, options.label, [*chats, *images]))
        inputs = guesses[-1].value
    if pictured := [name for name in images if column_key(name) in map(column_key, inputs)]:
        guesses.append(Guess("images", pictured, "the model gets these as images"))
    guesses += _scoring(tasks, options)
    sizes = Counter(fixed) if fixed else dict.fromkeys(CAPS, len(tasks) / 3)
    if fixed and "validation" not in fixed:
        guesses.append(Guess("validationShare", 0.2, "the data has no validation split, so it is taken from train"))
    if any(size > CAPS[split] for split, size in sizes.items()):
        guesses.append(Guess("perSplit", CAPS, f"a sample of the {len(tasks):,} rows, so that a child costs less"))
    return guesses


def _label(table: Table, given: LabelsOptions, chats: Sequence[str], images: Sequence[str]) -> Guess:
    taken = (SPLIT_COLUMN, *map(column_key, [*(given.inputs or ()), *chats, *images]))
    free = {key: name for key, name in table.columns.items() if key not in taken}
    if len(chats) == 1 and not free.keys() & LABEL_NAMES and _ends_with_answer(table.rows[0][chats[0]]):
        rivals = [name for key, name in free.items() if key not in ID_NAMES]
        return Guess("label", chats[0], "the assistant's last turn in each chat", rivals=rivals)
    if not free:
        raise BadInput("options.inputs: it leaves no column for the label; name fewer")
    if named := [free[key] for key in LABEL_NAMES if key in free]:
        return Guess("label", named[0], "by its name", rivals=named[1:])
    filled = {name: [row[key] for row in table.rows if row[key]] for key, name in free.items() if key not in ID_NAMES}
    full = [name for name, cells in filled.items() if len(cells) > len(table.rows) / 2]
    classes = [name for name in full if _has_classes(filled[name])]
    if classes:
        return Guess("label", classes[-1], "it has few distinct values", rivals=classes[:-1])
    *others, last = full or free.values()
    return Guess("label", last, "it is the last column", rivals=others)


def _ends_with_answer(cell: str) -> bool:
    messages = listed_messages(cell)
    return bool(messages and role_of(messages[-1]) == "assistant")


def _has_classes(cells: Sequence[str]) -> bool:
    counts = Counter(map(normal, cells))
    return len(counts) > 1 and are_classes(counts)


def _inputs(table: Table, tasks: Sequence[Task], label: str, media: Sequence[str]) -> Guess:
    """`media` are the columns of chats and images. The agent gets neither their last turns nor their files' names."""
    kept_keys = set(map(column_key, media))
    hidden = {column_key(label), SPLIT_COLUMN} - kept_keys
    others = {key: name for key, name in table.columns.items() if key not in hidden}
    leaking = leaks([Task("", {key: task.inputs.get(key, "") for key in others}, task.hidden) for task in tasks])
    left_out = {key: "an id" for key in others if key in ID_NAMES or key.endswith("_id")}
    left_out |= {key: "may give the label away" for key in others if key in leaking or key in LABEL_NAMES}
    left_out |= {key: "every task has its own" for key, name in others.items() if name == "domain"}
    left_out = {key: why for key, why in left_out.items() if key not in kept_keys}
    if len(left_out) == len(others):
        # The agent must read something, and the longest column is the likeliest.
        del left_out[max(others, key=lambda key: sum(len(row[key]) for row in table.rows[:SAMPLE]))]
    reasons = listed([f"{others[key]} ({why})" for key, why in left_out.items()])
    kept = [name for key, name in others.items() if key not in left_out]
    return Guess("inputs", kept, f"all other columns but {reasons}" if left_out else "all other columns")


def _scoring(tasks: Sequence[Task], options: LabelsOptions) -> Iterator[Guess]:
    labels = [label for task in tasks for label in right_answers(task)]
    are_numbers = all(number(label) is not None and (options.extract or "," not in label) for label in labels)
    if not options.alternatives and all(map(as_object, labels)):
        yield Guess("scorer", "fields", "the labels are JSON objects, and each field earns credit")
    elif not (options.alternatives or options.extract) and _has_classes(labels):
        yield Guess("showLabels", True, "the agent is told the possible labels")
    elif are_numbers:
        yield Guess("scorer", "numeric", "the labels are numbers")
    elif sum(len(label.split()) for label in labels) > LONGEST_EXACT_WORDS * len(labels):
        yield Guess("scorer", "judge", "the labels are too long to be matched word for word")
