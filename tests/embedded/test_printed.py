"""What an agent prints is kept, however soon it answers."""

import pytest

from hyperagents.archive.trials import decode
from support.manifests import agent_files, documents

pytestmark = [pytest.mark.usefixtures("sandboxed"), pytest.mark.in_process]


def test_no_trial_loses_what_was_printed_just_before_its_answer(workplace):
    rows = "".join(f"number {n:03},even,train\n" for n in range(300))
    agent = agent_files('print("SAID"); return "even", []')
    workplace.run(documents(agent=agent, generations=0, table=f"text,label,split\n{rows}", domain={"stages": [{}]}))
    printed = [decode(each.read_bytes()).trace.printed for each in workplace.out.glob("trials/**/*.jsonl")]
    assert (len(printed), printed.count("SAID\n")) == (300, 300)
