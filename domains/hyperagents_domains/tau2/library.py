"""Imports the `tau2` package so that it reads no keys and calls no provider, and makes its environments."""

import functools
import gc
import importlib.util
import json
import os
import secrets
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from hyperagents_domains.tau2.data import Name

REQUIREMENT = "tau2 @ git+https://github.com/sierra-research/tau2-bench.git"
# Otherwise importing it reads .env files, and its litellm downloads prices and headers.
OFFLINE = {
    "PYTHON_DOTENV_DISABLED": "1",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}


def why_unusable() -> str | None:
    fix = f'give the domain requirements: ["{REQUIREMENT}"]'
    if not (found := importlib.util.find_spec("tau2")):
        python = ", and install hyperagents under Python 3.12 or 3.13" if sys.version_info < (3, 12) else ""
        return f"tau2-bench is not installed; {fix}{python}"
    folders = [Path(each) for each in found.submodule_search_locations or ()]
    if not any((folder / "evaluator/evaluator.py").exists() for folder in folders):
        return f"the tau2 that is installed is not tau2-bench (the tau2 on PyPI is an unrelated package); {fix}"
    if not any((folder / "runner").exists() for folder in folders):
        return f"the tau2-bench that is installed is older than 1.0; {fix}"
    return None


@functools.cache
def load() -> None:
    """Call it before importing anything from `tau2`."""
    os.environ.update(OFFLINE)
    from loguru import logger

    logger.disable("tau2")  # it logs every tool's result
    from tau2.utils import llm_utils

    llm_utils.completion = _no_provider
    gc.freeze()  # or reading a database would have the collector walk all that was imported, again and again


def _no_provider(*_: Any, **__: Any) -> NoReturn:
    raise RuntimeError("tau2 tried to call a model itself, outside the run's gateway and budget")


def parsed_task(written: dict[str, Any]) -> Any:
    load()
    from tau2.data_model.tasks import Task

    return Task.model_validate(written)


class Environments:
    """Makes tau2's environments from the run's copy of the databases, and not from tau2's own data folder."""

    def __init__(self, name: Name, databases: Mapping[str, str]) -> None:
        load()
        from tau2 import registry

        self._name, self._databases = name, databases
        self.registered_as = f"{name}-{secrets.token_hex(4)}"
        """The name by which tau2's evaluator finds `fresh`."""
        registry.register_domain(lambda solo_mode=False: self.fresh(), self.registered_as)

    def fresh(self) -> Any:
        import toml
        from tau2.domains.airline import environment as airline
        from tau2.domains.retail import environment as retail
        from tau2.domains.telecom import environment as telecom
        from tau2.environment.environment import Environment

        # The agent gets the policy among the task's inputs, so the environment needs none.
        if self._name == "telecom":
            company, phone = (toml.loads(self._databases[file]) for file in ("db.toml", "user_db.toml"))
            tools = telecom.TelecomTools(telecom.TelecomDB.model_validate(company))
            user_tools = telecom.TelecomUserTools(telecom.TelecomUserDB.model_validate(phone))
            return telecom.TelecomEnvironment(self._name, "", tools, user_tools)
        database = json.loads(self._databases["db.json"])
        if self._name == "airline":
            return Environment(self._name, "", airline.AirlineTools(airline.FlightDB.model_validate(database)))
        return Environment(self._name, "", retail.RetailTools(retail.RetailDB.model_validate(database)))
