"""What `submit` and `restore` say once the cluster has the run."""

from rich.console import Console

from hyperagents.cli.terminal.console import plain
from hyperagents.client.cluster.kubectl import Submitted


def print_submitted(console: Console, submitted: Submitted) -> None:
    console.print(plain(submitted.kubectl_output))
    command = f"hyperagents watch {submitted.name}"
    if submitted.namespace:
        command += f" -n {submitted.namespace}"
    console.print(plain(f"Follow it with: {command}"))
