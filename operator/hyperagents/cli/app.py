"""Gathers the commands. Each imports what it needs only when it runs, so that --help is quick."""

import typer

from hyperagents.cli import (
    check,
    compare,
    cost,
    demo,
    diff,
    doctor,
    domain,
    eval,
    export,
    get,
    init,
    logs,
    prune,
    report,
    restore,
    run,
    scores,
    ship,
    steer,
    submit,
    successor,
    tree,
    validate,
    verify,
    view,
    watch,
)

app = typer.Typer(
    help="Evolve self-improving agents, and learn whether the gain is real.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(demo.app)
app.add_typer(init.app)
app.add_typer(run.app)
app.add_typer(successor.app)
app.add_typer(validate.app)
app.add_typer(get.app)
app.add_typer(scores.app)
app.add_typer(eval.app)
app.add_typer(check.app)
app.add_typer(logs.app)
app.add_typer(compare.app)
app.add_typer(ship.app)
app.add_typer(export.app)
app.add_typer(verify.app)
app.add_typer(watch.app)
app.add_typer(steer.app)
app.add_typer(tree.app)
app.add_typer(diff.app)
app.add_typer(cost.app)
app.add_typer(view.app)
app.add_typer(report.app)
app.add_typer(domain.app)
app.add_typer(submit.app)
app.add_typer(restore.app)
app.add_typer(prune.app)
app.add_typer(doctor.app)
