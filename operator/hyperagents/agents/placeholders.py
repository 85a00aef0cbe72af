"""The placeholders in a prompt. A prompt is never a template: an input replaces its placeholder, and that is all."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from hyperagents.api.base import Json

# {name}, {{name}} or {{ name }}
PLACEHOLDER = re.compile(r"\{\{([^{}\n]{1,200})\}\}|\{([^{}\n]{1,200})\}")
LATEX = r"(?:\\[A-Za-z]{2,30}|\^)(?:\{[^{}\n]{0,200}\})+"
TEMPLATE_TAG = r"\{%[^{}\n]{1,200}%\}"
DOUBLE_BRACES = r"\{\{[^{}\n]{1,200}\}\}"
# A name, perhaps with an attribute, an index or a format, as str.format takes them.
NAME_IN_BRACES = r"\{ ?[^\W\d][\w .\[\]-]{0,100}(?:[!:][^{}\s]{1,20})? ?\}"
LOOKALIKE = re.compile(f"{LATEX}|({TEMPLATE_TAG}|{DOUBLE_BRACES}|{NAME_IN_BRACES})")

OTHER_STYLE = re.compile(r"\$(\w+)|%\((\w+)\)s")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def name_in(placeholder: str) -> str:
    return placeholder.strip("{}").strip()


def filled(prompt: str, inputs: Json) -> str:
    """In one pass, so that braces in an input stay as they are."""

    def value(found: re.Match[str]) -> str:
        name = name_in(found[0])
        return as_text(inputs[name]) if name in inputs else found[0]

    return PLACEHOLDER.sub(value, prompt)


def used_in(prompt: str, inputs: Collection[str]) -> dict[str, str]:
    """The placeholders that name one of these inputs. Each is given by its name, as it is written."""
    return {name: found[0] for found in PLACEHOLDER.finditer(prompt) if (name := name_in(found[0])) in inputs}


def lookalikes(prompt: str) -> dict[str, str]:
    """All that a reader would take for a placeholder, whether or not it names an input. JSON and LaTeX are left out."""
    return {name_in(written): written for written in LOOKALIKE.findall(prompt) if written}


def in_other_styles(prompt: str, inputs: Collection[str]) -> dict[str, str]:
    """The inputs that are written as `$name` or `%(name)s`, and nowhere in braces. These are never filled."""
    found = {each[1] or each[2]: each[0] for each in OTHER_STYLE.finditer(prompt)}
    return {name: found[name] for name in found if name in inputs and name not in used_in(prompt, inputs)}


def listed(placeholders: Mapping[str, str]) -> str:
    return ", ".join(list(placeholders.values())[:10])
