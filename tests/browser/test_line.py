"""A successor's line of runs, in Chromium."""

import re

import pytest

import hyperagents

expect = pytest.importorskip("playwright.sync_api", reason="run `make test-browser`").expect
TEAMS = {"invoice": "billing", "parcel": "shipping", "password": "accounts", "battery": "hardware"}


def tickets(week):
    splits = ["train"] * 3 + ["validation"] * 2 + ["test"] * 3
    return [
        {"text": f"{word} {week}{number}", "label": label, "split": split}
        for number, split in enumerate(splits)
        for word, label in list(TEAMS.items())[: 2 * week]
    ]


def test_the_page_shows_each_run_and_marks_what_was_inherited(visit, workplace):
    out, usual = workplace.folder, {"generations": 2, "progress": False}
    first = hyperagents.evolve("Route the ticket.", tickets(1), model="offline", out=out / "one", **usual)
    second = hyperagents.evolve(first, tickets(2), out=out / "two", **usual)
    workplace.command("report", "two", "--out", "page.html")
    with workplace.viewing("two") as (served, _):
        for address in (served, (out / "page.html").as_uri()):
            page = visit(address)
            rows = page.locator("#line tbody tr")
            expect(rows.locator("th")).to_have_text(["one", "twothis run"])
            for row, run in zip(rows.all(), (first, second), strict=True):
                verdict, day = run.verdict, run.status.condition("Complete").last_transition_time.strftime("%Y-%m-%d")
                gain = f"{verdict.difference:+.3f} ({verdict.low:+.3f} to {verdict.high:+.3f})"
                spend = f"{run.status.spend.tokens:,} tokens"
                expect(row.locator("td")).to_contain_text([day, "offline", verdict.result, gain, spend])
            expect(rows.first.locator(".tag")).to_have_text("Improved, not convincing")
            expect(page.locator("#plot-line figcaption")).to_contain_text("Test sets differ between runs")
            expect(page.locator("#plot-line .mark-symbol.role-mark path")).to_have_count(4)
    page.locator("#plot-tree").get_by_role("link", name=re.compile(r"^Agent 0, .*inherited from one")).click()
    origin = f"Inherited: agent {first.best.generation} of one"
    expect(page.get_by_role("dialog").locator(".tag", has_text="Inherited")).to_have_text(origin)

    workplace.command("report", "one", "--out", "first.html")
    expect(visit((out / "first.html").as_uri()).locator("#line")).to_be_hidden()
