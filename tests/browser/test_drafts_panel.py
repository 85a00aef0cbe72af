"""What an edit tried before it settled, in Chromium."""

import pytest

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
