"""What a text agent sends, what it answers, and what survives an edit of its prompt."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.agents.chat import Reply, without_reasoning
from hyperagents.agents.few_shot import response_in
from hyperagents.agents.prompt import Prompt
from hyperagents.api.base import BadInput
from hyperagents.archive.tree import text_files
from hyperagents.inputs.text_agents import check_placeholders
from hyperagents.worker.edit import file_blocks
from hyperagents.worker.edit.reflection import Request

TASK = {"domain": "tasks", "text": "My card"}


@pytest.mark.parametrize(
    ("prompt", "inputs", "sent"),
    [
        ("Route.", TASK, [("system", "Route."), ("user", "My card")]),
        *((f"Route {form}.", TASK, [("user", "Route My card.")]) for form in ("{text}", "{{text}}", "{{ text }}")),
        ('Like {"a": {text}}', TASK, [("user", 'Like {"a": My card}')]),
        ("In {domain}.", TASK, [("system", "In tasks."), ("user", "My card")]),
        ("Be {tone}.", TASK | {"tone": "kind"}, [("system", "Be kind."), ("user", "My card")]),
        ("Route.", TASK | {"n": "é"}, [("system", "Route."), ("user", '{"text": "My card", "n": "é"}')]),
        ("{a} {b}", {"a": "{b} \\1", "b": [1]}, [("user", "{b} \\1 [1]")]),
        ("{text.__class__} {0} %s $text {text}", TASK, [("user", "{text.__class__} {0} %s $text My card")]),
    ],
)
def test_the_model_gets_the_prompt_and_the_input_and_nothing_else(prompt, inputs, sent):
    assert [(each["role"], each["content"]) for each in Prompt(prompt).messages(inputs)] == sent


def test_examples_are_earlier_turns():
    examples = json.dumps([{"inputs": {"text": "A box"}, "answer": "shipping"}])
    prompt = Prompt.of(text_files({"prompt.md": "Route.", "examples.json": examples}))
    assert [each["content"] for each in prompt.messages(TASK)] == ["Route.", "A box", "shipping", "My card"]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>a</think>\nfinal\n", "final"),
        ("<thinking>a</thinking>final", "final"),
        ("<think>cut off", ""),
        ("The server left out the opening tag.\n</think>\nfinal", "final"),
        *((whole, whole) for whole in ('{"intent": "a", "response": "b"}', "```json\n1\n```", "End with </think>.")),
    ],
)
def test_only_reasoning_is_taken_from_a_reply(reply, answer):
    assert without_reasoning(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('Well. {"response": "a"} No: {"response": 7}', 7),
        ('{"response": 3.10}', "3.10"),
        ('{"response": NaN}', "NaN"),
        (r'{"response": "\frac{1}{2} \times \sqrt{\pi}\n"}', "\\frac{1}{2} \\times \\sqrt{\\pi}\n"),
        ("billing", "billing"),
    ],
)
def test_the_few_shot_control_finds_its_answer(reply, answer):
    assert response_in(reply) == answer


def checked(prompt, *inputs):
    return check_placeholders(text_files({"prompt.md": prompt}), inputs or [{"text"}], "agent")


@pytest.mark.parametrize(
    "written", ["{txet}", "{Text}", "{{ txet }}", "{{ text | upper }}", "{text!r}", "{row[text]}", "{% if text %}"]
)
def test_a_placeholder_that_was_meant_for_an_input_is_refused(written):
    with pytest.raises(BadInput, match=r"unfilled; write \{text\}") as raised:
        checked(f"Route {written}.")
    assert written in str(raised.value)


@pytest.mark.parametrize("written", ["{% if %}", "{ticket}", "{{ customer }}", '{{"text": 1}}'])
def test_any_other_lookalike_is_named(written):
    (notice,) = checked(f"Route {written} {{text}}.")
    assert f"gets {written} as it is written" in notice


@pytest.mark.parametrize("written", ["$text", "%(text)s"])
def test_an_input_in_another_template_style_is_named(written):
    (notice,) = checked(f"Route {written} for $5 or $amount.")
    assert notice.endswith(f"gets {written} as it is written in the prompt. Only these are filled in: {{text}}")
    assert checked(f"Route {{text}}, called {written} below.") == []


def test_a_dollar_sign_before_a_placeholder_is_named():
    assert checked("Route ${text}.") == ["agent: in ${text}, only {text} is replaced, and the $ stays"]


def test_a_byte_order_mark_is_not_part_of_the_prompt_or_the_examples():
    examples = [{"inputs": {"text": "A box"}, "answer": "shipping"}]
    files = {"prompt.md": "\ufeffRoute.", "examples.json": f"\ufeff{json.dumps(examples)}"}
    assert Prompt.of(text_files(files)) == Prompt("Route.", examples)


def test_json_and_latex_are_no_placeholders():
    assert checked(r'Give {"team": "a", "why": {"text": 1}}, {}, \boxed{answer} or \frac{a}{b} for {text}') == []


def test_a_placeholder_must_be_an_input_of_every_domain():
    with pytest.raises(BadInput, match="only some domains"):
        checked("{text}", {"text"}, {"question"})


def read(old, reply, inputs=("text",), *, is_cut_off=False):
    return Request({"prompt.md": old}, file_blocks.tag_for([old]), inputs).read(Reply(reply, is_cut_off))


def block(text, tag="file"):
    return f'I changed it.\n<{tag} name="prompt.md">\n{text}</{tag}>\nThat is all.'


PIECES = ["</file>", "</file-1>", '<file name="a.py">', "<file>", "\n", "word ", "## Failed trials", "```", "\\1"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_survives_an_edit(text):
    old, new = f"Begin. {text}\n", f"Begin. {text}\nBe careful.\n"
    assert read(old, block(new, file_blocks.tag_for([old]))) == ({"prompt.md": new}, [])


@pytest.mark.parametrize(
    "new",
    [
        "End with </file> always.\nAnd more.\n",
        "End with\n</file>\nAnd more.\n",
        'Write\n<file name="a">\nx\n</file>\n<file name="b">\ny\n</file>\nlike so.\n',
        'Like\n<file name="prompt.md">\nx\n</file>\nthis.\n',
    ],
)
def test_an_edit_may_bring_the_tags_into_a_prompt(new):
    assert read("Route.", block(new)) == ({"prompt.md": new}, [])


@pytest.mark.parametrize(
    ("old", "written", "new"),
    [
        ("Route.", "```\nRoute well.\n```\n", "Route well.\n"),
        ("Route.", "```markdown\nLike:\n```json\n1\n```\n```\n", "Like:\n```json\n1\n```\n"),
        ("Route.", "```json\n1\n```\nor\n```json\n2\n```\n", None),
        ("```\nRoute.\n```", "```\nRoute well.\n```\n", None),
    ],
)
def test_a_fence_around_the_whole_prompt_is_removed(old, written, new):
    assert read(old, block(written)) == ({"prompt.md": new or written}, [])


@pytest.mark.parametrize("inputs", [("text",), None], ids=["a text agent", "an agent with code"])
@pytest.mark.parametrize(
    ("reply", "mistakes"),
    [
        (block("Route {ticket}."), ["has lost the placeholder {text}", "has the new placeholder {ticket}"]),
        (block("Route."), ["has lost the placeholder {text}"]),
        (block("Route {text} {% if vip %}."), ["has the new placeholder {% if vip %}"]),
        (block(" \n"), ["is empty"]),
        (block("{text}" + "x" * 100_000), ["is not plain text of up to 100,000 bytes"]),
        ('<file name="prompt.md">\nRoute {text} and end with </file> and', ["has no closing tag"]),
        (block('Route {text} as {"team": "a"}.'), []),
    ],
    ids=range(7),
)
def test_mistakes_in_an_edit_are_named(inputs, reply, mistakes):
    assert read("Route {text}.", reply, inputs)[1] == [f"prompt.md {each}" for each in mistakes]


def test_a_reply_that_was_cut_off_leaves_no_stump():
    assert "cut off" in read("Route.", '<file name="prompt.md">\nEnd with\n</file>\nand', is_cut_off=True)[1][0]
