"""A Unix socket's path may have only about 100 bytes."""

import pytest

from support.manifests import documents, skilled


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("flags", [[], ["--no-sandbox"]], ids=["bubblewrap", "none"])
def test_a_run_works_under_a_very_long_tmpdir(workplace, flags):
    (folder := workplace.folder / ("t" * 200) / ("m" * 200)).mkdir(parents=True)
    workplace.environment["TMPDIR"] = str(folder)
    assert workplace.run(documents(agent=skilled(1, 4)), *flags).scores == [0.25, 1]
    assert not list(folder.iterdir())
