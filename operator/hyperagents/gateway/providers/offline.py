"""The `offline` model: a keyword-rule learner that speaks the chat protocol. It is not a language model.

Offered a shell, it acts as a meta model: it reads the parent's train results with the agent's shell tool, and adds
rules to prompt.md. Shown files and failed trials, it adds rules to the first file. Otherwise it acts as a task model,
and follows the rules that it finds in its prompt, or draws its own from the examples there. It knows no answers and no
data set. It answers in plain words, or as `{"response": ...}` if the request mentions that key.
Its part in conversations is in `offline_conversation`, and as a judge in `offline_judge`.
"""

import json
import random
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from hyperagents.api.base import Json
from hyperagents.gateway.providers.offline_conversation import (
    NO_RULE,
    as_agent,
    as_user,
    text_of,
    with_call_rules,
    words_of,
)
from hyperagents.gateway.providers.offline_judge import as_judge
from hyperagents.gateway.wire.request import Request

RULES_PER_EDIT, RULES_PER_TRIAL = 5, 2
LEAST_PURITY = 0.75
UNKNOWN = "unknown"
KEYWORD_RULE = re.compile(r'^- If the input mentions "(\w+)", answer: (.+)$', re.MULTILINE)
DEFAULT_RULE = re.compile(r"^- Otherwise answer: (.+)$", re.MULTILINE)
SHOULD_SAY = re.compile(r'\bshould (?:say|mention|have said|have mentioned):? "([^"]+)"', re.IGNORECASE)
FILE_AND_TRIALS = re.compile(
    r'^<(file(?:-\d+)?) name="(.+)">\n((?s:.*?))</\1>\n(?s:.*?)^## Failed trials\n((?s:.*?))(?:^## |\Z)',
    re.MULTILINE,
)
# Prints [input text, label, whether it was right] for the parent's train tasks, as many as a tool's output may hold.
READ_RESULTS = """
import csv, glob, json, random, sys
csv.field_size_limit(2**30)
folder = sys.argv[1] + "/" + json.load(open(sys.argv[1] + "/index.json"))["parent_folder"]
rows = [r for f in sorted(glob.glob(folder + "/*_eval/predictions.csv")) for r in csv.DictReader(open(f, newline=""))]
random.Random(sys.argv[2]).shuffle(rows)
room, not_inputs = 15000, ("question_id", "label", "labels", "prediction", "score", "feedback", "pasted")
for row in rows:
    text = " ".join(v for k, v in row.items() if k not in not_inputs)
    line = json.dumps([text[:400], row["label"], float(row["score"]) == 1])
    room -= len(line) + 1
    if room > 0 and row["label"]:
        print(line)
"""

Example = tuple[set[str], str, bool]


def complete(request: Request) -> Json:
    messages, arguments = request.messages, request.arguments
    message = _reply(messages, [tool.get("function", tool) for tool in arguments.get("tools", [])])
    choice = {
        "message": {"role": "assistant"} | message,
        "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
    }
    choices = [choice | {"index": index} for index in range(arguments.get("n", 1))]
    # It has no tokenizer, so it counts four characters as a token.
    used = len(json.dumps(messages)) // 4, min(len(json.dumps(message)) // 4, request.output_limit) * len(choices)
    usage = {"prompt_tokens": used[0], "completion_tokens": used[1], "total_tokens": sum(used)}
    return {
        "id": "offline",
        "object": "chat.completion",
        "created": 0,
        "model": "offline",
        "choices": choices,
        "usage": usage,
    }


def _reply(messages: Sequence[Json], functions: Sequence[Json]) -> Json:
    if mark := as_judge(text_of(messages[0])):
        return {"content": mark}
    if said := as_user(messages):
        return said
    if any(each.get("name") == "bash" for each in functions):
        return _edit(messages)
    if functions and (done := as_agent(messages, functions)):
        return done
    text = _reflection(messages) or answer(messages)
    return {"content": NO_RULE if functions and text == UNKNOWN else text}


def answer(messages: Sequence[Json]) -> str:
    prompt, (words, offered) = "\n".join(map(text_of, messages)), _task(messages[-1])
    rules = KEYWORD_RULE.findall(prompt) or list(_telling_words(_shown(messages), least_count=1))
    votes = Counter(label for word, label in rules if word in words)
    label = votes.most_common(1)[0][0] if votes else [offered or UNKNOWN, *DEFAULT_RULE.findall(prompt)][-1]
    return json.dumps({"response": label}) if '"response"' in prompt else label


def _task(message: Json) -> tuple[set[str], str | None]:
    """Its words, and the first of the labels that it offers."""
    text = DEFAULT_RULE.sub("", KEYWORD_RULE.sub("", text_of(message)))
    with suppress(ValueError, AttributeError, RecursionError, TypeError, LookupError):
        inputs = json.loads(text)
        words = words_of(" ".join(str(value) for name, value in inputs.items() if name not in ("domain", "labels")))
        return words, (inputs.get("labels") or [None])[0]
    return words_of(text), None


def _shown(messages: Sequence[Json]) -> list[Example]:
    """The earlier turns of a few-shot conversation, and the examples that are listed in its prompt."""
    examples = _listed(text_of(messages[0]), "answer")
    for question, reply in pairwise(messages):
        if reply["role"] == "assistant":
            answer = text_of(reply)
            with suppress(ValueError, TypeError, KeyError, RecursionError):
                answer = str(json.loads(answer)["response"])
            examples.append((_task(question)[0], answer, False))
    return examples


def _listed(text: str, label: str) -> list[Example]:
    """The lines of JSON that have inputs and a label."""
    examples = []
    for line in text.split("\n"):
        with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
            found = json.loads(line)
            examples.append((_words_in(found["inputs"]), " ".join((found.get(label) or _wanted(found)).split()), False))
    return examples


def _words_in(inputs: Json) -> set[str]:
    """Of a conversation, only the user's last message counts, as it does when the model answers."""
    for value in inputs.values():
        if isinstance(value, list) and value and str(value[-1]).startswith("user: "):
            return words_of(value[-1].removeprefix("user: "))
    return _task({"content": json.dumps(inputs)})[0]


def _wanted(trial: Json) -> str:
    """What a complaint or a judge says that the answer should say. Raises LookupError."""
    return str(SHOULD_SAY.findall(f"{trial.get('complaint')} {trial.get('feedback')}")[0])


def _reflection(messages: Sequence[Json]) -> str | None:
    """It tries each failed trial's longest words, and strikes out a rule that misled."""
    # The results of a draft follow the reply that has its files.
    with_draft = "\n".join(map(text_of, messages[-2:]))
    if not (found := FILE_AND_TRIALS.search(text_of(messages[-1])) or FILE_AND_TRIALS.search(with_draft)):
        return None
    tag, name, before, trials = found.groups()
    text = with_call_rules(before.rstrip(), "\n".join(map(text_of, messages)))
    for words, label, _ in _listed(trials, "label"):
        for rule in KEYWORD_RULE.finditer(text):
            if rule[1] in words and rule[2] != label:
                text = text.replace(f"{rule[0]}\n", "").removesuffix(f"\n{rule[0]}") + f'\n- "{rule[1]}" tells nothing.'
        new = sorted((word for word in words if f'"{word}"' not in text), key=lambda word: (-len(word), word))
        text += "".join(f'\n- If the input mentions "{word}", answer: {label}' for word in new[:RULES_PER_TRIAL])
    if text == before.rstrip():
        return "I found no rule to add."
    return f'I changed the keyword rules.\n<{tag} name="{name}">\n{text}\n</{tag}>'


def _edit(messages: Sequence[Json]) -> Json:
    brief = "\n".join(text_of(message) for message in messages if message["role"] in ("system", "user"))
    outputs = [text_of(message) for message in messages if message["role"] == "tool"]
    repository, results = (re.search(rf"^{name}: (\S+)$", brief, re.MULTILINE) for name in ("Repository", "Results"))
    if not repository or not results:
        return {"content": "I need lines that start with 'Repository:' and 'Results:'."}
    # The rest of the briefing, such as the money left, depends on what else the run has finished by now.
    generator = random.Random(str(re.findall(r"making agent (\d+)", brief)[:1]))
    prompt_file = shlex.quote(f"{repository[1]}/prompt.md")
    if not outputs:
        return _call(0, shlex.join(["python3", "-c", READ_RESULTS, results[1], str(generator.random())]))
    if len(outputs) == 1:
        return _call(1, f"cat {prompt_file}")
    if len(outputs) == 2 and (rules := _new_rules(_examples(outputs[0]), outputs[1], generator)):
        prompt = outputs[1].rpartition("\n[exit code")[0]
        lines = rules if prompt.endswith("\n") or not prompt else ["", *rules]
        return _call(2, f"printf '%s\\n' {shlex.join(lines)} >> {prompt_file}")
    return {"content": "I added rules to prompt.md." if len(outputs) > 2 else "I found no rule to add."}


def _call(number: int, command: str) -> Json:
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    return {"content": None, "tool_calls": [{"id": f"call_{number}", "type": "function", "function": function}]}


def _examples(output: str) -> list[Example]:
    examples = []
    for line in output.splitlines():
        with suppress(ValueError, TypeError, AttributeError):
            text, label, right = json.loads(line)
            examples.append((words_of(text), " ".join(label.split()), bool(right)))
    return examples


def _telling_words(examples: Sequence[Example], least_count: int) -> Iterator[tuple[str, str]]:
    """Those that nearly always go with one label, each with that label."""
    for word, labels in _labels_by_word(examples).items():
        label, count = labels.most_common(1)[0]
        if count >= least_count and count / labels.total() >= LEAST_PURITY:
            yield word, label


def _labels_by_word(examples: Sequence[Example]) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for words, label, _ in examples:
        for word in sorted(words):
            found[word][label] += 1
    return found


def _new_rules(examples: Sequence[Example], prompt: str, generator: random.Random) -> list[str]:
    """Rules for telling words, those that fix the most wrong answers first."""
    least_count = 2 if len(examples) >= 30 else 3  # among few rows, two of a kind are often chance
    known, labels_by_word = {word for word, _ in KEYWORD_RULE.findall(prompt)}, _labels_by_word(examples)
    candidates = [(word, label) for word, label in _telling_words(examples, least_count) if word not in known]
    generator.shuffle(candidates)

    rules: list[str] = []
    wrong = [(words, label) for words, label, right in examples if not right]
    while candidates and len(rules) < RULES_PER_EDIT:
        fixed = {rule: sum(rule[0] in words and rule[1] == label for words, label in wrong) for rule in candidates}
        word, answer = max(candidates, key=lambda rule: (fixed[rule], labels_by_word[rule[0]][rule[1]]))
        if not fixed[word, answer]:
            break
        rules.append(f'- If the input mentions "{word}", answer: {answer}')
        wrong = [(words, label) for words, label in wrong if word not in words or label != answer]
    if examples and not DEFAULT_RULE.search(prompt):
        rules.append(f"- Otherwise answer: {Counter(label for _, label, _ in examples).most_common(1)[0][0]}")
    return rules
