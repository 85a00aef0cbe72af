"""A value of the wrong form is answered in words, not with a regular expression."""

import pytest

from hyperagents.api.base import BadInput
from hyperagents.api.errors import parse
from hyperagents.api.run import EvolutionRun
from support.manifests import run_document

SERVICE = {"name": "s", "url": "http://s", "allow": ["GET /"]}


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"domain": {"allowHosts": {"verify": ["https://pypi.example.org/simple"]}}}, "a host's name alone"),
        ({"domain": {"data": {"url": "example.org/t.csv"}}}, "starts with http"),
        ({"domain": {"data": {"url": "https://example.org/t.csv", "sha256": "sha256:ab"}}}, "64 hexadecimal"),
        ({"agent": {"services": [SERVICE | {"url": "http://s/?key=1"}]}}, "no password or query"),
        ({"agent": {"services": [SERVICE | {"allow": ["/search"]}]}}, "a method and a path"),
        ({"agent": {"requirements": ["-r requirements.txt"]}}, "no path, address or flag"),
        ({"agent": {"pythonVersion": "3"}}, "a version of Python 3"),
        ({"sandbox": {"resources": {"limits": {"memory": "2GB"}}}}, "500m or 2Gi"),
    ],
)
def test_the_right_form_is_shown(spec, said):
    with pytest.raises(BadInput, match=said) as raised:
        parse(EvolutionRun, run_document(**spec))
    assert "pattern" not in str(raised.value)
