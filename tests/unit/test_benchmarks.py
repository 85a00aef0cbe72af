import json
import re
from collections import Counter

import pytest

from hyperagents.domain import BadInput, TaskResult
from hyperagents_domains.imo_grading.domain import ImoGrading
from hyperagents_domains.imo_proof.domain import ImoProof
from hyperagents_domains.paper_review.domain import PaperReview, anonymous
from hyperagents_domains.search_arena.domain import SearchArena
from support import benchmarks


def load(kind, data, seed=0, **options):
    domain = kind(kind.options_type(**options))
    dataset = domain.load(data, seed)
    domain.facts = dataset.facts
    return domain, dataset.splits


def labels(splits):
    return [Counter(task.hidden for task in tasks) for tasks in splits.values()]


def test_paper_review_draws_disjoint_balanced_hundreds(tmp_path):
    _, splits = load(PaperReview, benchmarks.paper_review(tmp_path, 600))
    assert labels(splits) == [{"accept": 50, "reject": 50}] * 3
    assert len({task.id for tasks in splits.values() for task in tasks}) == 300
    assert list(splits["train"][0].inputs) == ["paper_text"]


def test_the_papers_own_split_files_keep_their_rows_and_order(tmp_path):
    rows = benchmarks.papers(9)
    benchmarks.write_csv(tmp_path / "dataset.csv", rows)
    for number, name in enumerate(("train", "val", "test")):
        benchmarks.write_csv(tmp_path / f"dataset_filtered_100_{name}.csv", rows[3 * number : 3 * number + 3][::-1])
    ids = {split: [task.id for task in tasks] for split, tasks in load(PaperReview, tmp_path)[1].items()}
    assert ids == {"train": ["p2", "p1", "p0"], "validation": ["p5", "p4", "p3"], "test": ["p8", "p7", "p6"]}


def test_an_unknown_label_is_refused(tmp_path):
    rows = benchmarks.papers(3)
    rows[1]["outcome"] = "withdrawn"
    with pytest.raises(BadInput, match="line 3 has 'withdrawn' under 'outcome'; write one of accept, reject"):
        load(PaperReview, benchmarks.write_csv(tmp_path / "papers.csv", rows))


def test_what_marks_a_paper_as_camera_ready_is_removed():
    body = "ABSTRACT\n\nWe acknowledge limits.\n\n"
    paper = f"# Title\nA. Author\n\n{body}7 ACKNOWLEDGMENTS\n\nThanks to A.\nAnd B.\n\nREFERENCES\n\n[1]"
    assert anonymous(paper).split() == f"{body} REFERENCES [1]".split()


def test_real_iclr_papers_no_longer_give_their_label_away():
    _, splits = load(PaperReview, benchmarks.real("AI_SCIENTIST", "a checkout of SakanaAI/AI-Scientist"))
    assert labels(splits) == [{"accept": 50, "reject": 50}] * 3
    tasks = [task for tasks in splits.values() for task in tasks]
    assert min(len(task.inputs["paper_text"]) for task in tasks) > 10_000
    for clue in (r"^.{0,3000}(anonymous|double-blind)", r"acknowledge?ment", r"conference paper at iclr"):
        found = Counter(t.hidden for t in tasks if re.search(clue, t.inputs["paper_text"], re.IGNORECASE | re.DOTALL))
        assert abs(found["accept"] - found["reject"]) <= 15, (clue, found)


def test_search_arena_keeps_english_votes_with_a_winner(tmp_path):
    _, splits = load(SearchArena, benchmarks.search_arena(tmp_path))
    tasks = {task.id: task for tasks in splits.values() for task in tasks}
    assert sorted(map(int, tasks)) == [n for n in range(0, 100, 2) if n % 5 < 3]
    assert json.loads(tasks["0"].inputs["messages_a"]) == [{"role": "assistant", "content": "sourced 0"}]


def test_imo_grading_keeps_four_marks_and_reports_the_error_in_points(tmp_path):
    domain, splits = load(ImoGrading, benchmarks.imo_grading(tmp_path))
    assert labels(splits) == [dict.fromkeys(("incorrect", "partial", "almost", "correct"), 4)] * 3
    assert list(splits["test"][0].inputs) == ["problem", "solution", "grading_guidelines", "student_answer"]
    answers = [
        ("correct", "Correct "),
        ("correct", "almost"),
        ("partial", "almost"),
        ("almost", "almost"),
        ("correct", "7"),
    ]
    report = domain.report([TaskResult(id="", score=0, valid=True, expected=e, prediction=p) for e, p in answers])
    assert report["normalized_mean_absolute_error"] == pytest.approx((0 + 1 + 5 + 0 + 7) / 5 / 7)
    assert (report["commonest_label"], report["commonest_label_score"]) == ("correct", 0.6)
    rates = {label: (each["precision"], each["recall"]) for label, each in report["accuracy_by_ground_truth"].items()}
    assert rates == {"almost": (1 / 3, 1), "correct": (1, 1 / 3), "partial": (0, 0)}


def test_real_proofs_are_halved_or_kept_in_the_papers_order():
    data = benchmarks.real_proofbench()
    assert [len(tasks) for tasks in load(ImoProof, data)[1].values()] == [30, 30]
    train = load(ImoProof, data, held_out=0)[1]["train"]
    assert (len(train), train[9].id, list(train[0].inputs)) == (60, "PB-Basic-010", ["problem"])
