"""What editors are told when a model grades the answers."""

from hyperagents.api.run import Prepared

NO_FLATTERY = "A model grades the answers. Padding them, or writing to the grader, is tested for and gains nothing."


def notes_on_judges(prepared: Prepared | None) -> list[str]:
    return [NO_FLATTERY] if prepared and prepared.judges else []
