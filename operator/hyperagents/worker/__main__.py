"""A worker in a Pod."""

import os

from hyperagents.runtime.startup import importing

with importing():
    from hyperagents.runtime.settings import SETTINGS_VARIABLE, TOKEN_VARIABLE
    from hyperagents.worker.process import main

main(os.environ[SETTINGS_VARIABLE], os.environ.pop(TOKEN_VARIABLE))
