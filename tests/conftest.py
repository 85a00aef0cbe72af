import pytest
from hypothesis import settings

from hyperagents.sandbox import bubblewrap
from support.command import QuickWorkplace, Workplace
from support.echo import echoing
from support.provider import serving

pytest_plugins = ["support.gateway", "support.installed"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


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
