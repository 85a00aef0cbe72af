"""A worker in a Pod."""

import gc
import os

gc.disable()  # importing is most of a short Job's work, and makes no garbage
from hyperagents.api.settings import SETTINGS_VARIABLE, TOKEN_VARIABLE  # noqa: E402
from hyperagents.worker.process import main  # noqa: E402

gc.freeze()
gc.enable()
main(os.environ[SETTINGS_VARIABLE], os.environ.pop(TOKEN_VARIABLE))
