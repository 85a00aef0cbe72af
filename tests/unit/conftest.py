"""Fixtures that several files of unit tests share."""

import pytest

from hyperagents.api.run import EvolutionRun
from hyperagents.inputs.datasets import load_domain
from hyperagents.runtime.settings import SourceSettings
from support.manifests import run_document


@pytest.fixture
def load_dataset(tmp_path_factory, tmp_path):
    def load(type, data, **fields):
        domain = {"name": type, "data": {"path": str(data)}} | fields
        spec = EvolutionRun.model_validate(run_document(domains=[domain])).spec
        settings = SourceSettings(mounts=tmp_path, manifest_folder=tmp_path)
        return load_domain(spec, 0, settings, tmp_path_factory.mktemp("scratch")).dataset

    return load
