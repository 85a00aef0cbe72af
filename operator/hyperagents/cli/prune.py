"""`hyperagents prune`."""

from typing import Annotated

import typer

from hyperagents.cli.options import Namespace

app = typer.Typer()


@app.command()
def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Since its last write, such as 12h, 30d or 8w.")],
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed, for good.")] = False,
    namespace: Namespace = None,
) -> None:
    """List a namespace's old archives that no run uses any more, and with --delete remove them."""
    from rich.filesize import decimal

    from hyperagents.cli.terminal.console import open_console, plain
    from hyperagents.client.cluster.prune import archives_of, parse_age

    console, age = open_console(), parse_age(older_than)
    with archives_of(namespace) as archives:
        if not (old := archives.older_than(age)):
            console.print(plain(f"{archives.home} has no unused archive that is older than {older_than}."))
            return
        for each in old:
            console.print(plain(f"{each.last_written:%Y-%m-%d}  {decimal(each.size):>10}  {each.location}"))
        if not delete:
            total = decimal(sum(each.size for each in old))
            console.print(plain(f"Nothing was deleted. To free {total}, run this again with --delete."))
            return
        for each in old:
            done = "Deleted" if archives.delete(each) else "Kept, since a run now uses it:"
            console.print(plain(f"{done} {each.location}"))
