"""What an edit tried before it settled, in Chromium."""

import pytest

from support.edited_run import edited_run
from support.manifests import documents

expect = pytest.importorskip("playwright.sync_api", reason="run `make test-browser`").expect
TABLE = "text,label,split\n<b>invoice</b>,billing,train\nparcel,shipping,train\n"


def test_an_agent_shows_its_drafts(visit, workplace):
    search = {"metaAgent": {"method": "Reflection"}, "drafts": {}}
    workplace.write(documents(agent={"prompt.md": "Route the ticket."}, table=TABLE, search=search))
    workplace.command("run", "run.yaml", "--out", "out")
    workplace.command("report", "out", "--out", "page.html")
    page = visit(f"{(workplace.folder / 'page.html').as_uri()}#agent-1")
    draft = page.get_by_role("dialog", name="Agent 1").locator("details.draft")
    expect(draft.locator("summary")).to_have_text("Draft 1: 1.000 on 2 train tasks, its parent 0.000 Fixed 2 Kept")
    draft.locator("summary").click()
    expect(draft.locator(".added").last).to_contain_text("If the input mentions")
    expect(draft.locator("tr", has_text="billing").locator("td")).to_contain_text(
        ["<b>invoice</b>", "billing", "billing", "0.000", "1.000"]
    )


def test_an_agent_shows_its_editor_its_notes_and_what_it_pasted(visit, workplace, provider):
    workplace.write(edited_run(provider, parents="Best"))
    workplace.command("run", "run.yaml", "--out", "out")
    workplace.command("report", "out", "--out", "page.html")
    page = visit(f"{(workplace.folder / 'page.html').as_uri()}#agent-2")
    agent = page.get_by_role("dialog", name="Agent 2")
    expect(agent.locator(".why")).to_contain_text("I paste.\nThis was draft 1")
    expect(agent.locator(".notes")).to_have_text("Pasting works.")
    expect(agent).to_contain_text("4 tasks, 1 invalid, 1 pasted into its files; 0.667 without those")
    expect(agent.locator("details.draft summary")).to_have_text(
        "Draft 1: 0.667 on 3 train tasks, its parent 0.000 Fixed 2 Pasted 1 Kept"
    )
    origin = agent.locator(".note", has_text="Made by its parent's editor, version")
    origin.get_by_role("link", name="1", exact=True).click()
    agent = page.get_by_role("dialog", name="Agent 1")
    expect(agent.locator(".tag")).to_have_text(["Scored", "Changed only its editor"])
    expect(agent).to_contain_text("It solves tasks just as agent 0 does.")
