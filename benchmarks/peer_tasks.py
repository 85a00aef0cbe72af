"""Scores so many one-call tasks with another tool, at its usual settings.

python peer_tasks.py gepa|inspect MODEL TASKS    with OPENAI_BASE_URL and OPENAI_API_KEY set
"""

import sys

PROMPT = "Answer with one word."


def with_gepa(model: str, texts: list[str]) -> float:
    from gepa.adapters.default_adapter.default_adapter import DefaultAdapter

    batch = [{"input": text, "answer": "ok", "additional_context": {}} for text in texts]
    return float(min(DefaultAdapter(f"openai/{model}").evaluate(batch, {"prompt": PROMPT}).scores))


def with_inspect(model: str, texts: list[str]) -> float:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import match
    from inspect_ai.solver import generate, system_message

    task = Task(
        [Sample(text, target="ok") for text in texts], solver=[system_message(PROMPT), generate()], scorer=match()
    )
    (log,) = eval(task, model=f"openai-api/openai/{model}", display="none")
    return float(log.results.scores[0].metrics["accuracy"].value)


if __name__ == "__main__":
    scorer = {"gepa": with_gepa, "inspect": with_inspect}[sys.argv[1]]
    sys.exit(scorer(sys.argv[2], [f"ticket {n}" for n in range(int(sys.argv[3]))]) != 1)
