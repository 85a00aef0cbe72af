"""Git that works on the folder it is given, whichever repository the environment names."""

import os
from collections.abc import Sequence
from typing import Any

from git import Git

# These say how to run git and reach a server. The rest may name the user's own repository, as they do in a git hook.
INHERITED_PREFIXES = (
    "GIT_ASKPASS",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_EXEC_PATH",
    "GIT_HTTP_",
    "GIT_PROXY_",
    "GIT_SSH",
    "GIT_SSL_",
)


class IsolatedGit(Git):
    def execute(self, command: Sequence[Any], *arguments: Any, **keywords: Any) -> Any:
        # GitPython can add to the environment but cannot take from it, so `env -u` does that.
        prefix = ["/usr/bin/env"]
        for name in os.environ:
            if name.startswith("GIT_") and not name.startswith(INHERITED_PREFIXES) and name not in self.environment():
                prefix += ["-u", name]
        return super().execute([*prefix, *command], *arguments, **keywords)
