"""A check's result as text, Markdown or JSON. In each, what users and agents wrote stays text."""

import json

from hyperagents.client import markdown
from hyperagents.client.check.result import BrokenTask, Checked, Figures
from hyperagents.client.wording import for_logs, money, sentence

MOST_CHANGES_NAMED = 10


def as_json(found: Checked) -> str:
    return json.dumps(found.wire(), indent=2).replace("##", r"#\u0023")


def as_text(found: Checked) -> str:
    lines = [_headline(found), found.message, ""]
    lines += [f"{name}: {_in_words(figures)}" for name, figures in _rows(found).items()]
    lines += [*_facts(found), *(f"Caution: {sentence(each)}" for each in found.cautions)]
    for task in found.broken_tasks:
        lines += ["", f"Task {_one_line(_title(task, found))}: {task.baseline_score:g} -> {task.score:g}"]
        lines += [f"  {label + ':':<10}{_one_line(text)}" for label, text in _details(task).items()]
    return for_logs("\n".join(lines))


def as_markdown(found: Checked) -> str:
    parts = [f"## {_headline(found)}", markdown.text(found.message)]
    if rows := _rows(found):
        cells = (
            [markdown.text(name), f"{f.tasks:,}", f"{f.baseline_score:.3f}", f"{f.score:.3f}", _difference(f)]
            for name, f in rows.items()
        )
        parts.append(markdown.table(["Validation", "Tasks", "Baseline", "On disk", "Difference"], cells))
    notes = [*_facts(found), *(f"Caution: {sentence(each)}" for each in found.cautions)]
    parts.append("\n".join(f"- {markdown.text(each)}" for each in notes))
    if found.broken_tasks:
        cells = (
            [
                markdown.text(_title(task, found)),
                f"{task.baseline_score:g} to {task.score:g}",
                *map(markdown.text, _details(task).values()),
            ]
            for task in found.broken_tasks
        )
        header = ["Task", "Score", *_details(found.broken_tasks[0])]
        parts += ["### Tasks that broke", markdown.table(header, cells)]
    return for_logs("\n\n".join(parts))


def _headline(found: Checked) -> str:
    return f"{'Passed' if found.passed else 'Failed'}: {found.result}, against {found.baseline[:12]}"


def _rows(found: Checked) -> dict[str, Figures]:
    return found.domains | ({"All domains": found.overall} if found.overall and len(found.domains) > 1 else {})


def _difference(figures: Figures) -> str:
    return f"{figures.difference:+.3f} (95% interval {figures.low:+.3f} to {figures.high:+.3f})"


def _in_words(figures: Figures) -> str:
    scores = f"{figures.baseline_score:.3f} -> {figures.score:.3f} on {figures.tasks:,} validation tasks"
    return f"{scores}, {_difference(figures)}"


def _facts(found: Checked) -> list[str]:
    facts = []
    if found.changed:
        unnamed = len(found.changed) - MOST_CHANGES_NAMED
        more = f" and {unnamed:,} more" if unnamed > 0 else ""
        facts.append(f"Changed: {', '.join(found.changed[:MOST_CHANGES_NAMED])}{more}.")
    if found.overall:
        listed = len(found.broken_tasks)
        counts = f"Tasks that broke: {found.broke:,}. Tasks that were fixed: {found.fixed:,}."
        facts.append(counts + (f" The {listed} that lost most are listed." if listed < found.broke else ""))
        tries = f" Each task was tried {found.repeats} times." if found.repeats > 1 else ""
        facts.append(f"Both agents got today's data, grading and limits.{tries}")
    return [*facts, f"Spent {money(found.spend)}."]


def _title(task: BrokenTask, found: Checked) -> str:
    return f"{task.domain}/{task.id}" if len(found.domains) > 1 else task.id


def _details(task: BrokenTask) -> dict[str, str]:
    return {"Input": task.input, "Baseline": task.baseline_answer, "On disk": task.answer, "Feedback": task.feedback}


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n")
