"""A real run's report, opened from its file in Chromium."""

import random
from importlib.resources import files

import pytest

from support.shown_run import MARKUP, SPELLED_OUT

expect = pytest.importorskip("playwright.sync_api", reason="run `make test-browser`").expect

# What reaches past the page's edge, or past that of a box that does not scroll on purpose.
CLIPPED = """() => [...document.querySelectorAll("main *, dialog *")]
  .filter((each) => each.checkVisibility() && !each.closest("#grid table, svg *"))
  .filter((each) => each.getBoundingClientRect().right > innerWidth + 1).map((each) => each.outerHTML.slice(0, 80))"""
BROKEN_WORDS = """() => {
  const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    if (!texts.currentNode.parentElement.closest("td, th")) continue;
    for (const word of texts.currentNode.data.matchAll(/(?<!\\S)[\\w.,]{2,14}(?!\\S)/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def report(shown):
    shown.command("report", "out", "--out", "page.html")
    return (shown.folder / "page.html").as_uri()


def node(page, index):
    return page.locator(f'#plot-tree [role=link][aria-label^="Agent {index},"]')


def test_an_agent_shows_why_it_was_made_its_diff_and_its_tasks(visit, report):
    page = visit(report)
    expect(page.locator("#verdict")).to_contain_text("On 8 test tasks agent 1 scores 1.000")
    expect(page.locator("figure:has(svg)")).to_have_count(6)
    expect(node(page, 1)).to_have_accessible_name("Agent 1, Scored, 1.000, changed its editor")
    node(page, 1).click()
    agent = page.get_by_role("dialog", name="Agent 1")
    expect(agent.locator(".facts > div")).to_contain_text(
        ["Validation score1.000", "Test score1.000", "VerdictImproved"]
    )
    expect(agent.locator("h3")).to_have_text(["Why", "Diff against its parent", "Tasks"])
    expect(agent.locator(".why")).to_have_text("ok")
    expect(agent.locator(".diff .added").last).to_have_text("+USE ANSWERS")
    agent.get_by_text("Transcript of the edit").click()
    expect(agent.get_by_text('Tool call: "bash"')).to_be_visible()
    expect(agent.locator("div.won tbody tr")).to_have_count(8)
    expect(agent.locator("tr", has_text="number 005").locator("td")).to_contain_text(["validation", "odd", "ok", "odd"])

    agent.get_by_role("link", name="2").click()
    child = page.get_by_role("dialog", name="Agent 2")
    expect(child.locator(".diff .removed")).to_have_text("-USE ANSWERS")
    expect(child.locator("h4")).to_have_text(["Lost 8"])
    against = child.locator(".facts > div", has_text="Against its parent")
    expect(against).to_contain_text(
        [f"{split}-1.000on the 4 tasks that both tried" for split in ("train", "validation")]
    )
    child.get_by_role("button", name="Close").click()
    expect(page.locator("dialog")).to_be_hidden()


def test_any_two_agents_can_be_compared(visit, report):
    page = visit(report)
    page.get_by_role("link", name="What changed from the seed to the best").click()
    expect(page.locator("dialog h3")).to_have_text(["meta_agent.py", "note.md new", "prompt.md"])
    page.locator("dialog select[name=From]").select_option("2")
    expect(page.locator("dialog h3")).to_have_text(["prompt.md"])
    page.locator("dialog select[name=To]").select_option("0")
    expect(page.locator("dialog h3")).to_have_text(["meta_agent.py", "note.md deleted"])
    expect(page.locator("dialog .removed").first).to_have_text("-# changed")


def test_the_pages_diff_is_right_and_shortest(browser):
    def longest_in_common(before, after):
        row = [0] * (len(after) + 1)
        for line in before:
            last = row[:]
            for n, other in enumerate(after):
                row[n + 1] = last[n] + 1 if line == other else max(row[n], last[n + 1])
        return row[-1]

    draw, script = random.Random(0), files("hyperagents.viewer").joinpath("assets/diff.js").read_text()
    cases = [[draw.choices("abc", k=draw.randrange(12)) for _ in range(2)] for _ in range(500)]
    with browser.new_context() as context:
        page = context.new_page()
        page.add_script_tag(content=script)
        diffs = page.evaluate("(cases) => cases.map((pair) => fewestEdits(...pair))", cases)
        shown = page.evaluate("([a, b]) => diffOf(a, b)", ["\n".join("abcdefghijk") + "\n", "\n".join("Abcdefghijk")])
    for (before, after), diff in zip(cases, diffs, strict=True):
        assert [[line[1] for line in diff if line[0] != other] for other in "+-"] == [before, after]
        assert sum(line[0] == " " for line in diff) == longest_in_common(before, after)
    assert shown == "@@ line 1\n-a\n+A\n b\n c\n d\n@@ line 8\n h\n i\n j\n-k\n+k\n\\ No newline at end of file\n"


def test_the_grid_filters_and_leads_to_a_whole_trial(visit, report):
    page = visit(report)
    tasks, rows = page.locator("#tasks"), page.locator("#grid tbody tr")
    expect(tasks).to_contain_text("Test tasks are left out")
    expect(tasks.locator("[name=sheet] option")).to_have_text(["parity, train", "parity, validation"])
    expect(tasks.locator("thead th")).to_have_text(["Task", "1best", "0seed", "2"])
    for show, count in {"best": 0, "every": 0, "mixed": 4}.items():
        tasks.locator("[name=show]").select_option(show)
        expect(rows).to_have_count(count)
    tasks.locator("[name=sheet]").select_option("parity/validation")
    tasks.get_by_label("Search").fill("NUMBER 005")
    expect(rows.locator("td")).to_have_text(["✓", "✗", "✗"])
    rows.locator("a").last.click()
    for part, words in {".input": "number 005", ".answer": "ok", ".expected": "odd", ".calls": "## assistant"}.items():
        expect(page.locator(f"dialog {part}")).to_contain_text(words)
    expect(page.locator("dialog .facts")).to_contain_text("tokens, $")


def test_hostile_text_stays_text(visit, report):
    page = visit(report)
    for place in ("#agents", "#spend", "#grid"):
        expect(page.locator(place)).to_contain_text(SPELLED_OUT)
    first = page.locator("#grid tr", has_text="number 000").locator("a").first.get_attribute("href")
    panels = {
        "#agent-1": [".diff", ".transcript", "div.won"],
        "#agent-3": [".message"],
        "#diff-0-1": [".diff >> nth=1"],
        first: [".input", ".answer", ".expected"],
    }
    for panel, places in panels.items():
        page.goto(report + panel)
        for place in places:
            expect(page.locator(f"dialog {place}")).to_contain_text(SPELLED_OUT)
        assert page.locator("img").count() == 0
    expect(page.locator("dialog .calls")).to_contain_text(MARKUP)  # as JSON, which spells the rest out its own way
    assert page.evaluate("window.hit") is None


def test_the_keyboard_reaches_every_agent_and_trial(visit, report):
    page = visit(report)

    def tab_to(target):
        for _ in range(20):
            page.keyboard.press("Tab")
            if target.evaluate("(target) => target === document.activeElement"):
                break
        expect(target).to_be_focused()

    def open_and_close(target, title):
        expect(target).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog", name=title)).to_be_visible()
        page.keyboard.press("Escape")
        expect(target).to_be_focused()
        page.wait_for_url(report)

    tab_to(node(page, 1))
    for key, index in (("ArrowLeft", 0), ("ArrowRight", 1), ("ArrowRight", 2)):
        page.keyboard.press(key)
        expect(node(page, index)).to_be_focused()
    open_and_close(node(page, 2), "Agent 2")
    cells = page.locator("#grid td a")
    tab_to(cells.first)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    open_and_close(cells.nth(4), "Agent 0 on")


def test_the_panel_survives_a_selection_and_leaves_no_dead_history(visit, report):
    page = visit(report)
    for index in range(3):
        node(page, index).click()
        expect(page.locator("#panel-title")).to_contain_text(f"Agent {index}")
        page.mouse.move(600, 120)
        page.mouse.down()
        page.mouse.move(20, 120)
        page.mouse.up()
        page.get_by_role("dialog").get_by_role("link", name=str(index + 1), exact=True).click()
        expect(page.get_by_role("dialog", name=f"Agent {index + 1}")).to_be_visible()
        page.mouse.click(20, 120)
        expect(page.locator("dialog")).to_be_hidden()
    page.go_back()
    assert page.url == "about:blank"


def test_a_link_opens_an_agent_or_says_that_there_is_none(visit, report):
    page = visit(f"{report}#agent-999")
    expect(page.get_by_role("dialog")).to_contain_text("This run has no agent 999.")
    page.get_by_role("button", name="Close").click()
    page.wait_for_url(report)
    page.goto(f"{report}#agent-0")
    expect(page.get_by_role("dialog", name="Agent 0, the seed").locator("h4")).to_have_text(["Wrong 8"])
    page.goto(f"{report}#trial/parity/test/1/0")
    expect(page.get_by_role("dialog")).to_contain_text("Test tasks are hidden.")


def test_a_phone_and_paper_clip_nothing(visit, report):
    page = visit(report, width=390)
    page.get_by_text("Every agent, as a table").click()
    assert (page.evaluate(CLIPPED), page.evaluate(BROKEN_WORDS)) == ([], [])
    assert 0 < node(page, 1).bounding_box()["x"] < 370
    heights = page.locator("svg .role-axis-label text").evaluate_all(
        "(all) => all.map((each) => each.getBoundingClientRect().height)"
    )
    assert min(heights) >= 12
    node(page, 1).click()
    expect(page.locator("div.won")).to_be_visible()
    assert (page.evaluate(CLIPPED), page.evaluate(BROKEN_WORDS)) == ([], [])

    page.keyboard.press("Escape")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.wait_for_function("() => document.querySelector('#plot-tree svg').width.baseVal.value > 1000")
    # A browser lays a page out anew for paper, and runs no script meanwhile.
    page.evaluate("addEventListener('resize', (event) => event.stopImmediatePropagation(), true)")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 800})
    assert page.evaluate(CLIPPED) == []


def test_the_theme_follows_the_system_and_a_choice_is_remembered(visit, report):
    page = visit(report)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("#verdict")).to_have_css("background-color", "rgb(24, 28, 35)")
    expect(page.locator("#plot-by-child .role-axis-title text").first).to_have_css("fill", "rgb(231, 234, 240)")
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    expect(page.locator("#verdict")).to_have_css("background-color", "rgb(255, 255, 255)")
