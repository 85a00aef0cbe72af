"""What the gateway needs of litellm beyond its public interface, and the cap that keeps users on the tested release."""

import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from hyperagents.gateway.providers.finish_reasons import failing_reasons
from hyperagents.gateway.providers.pricing import load_litellm
from hyperagents.gateway.providers.reasoning import ReasoningRestorer, restoring
from hyperagents.gateway.providers.send_tracker import SendTracker, watching
from support.manifests import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydantic.*")  # they are about litellm's own types
HELLO = [{"role": "user", "content": "hello"}]


@pytest.mark.parametrize("pins", ["dev", "worker"])
def test_users_get_only_the_minor_version_that_is_pinned(pins):
    pinned = Version(re.search(r"^litellm==(\S+)", (ROOT / f"requirements/{pins}.txt").read_text(), re.MULTILINE)[1])
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (allowed,) = (each.specifier for each in map(Requirement, dependencies) if each.name == "litellm")
    assert pinned in allowed
    assert f"{pinned.major}.{pinned.minor + 1}.0" not in allowed
    assert f"{pinned.major}.{pinned.minor - 1}.99" not in allowed


def test_finish_reasons_pass_through_the_private_table_that_the_gateway_watches():
    litellm = load_litellm()
    with failing_reasons() as reasons:
        litellm.ModelResponse(choices=[{"finish_reason": "network_error", "message": {"content": ""}}])
    assert reasons == ["network_error"]


@pytest.mark.parametrize(
    ("function", "request_"),
    [
        ("anthropic_messages", {"messages": HELLO, "max_tokens": 10}),
        ("aresponses", {"input": "hello", "use_chat_completions_api": True}),
    ],
)
async def test_translations_call_the_acompletion_that_the_gateway_replaces(provider, function, request_):
    litellm, model = load_litellm(), provider.model("plain")
    with restoring(restorer := ReasoningRestorer({}, drops_thinking=False)):
        await getattr(litellm, function)(model=model["name"], api_base=model["apiBase"], api_key="none", **request_)
    assert restorer.response.choices[0].message.content


async def test_a_request_is_known_to_have_left_only_if_it_was_sent(provider):
    litellm, model = load_litellm(), provider.model("plain")
    arguments = {"model": model["name"], "api_base": model["apiBase"], "api_key": "none", "messages": HELLO}
    with watching(refused := SendTracker()), pytest.raises(litellm.BadRequestError):
        await litellm.acompletion(**arguments | {"tool_choice": {"type": "nonsense"}})
    with watching(sent := SendTracker()):
        await litellm.acompletion(**arguments)
    assert (refused.was_sent, sent.was_sent, len(provider.requests)) == (False, True, 1)
