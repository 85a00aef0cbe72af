import os
import signal

import pytest
from hypothesis import settings

from hyperagents.sandbox.host import bubblewrap
from support.command import QuickWorkplace, Workplace
from support.echo import echoing
from support.provider import serving

pytest_plugins = [
    "support.gateway",
    "support.installed",
    "support.release",
    "support.strict.gateway",
    "support.task_images",
]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# The gateway sets these once, and a command that runs in a test's own process takes them away again as it ends.
os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}

# Under nohup or in the background these are ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    for item in items:
        if os.environ.get("QUICK") and item.get_closest_marker("thorough"):
            item.add_marker(pytest.mark.skip(reason="too slow for CI; `.ci/run --all` runs it"))


@pytest.fixture
def provider():
    with serving() as server:
        yield server


@pytest.fixture
def echo():
    with echoing() as host:
        yield host


@pytest.fixture
def workplace(tmp_path, request):
    return (QuickWorkplace if request.node.get_closest_marker("in_process") else Workplace)(tmp_path)


@pytest.fixture(scope="session")
def sandboxed():
    if obstacle := bubblewrap.obstacle():
        pytest.skip(obstacle)
