import threading

import pytest
from hypothesis import settings

from hyperagents.sandbox import bubblewrap
from support.command import Workplace
from support.provider import Provider

pytest_plugins = ["support.installed"]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def workplace(tmp_path):
    return Workplace(tmp_path)


@pytest.fixture(scope="session")
def sandboxed():
    if obstacle := bubblewrap.obstacle():
        pytest.skip(obstacle)
