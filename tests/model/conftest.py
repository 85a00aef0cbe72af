import pytest

from support import small_model


@pytest.fixture
def meter(tmp_path):
    if not (small_model.LLAMA_SERVER.exists() and small_model.MODEL_FILE.exists()):
        pytest.skip("run `make test-model`, which installs llama.cpp and the model")
    with small_model.metered(tmp_path) as proxy:
        yield proxy
