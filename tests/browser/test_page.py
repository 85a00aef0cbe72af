"""A real run's report, opened from its file in Chromium. `make test-browser` installs what this needs."""

import os
import shutil

import pytest

from support.shown_run import SPELLED_OUT, shown_run

playwright = pytest.importorskip("playwright.sync_api", reason="run `make test-browser`")
expect = playwright.expect
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def report(tmp_path_factory, sandboxed):
    shown = shown_run(tmp_path_factory)
    shown.command("report", "out", "--out", "page.html")
    return (shown.folder / "page.html").as_uri()


@pytest.fixture(scope="module")
def browser(report):
    with playwright.sync_playwright() as driver:
        program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, report):
    """Also checks that the page loaded nothing else, and that nothing went wrong in it."""
    with browser.new_context(offline=True) as context:
        page, requests, complaints = context.new_page(), set(), []
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(report)
        yield page
    assert (requests, complaints) == ({report}, [])


def node(page, index):
    return page.locator(f'#tree a[href="#agent-{index}"]')


def test_clicking_an_agent_shows_its_diff_transcript_and_tasks(page):
    expect(page.locator("main > section").first).to_contain_text("On 8 test tasks agent 1 scores 1.000")
    expect(page.locator("#tree a:has(polygon)")).to_have_accessible_name(
        "Agent 1, Scored, 1.000, changed its meta agent"
    )
    node(page, 1).click()
    agent = page.get_by_role("dialog", name="Agent 1")
    expect(agent.locator("#diff .added").last).to_have_text("+USE ANSWERS")
    expect(agent.locator("#transcript")).to_contain_text('Tool call: "bash"')
    expect(agent.locator("div.won tr:has(td)")).to_have_count(8)
    expect(agent.locator("tr", has_text="number 005").locator("td")).to_contain_text(["validation", "odd", "ok", "odd"])

    agent.get_by_role("link", name="2").click()
    child = page.get_by_role("dialog", name="Agent 2")
    expect(child.locator("#diff .removed")).to_have_text("-USE ANSWERS")
    expect(child.locator("h4")).to_have_text(["Won 0", "Lost 8"])
    child.get_by_role("button", name="Close").click()
    expect(page.locator("dialog")).to_be_hidden()


def test_hostile_text_stays_text(page, report):
    for place in ("#agents", "#spend"):
        expect(page.locator(place)).to_contain_text(SPELLED_OUT)
    for index, places in {1: ["#diff", "#transcript", "div.won"], 3: ["dialog pre >> nth=0"]}.items():
        page.goto(f"{report}#agent-{index}")
        expect(page.locator("#agent-title")).to_have_text(f"Agent {index}")
        for place in places:
            expect(page.locator(place)).to_contain_text(SPELLED_OUT)
        assert page.locator("img").count() == 0
    assert page.evaluate("window.hit") is None


def test_the_keyboard_reaches_every_agent(page):
    for _ in range(2):  # the theme's button, then the tree
        page.keyboard.press("Tab")
    expect(node(page, 1)).to_be_focused()
    for key, index in (("ArrowLeft", 0), ("ArrowRight", 1), ("ArrowRight", 2)):
        page.keyboard.press(key)
        expect(node(page, index)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name="Agent 2")).to_be_visible()
    page.keyboard.press("Escape")
    expect(node(page, 2)).to_be_focused()


def test_the_theme_follows_the_system_and_the_button(page):
    page.emulate_media(color_scheme="dark")
    expect(page.locator("#verdict")).to_have_css("background-color", "rgb(24, 28, 35)")
    page.get_by_role("button", name="Light or dark").click()
    expect(page.locator("#verdict")).to_have_css("background-color", "rgb(255, 255, 255)")
