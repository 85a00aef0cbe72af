"""Which provider and models a project uses."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date

from hyperagents.api.spec import OFFLINE, Budget, Model
from hyperagents.gateway.providers import pricing
from hyperagents.gateway.providers.models import check_model
from hyperagents.gateway.providers.retirement import retirement_warning
from hyperagents.inputs.init.agents import TOOLS, FoundAgent
from hyperagents.inputs.init.lines import Remarks, some
from hyperagents.inputs.init.project import Project

MOST_MODELS = 4
DESCRIBING_FILES = ("requirements.txt", "pyproject.toml", "package.json")
ENV_FILES = (".env", ".env.local", ".env.example", ".env.sample")


@dataclass(frozen=True)
class Provider:
    signs: str
    """A pattern that matches code which uses this provider."""
    model_names: str
    meta: str
    task: str


PROVIDERS = {
    "anthropic": Provider("anthropic", r"claude-", "claude-sonnet-5-5", "claude-haiku-4-5"),
    "openai": Provider("openai|from agents import", r"gpt-|o\d\b", "gpt-6.2-sol", "gpt-6-luna"),
    "gemini": Provider(r"gemini|genai|generative-?ai", r"gemini-", "gemini-3.8-flash", "gemini-3.8-flash"),
}
GOOGLES_SDK = re.compile(r"google\.gen|from google import genai|@google/gen")


def key_variable(provider: str) -> str:
    return f"{provider.upper()}_API_KEY"


def choose_models(agent: FoundAgent | None, home: Project, given: str | None, remarks: Remarks) -> dict[str, str]:
    """litellm's names, by role: `meta`, `task`, and any further ones that the agent's code asks for."""
    if given:
        check_model("task", Model(name=given), Budget())
        return {"meta": given, "task": given}
    code = "\n".join(agent.project.sources.values()) if agent and agent.kind not in TOOLS else ""
    named = _named_in(code)
    providers, why = _providers(agent, home, code, named)
    if not providers and (not agent or agent.kind == "prompt"):
        remarks.doubts.append(f"No provider's key is set, so the models are `{OFFLINE}`. For a real one, give --model.")
        return {"meta": OFFLINE, "task": OFFLINE}
    provider, *rivals = providers or ["anthropic"]
    if rivals or not providers:
        doubt = f"but could be {some(rivals)}" if rivals else "since nothing shows which you use"
        remarks.doubts.append(f"The provider is taken to be {provider}, {doubt}. --model settles it.")
    if GOOGLES_SDK.search(code):
        remarks.doubts.append("A run does not serve Google's SDK. Have the agent call Gemini through OpenAI's SDK.")
    usable = [name for name in named if _is_usable(name, remarks)][:MOST_MODELS]
    task, *further = usable or [f"{provider}/{PROVIDERS[provider].task}"]
    models = {"meta": f"{provider}/{PROVIDERS[provider].meta}", "task": task}
    remarks.guesses.append(f"Models: {task} answers and {models['meta']} edits. The provider is chosen {why}.")
    if further:
        remarks.guesses.append(f"The agent may also ask for {some(further)}.")
    return models | {re.sub(r"[^a-z0-9]+", "-", name.partition("/")[2]): name for name in further}


def _named_in(code: str) -> list[str]:
    """The models that the code names, the most frequent first."""
    found = Counter(
        f"{name}/{model}"
        for name, provider in PROVIDERS.items()
        for model in re.findall(rf"""["'](?:{name}[/:])?((?:{provider.model_names})[-\w.]{{0,50}})["']""", code)
    )
    return [name for name, _ in found.most_common(20)]


def _providers(agent: FoundAgent | None, home: Project, code: str, named: list[str]) -> tuple[list[str], str]:
    """The likely providers by the strongest evidence available, and a description of that evidence."""
    if agent and agent.kind in TOOLS:
        return [TOOLS[agent.kind].provider], f"for {TOOLS[agent.kind].title}"
    projects = [agent.project, home] if agent else [home]
    described = "\n".join(project.text(name) for project in projects for name in DESCRIBING_FILES)
    # Only the names of variables are looked for, and no value is kept.
    in_env_files = "\n".join(project.text(name) for project in projects for name in ENV_FILES)
    evidence = {
        "by the models in its code": list(dict.fromkeys(name.partition("/")[0] for name in named)),
        "by the SDK in its code": _mentioned(code),
        "by its packages": _mentioned(described),
        "by the key in its .env file": [
            name for name in PROVIDERS if re.search(rf"(?m)^(export )?{key_variable(name)}\b", in_env_files)
        ],
        "by the key in your environment": [name for name in PROVIDERS if os.environ.get(key_variable(name))],
    }
    return next(((found, why) for why, found in evidence.items() if found), ([], "by default"))


def _mentioned(text: str) -> list[str]:
    counts = Counter({name: len(re.findall(each.signs, text, re.IGNORECASE)) for name, each in PROVIDERS.items()})
    return [name for name, count in counts.most_common() if count]


def has_price(name: str) -> bool:
    return pricing.price(Model(name=name)) is not None


def _is_usable(name: str, remarks: Remarks) -> bool:
    problem = retirement_warning(name, date.today())
    if not problem and not has_price(name):
        problem = f"litellm has no price for {name}"
    if problem:
        remarks.doubts.append(f"{problem}. The agent's calls to it go to the task model, which --model sets.")
    return not problem
