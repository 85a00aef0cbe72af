"""A trial as a conversation, and a task's images, in a saved report."""

import hyperagents
from support.images import square
from support.manifests import BUDGET


class Shop:
    def refund(self, order: str) -> dict:
        """Refunds an order."""
        return {"order": order, "note": "x" * 200_000 if order == "A0" else "<b>paid</b>"}

    def state(self):
        return {"open": ["B7"]}


def test_the_turns_the_cut_and_the_state_are_shown_as_text(workplace, visit):
    rows = [{"scenario": f"My <img src=x> broke. It is order A{n}.", "split": "train"} for n in range(2)]
    prompt = 'Help.\n- If the user mentions "broke", call: refund'
    given = {"tools": Shop, "user": "{scenario}", "metric": lambda row, answer: 1, "generations": 0}
    run = hyperagents.evolve(prompt, rows, model="offline", out=workplace.out, **given)
    workplace.command("report", workplace.out, "--out", report := workplace.folder / "report.html")
    order = run.trials().column("task").to_pylist()
    page = visit(f"{report.as_uri()}#trial/tasks/train/0/{order.index('2')}")
    page.locator(".conversation").wait_for()
    speakers = ["User", "Agent", "User", "Agent calls", "Result", "Agent", "User"]
    assert page.locator(".conversation small").all_text_contents() == speakers
    assert "<b>paid</b>" in page.locator(".turn-result").text_content()
    assert (page.locator("dialog b, dialog img").count(), "B7" in page.locator("pre.state").text_content()) == (0, True)
    page = visit(f"{report.as_uri()}#trial/tasks/train/0/{order.index('1')}")
    page.get_by_text("The middle of the result is left out in tool_calls[0]").wait_for()


def test_a_tasks_image_is_drawn(workplace, provider, visit):
    rows = [{"scan": square(7), "label": "a", "split": "train"}]
    given = {"model": provider.model("task"), "budget": BUDGET, "generations": 0}
    hyperagents.evolve("Sort.", rows, out=workplace.out, **given)
    workplace.command("report", workplace.out, "--out", report := workplace.folder / "report.html")
    image = visit(f"{report.as_uri()}#trial/tasks/train/0/0").locator("img.task-image")
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == square(7).width
