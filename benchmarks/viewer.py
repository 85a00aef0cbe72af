"""What opening the viewer and each update cost, with 100 agents and with 1,000. Each agent has 100 trials.

The figures are CPU seconds, of the server and of the page's main thread in Chromium.
"""

import importlib.util
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from hyperagents.archive import layout
from support.command import Workplace
from support.large_run import LargeRun

UPDATES = 3
Seconds = tuple[float, float]
"""The server's and the page's."""


def main() -> None:
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not program or not importlib.util.find_spec("playwright"):
        print("The viewer was not measured: it needs what `make test-browser` installs.")
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        small, large = (_measure(browser, agents) for agents in (100, 1000))
    for step in small:
        sides = zip(("server", "page"), small[step], large[step], strict=True)
        print(f"{step}: " + "; ".join(f"{side} {a:.2f} s, then {b:.2f} s" for side, a, b in sides))


def _measure(browser: Any, agents: int) -> dict[str, Seconds]:
    with tempfile.TemporaryDirectory() as folder, browser.new_context() as context:
        workplace = Workplace(Path(folder))
        LargeRun(agents + UPDATES - 1, lambda index: index // 3).write(workplace.out)
        late = [workplace.out / layout.generation(agents + number) for number in range(UPDATES)]
        held = [file.rename(Path(folder, file.name)) for file in late]
        print(f"{agents:,} agents, {100 * agents:,} trials")
        page = context.new_page()
        page.set_default_timeout(600_000)
        session = context.new_cdp_session(page)
        with workplace.viewing("out") as (address, server):
            page.goto(f"{address.partition('?')[0]}nothing")  # so that Chromium keeps one process, and its clock
            session.send("Performance.enable", {"timeDomain": "threadTicks"})

            def used() -> Seconds:
                ticks = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
                metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
                return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), metrics["ThreadTime"]

            def cost(act: Callable[[], object], until: str) -> Seconds:
                before = used()
                act()
                page.locator(until).first.wait_for(state="attached")
                after = used()
                return after[0] - before[0], after[1] - before[1]

            def update(number: int) -> Seconds:
                drawn = page.locator("html").get_attribute("data-drawn")
                return cost(partial(held[number].rename, late[number]), f'html:not([data-drawn="{drawn}"])')

            found = {"Starting": (used()[0], 0.0), "Opening": cost(partial(page.goto, address), "html[data-drawn]")}
            in_server, in_page = zip(*map(update, range(UPDATES)), strict=True)
            found["An update"] = statistics.median(in_server), statistics.median(in_page)
            for step, place, part in (("An agent", "agent-50", "h4"), ("A trial", "trial/parity/train/60/7", ".input")):
                found[step] = cost(partial(page.evaluate, f"location.hash = '{place}'"), f"dialog {part}")
            return found
