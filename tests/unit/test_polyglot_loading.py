import json

import pytest

from hyperagents.domain import BadInput
from hyperagents_domains.polyglot.domain import Polyglot, PolyglotOptions
from hyperagents_domains.polyglot.exercise import Exercise
from hyperagents_domains.polyglot.languages import LANGUAGES
from hyperagents_domains.polyglot.lists import MEDIUM, SMALL
from support.exercises import DOUBLES, write_doubles, write_exercise, write_exercises, write_files
from support.manifests import real_benchmark


def load(root, **options):
    return Polyglot(PolyglotOptions(**options)).load(root, 0)


def exercise(root, name, **options):
    (task,) = load(root, languages=[name.partition("__")[0]], train=[name], **options).splits["train"]
    return Exercise.of(task)


@pytest.mark.parametrize("language", DOUBLES)
def test_the_agents_files_hold_neither_tests_nor_references(tmp_path, language):
    found = exercise(write_doubles(tmp_path), f"{language}__double")
    assert "MARKER" not in json.dumps(found.stubs | found.given)
    assert set(found.given | found.tests) == set(DOUBLES[language].tests | DOUBLES[language].others)
    assert "REFERENCE-MARKER" in found.reference[DOUBLES[language].file]


def test_the_papers_rules_hide_helpers_until_grading(tmp_path):
    root, helper = write_doubles(tmp_path), "src/main/java/Factor.java"
    assert helper in exercise(root, "java__double").given
    lax = exercise(root, "java__double", ruleset="paper")
    assert (helper in lax.given, helper in lax.tests) == (False, True)


def test_a_java_reference_of_several_classes_fits_into_the_solution_file(tmp_path):
    examples = {".meta/B.java": "import b.B;\npublic class B {}\n", ".meta/A.java": "public class A {}\n"}
    write_exercise(tmp_path, "java", "two", {"src/main/java/A.java": ""}, {}, examples)
    expected = {"src/main/java/A.java": "import b.B;\npublic class A {}\n\nclass B {}\n"}
    assert exercise(tmp_path, "java__two").reference == expected


def test_a_cpp_reference_may_be_only_a_header(tmp_path):
    write_exercise(tmp_path, "cpp", "one", {"one.cpp": "", "one.h": ""}, {}, {".meta/example.h": "header"})
    assert exercise(tmp_path, "cpp__one").reference == {"one.h": "header"}


def test_the_small_list_is_the_first_stage(tmp_path):
    for language, name in (("go", "connect"), ("go", "other"), ("rust", "bowling")):
        write_exercise(tmp_path, language, name, {"stub": ""}, {}, {})
    dataset = load(tmp_path, languages=["go", "rust"])
    assert [task.id for task in dataset.splits["train"]] == ["rust__bowling", "go__connect"]
    assert [task.id for task in dataset.splits["test"]] == ["go__other"]
    assert [(stage.tasks, stage.min_score) for stage in dataset.stages] == [(1, 0.4), (None, None)]


def test_only_the_chosen_tasks_languages_are_asked_of_the_sandbox(tmp_path):
    assert load(write_doubles(tmp_path), tasks=["go__double"], train=["go__double"]).facts == {"languages": ["go"]}


def test_a_missing_language_is_named_with_the_mend(tmp_path):
    with pytest.raises(BadInput, match=r"no exercises under cpp/.*options\.languages"):
        load(write_exercises(tmp_path))


def test_a_link_out_of_an_exercise_is_refused(tmp_path):
    root = write_files(write_doubles(tmp_path), {"outside.go": ""})
    (root / "go/exercises/practice/double/helper.go").symlink_to(root / "outside.go")
    with pytest.raises(BadInput, match=r"go__double .*helper\.go is outside its folder"):
        load(root)


@pytest.mark.parametrize(("lax", "left"), [(False, []), (True, ["xit(", "test.skip("])])
def test_javascript_tests_are_switched_on(lax, left):
    (source,) = LANGUAGES["javascript"](lax=lax).switched_on({"a.spec.js": "xtest( xit( test.skip( exit("}).values()
    assert [mark for mark in source.split() if mark not in ("test(", "it(")] == [*left, "exit("]


def catch_report(*results):
    cases = "".join(f'<TestCase><OverallResult success="{result}" skips="0"/></TestCase>' for result in results)
    return f"<Catch2TestRun>{cases}</Catch2TestRun>"


def junit_report(small, large, inside=""):
    return f'<testsuite><testcase name="{small}"/><testcase name="{large}">{inside}</testcase></testsuite>'


GO_SMALL = "=== RUN   TestSmall\n--- PASS: TestSmall (0.00s)\n"
GO_BOTH = GO_SMALL + GO_SMALL.replace("Small", "Large")
# A whole report, then reports that fall short of it.
REPORTS = {
    "cpp": [catch_report("true", "true"), catch_report("true"), catch_report("true", "false")],
    "go": [f"{GO_BOTH}PASS\n", GO_BOTH, f"{GO_SMALL}PASS\n", f"{GO_BOTH}=== RUN   TestLarge/skipped\nPASS\n"],
    "java": [junit_report("small()", "large()"), junit_report("small()", "large()", "<skipped/>")],
    "javascript": [json.dumps({"numTotalTests": t, "numPassedTests": p}) for t, p in ((4, 4), (4, 3), (3, 3), (4, ""))],
    "python": [junit_report("test_small", "test_large"), junit_report("test_small", "test_other")],
    "rust": ["test small ... ok\ntest large ... ok\n", "test small ... ok\ntest large ... ignored\n"],
}


@pytest.mark.parametrize("language", DOUBLES)
def test_only_a_report_of_every_test_passing_counts(tmp_path, language):
    found, runner = exercise(write_doubles(tmp_path), f"{language}__double"), LANGUAGES[language](lax=False)
    whole, *short = REPORTS[language]
    assert runner.all_passed(found, whole)
    for report in (*short, whole[: len(whole) // 2], "", "null", "\0", "[" * 10**5):
        assert not runner.all_passed(found, report)


def test_the_real_checkout_has_the_papers_splits():
    dataset = load(real_benchmark())
    assert (len(SMALL), len(MEDIUM), len(dataset.splits["train"]), len(dataset.splits["test"])) == (10, 50, 59, 166)
    assert [task.id for task in dataset.splits["train"][: dataset.stages[0].tasks]] == SMALL
