"""One real run for all the tests that only look at it. Its agents, data and manifest are full of hostile text.

Each agent is the parent of the next: the seed is wrong, agent 1 is right and changes its meta agent, agent 2 is wrong
again, and agent 3 does not import.
"""

import csv
import fcntl
import io
import os
import shlex
import threading

from support.command import QuickWorkplace, until
from support.manifests import ANSWERS, ROWS, documents
from support.provider import Provider

MARKUP = "</script></pre><img src=x onerror=window.hit=1>[/oops]"
HOSTILE, SPELLED_OUT = f"{MARKUP}\x1b[2J\u202e!", f"{MARKUP}\\x1b[2J\\u202e!"
SCRIPT = f"""<<<
if [ ! -e note.md ]; then
  echo USE ANSWERS >> prompt.md; echo '# changed' >> meta_agent.py; echo {shlex.quote(HOSTILE)} > note.md
elif grep -q 'USE ANSWERS' prompt.md; then sed -i '/USE ANSWERS/d' prompt.md
else echo 'raise ImportError(open("note.md", encoding="utf-8").read().strip())' >> task_agent.py; fi
>>>"""
PRICE = {"inputPerMillion": 100, "outputPerMillion": 100}


def shown_run(tmp_path_factory):
    """The run is in `out`. `watched.txt` has what `watch` printed meanwhile, and `tokens.txt` the provider's count."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shown"
    folder.mkdir(exist_ok=True)
    workplace = QuickWorkplace(folder)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "tokens.txt").exists():
            with Provider() as provider:
                threading.Thread(target=provider.serve_forever, daemon=True).start()
                try:
                    _run(workplace, provider)
                finally:
                    provider.shutdown()
    return workplace


def _run(workplace, provider):
    table = io.StringIO()
    first = (f"number 000 {HOSTILE}", HOSTILE, "train")
    csv.writer(table).writerows([("text", "label", "split"), first, *ROWS[1:]])
    provider.answers = ANSWERS | {"number 000": HOSTILE}
    provider.seconds = 0.5  # so that `watch` sees the run between children on a fast machine too
    scripts = {"meta": "shell", "task": "lookup", "judge": HOSTILE}
    models = {role: provider.model(script, price=PRICE) for role, script in scripts.items()}
    search = {"parentSelection": {"type": "Latest"}}
    run = documents(table=table.getvalue(), generations=3, budget={"usd": 50}, models=models, search=search)
    run[0]["spec"]["agent"] = {"instructions": SCRIPT}
    workplace.write(run)
    with workplace.start("run", "run.yaml", "--out", "out") as engine:
        try:
            until(lambda: (workplace.out / "format.json").exists() or engine.poll() is not None, "the run's start")
            assert engine.poll() is None, engine.communicate()[0]
            (workplace.folder / "watched.txt").write_text(workplace.command("watch", "out"))
            assert engine.wait() == 0, engine.communicate()[0]
        finally:
            engine.kill()
    (workplace.folder / "tokens.txt").write_text(str(provider.tokens))
