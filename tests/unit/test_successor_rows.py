"""A successor's table: the whole data or only its changes, and the looks that go with each row."""

import base64
import io
from functools import partial

import pytest
from PIL import Image

from hyperagents.api.base import BadInput
from hyperagents.archive import layout
from hyperagents.archive.ancestry import note_scored
from hyperagents.domain import Task
from support.lines import prepared_week

METRIC = """
from hyperagents_domains.labels.metric import ByMetric

class Own(ByMetric):
    metric = staticmethod(lambda row, answer: 1)
"""


def rows(numbers, **more):
    return [{"text": f"ticket {n}", "label": "abc"[n % 3]} | {k: make(n) for k, make in more.items()} for n in numbers]


def homes(week):
    return {task.inputs["text"]: split for split, tasks in week.dataset.splits.items() for task in tasks}


def picture(number):
    Image.new("RGB", (4, 4), (number, 0, 0)).save(content := io.BytesIO(), "BMP")
    return f"data:image/bmp;base64,{base64.b64encode(content.getvalue()).decode()}"


@pytest.fixture
def week(tmp_path):
    return partial(prepared_week, tmp_path)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({}, {}),
        ({}, {"showLabels": True}),
        ({}, {"perSplit": 6, "showLabels": True}),
        ({}, {"perSplit": {"train": 4}}),
        ({"key": lambda n: f"k{n}"}, {"id": "key"}),
        ({"story": lambda n: n % 10}, {"group": "story"}),
        ({"split": lambda n: ("train", "validation", "test")[n // 2 % 3]}, {}),
        ({"split": lambda n: "train" if n % 4 else "test"}, {"validationShare": 0.3}),
        ({"scan": picture}, {}),
        ({"cost": str}, {"type": "Own", "code": METRIC, "inputs": ["text"]}),
    ],
)
async def test_the_whole_table_and_its_changes_give_the_same_tasks(week, columns, options):
    table = rows(range(33), **columns)
    first = await week(table[:30], **options)
    wrong = [int(first.dataset.splits[split][0].inputs["text"].split()[1]) for split in first.dataset.splits]
    for n in wrong:
        table[n]["label"] = "fixed"
    whole = await week(table, first, **options)
    changes = await week([*(table[n] for n in wrong), *table[30:]], first, **options)
    assert (whole.dataset.splits, whole.dataset.facts) == (changes.dataset.splits, changes.dataset.facts)
    assert sorted(whole.dataset.attachments) == sorted(changes.dataset.attachments)
    assert homes(whole).keys() >= {"ticket 30", "ticket 31", "ticket 32"}
    assert all(homes(first).get(text, split) == split for text, split in homes(whole).items())
    assert {t.inputs["text"] for t in whole.tasks if "fixed" in str(t.hidden)} == {f"ticket {n}" for n in wrong}
    assert all("3 new, 3 corrected, 0 removed" in each.domain.notes[0] for each in (whole, changes))
    assert ("the whole data" in whole.domain.notes[0], "an addition" in changes.domain.notes[0]) == (True, True)
    if "perSplit" not in options:
        assert len(whole.tasks) == 33
    again = [await week(data, changes, **options) for data in (table, None)]
    assert [each.domain.digest for each in again] == [changes.domain.digest] * 2


async def test_deleted_rows_stay_gone_and_a_doubt_keeps_them(week):
    first = await week(rows(range(30)))
    second = await week(rows(range(4, 30)), first)
    third = await week(rows([40]), second)
    assert "26 rows kept, 0 new, 0 corrected, 4 removed" in second.domain.notes[0]
    assert homes(third).keys() == {f"ticket {n}" for n in (*range(4, 30), 40)}
    unsure = await week(rows(range(12)), first)
    assert (len(unsure.tasks), "options.wholeData: true" in unsure.domain.notes[1]) == (30, True)
    assert len((await week(rows(range(12)), first, wholeData=True)).tasks) == 12
    assert len((await week(rows(range(29)), first, wholeData=False)).tasks) == 30


async def test_ids_that_start_again_name_new_rows_and_others_name_the_same_row(week):
    first = await week(rows(range(9), key=lambda n: n + 1), id="key")
    second = await week(rows(range(50, 53), key=lambda n: n - 49), first, id="key")
    assert (len(second.tasks), "'1' is now '1-2'" in second.domain.notes[1]) == (12, True)
    edited = await week([{"key": 8, "text": "ticket seven", "label": "b"}], first, id="key")
    assert (len(edited.tasks), homes(edited)["ticket seven"]) == (9, homes(first)["ticket 7"])


async def test_a_correction_holds_for_the_copies_of_its_row(week):
    first = await week(rows([*range(9), 0]))
    second = await week([{"text": "ticket 0", "label": "c"}], first)
    assert [task.hidden for task in second.tasks if task.inputs["text"] == "ticket 0"] == ["c", "c"]


async def test_new_rows_without_a_split_follow_the_users_shares(week):
    first = await week(rows(range(20), split=lambda n: "train" if n < 16 else "test"))
    assert (await week(rows(range(20, 30)), first)).domain.sizes == {"train": 24, "validation": 0, "test": 6}


async def test_other_columns_are_refused(week):
    with pytest.raises(BadInput, match="it has the columns body, and the earlier run's had text"):
        await week([{"body": "hello", "label": "a"}], await week(rows(range(9))))


async def test_an_archive_of_an_earlier_release_takes_new_rows(week):
    first = await week(rows(range(30)), showLabels=True)
    await first.store.delete(layout.memory(first.domain.digest))
    second = await week(rows(range(30, 33)), first, showLabels=True)
    assert sorted(int(task.id) for task in second.tasks) == list(range(1, 34))


async def test_learned_rows_are_no_evidence_after_weeks_away(week):
    first = await week(rows(range(30)))
    away = await week(rows(range(100, 130)), first, wholeData=True)
    back = await week(rows(range(30), split=lambda _: "test"), await week(None, away))
    tested = {text for text, split in homes(back).items() if split == "test" and text in homes(first)}
    assert tested == {text for text, split in homes(first).items() if split == "test"}


async def test_looks_stay_with_their_rows_and_the_record_grows_only_by_new_rows(week):
    line = [await week(rows(range(30)))]
    for _ in range(4):
        line.append(await week(None, line[-1]))
    sizes = [len(await each.store.get(layout.ANCESTRY)) for each in line[2:]]
    assert ([each.inherited_looks for each in line], len(set(sizes))) == ([0, 1, 2, 3, 4], 1)
    more = await week(rows(range(30, 45)), line[-1])
    numbers = [int(task.inputs["text"].split()[1]) for task in more.dataset.splits["test"]]
    assert (more.inherited_looks, more.domain.fresh_test_tasks, min(numbers[:5]) >= 30) == (5, 5, True)
    assert (await week(rows(range(30, 45)), more, wholeData=True)).inherited_looks == 1


async def test_a_new_row_of_a_tested_group_is_not_fresh(week):
    first = await week(rows(range(12), story=str), group="story")
    second = await week(rows(range(100, 112), story=lambda n: n - 100), first, group="story")
    assert (second.domain.sizes["test"], second.domain.fresh_test_tasks) == (8, None)


async def test_an_eval_on_the_new_rows_and_a_reveal_are_looks(week):
    first = await week(rows(range(9)))
    await note_scored(first.store, [Task(str(n), {"text": f"ticket {n}"}) for n in range(9, 18)], by_inputs=True)
    first.run = first.run.but(spec=first.run.spec.but(steering=first.run.spec.steering.but(looks=1)))
    second = await week(rows(range(9, 18)), first)
    assert (second.inherited_looks, second.domain.fresh_test_tasks, second.domain.sizes["test"]) == (2, None, 6)
