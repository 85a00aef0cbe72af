"""Runs git on the given folder, even if environment variables name another repository."""

import os
from collections.abc import Sequence
from typing import Any

from git import Git

# These variables only say how to run git and reach a server. Other GIT_ variables may name the user's own repository,
# as they do inside a git hook.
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
        # GitPython can add environment variables but cannot remove them, so `env -u` removes them.
        removals = []
        for name in os.environ:
            if name.startswith("GIT_") and not name.startswith(INHERITED_PREFIXES) and name not in self.environment():
                removals += ["-u", name]
        prefix = ["/usr/bin/env", *removals] if removals else []
        return super().execute([*prefix, *command], *arguments, **keywords)
