"""The examples, what their scripted models do, and how one is cut down for a test."""

import csv
import shutil
from dataclasses import dataclass

import yaml

from agents.script import SHELL, Script, lesson
from support.manifests import ROOT

TOOLS = ROOT / ".tools/agents"
PROVIDER_KEY = "the-providers-key-0123456789"
SERVICE_TOKEN = "example-search-token"
# Every variable of every process that it may read. The model is shown the result, and the test reads it there.
SHOW_VARIABLES = "cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | sort -u"
PRINT_VARIABLES = {
    "task_agent.py": "import os; print(dict(os.environ), flush=True)",
    "agent.js": "console.error(process.env);",
}
SPLITS = ("train", "train", "validation", "test")


@dataclass(frozen=True)
class Example:
    name: str
    speaks: str
    steps: tuple = ()
    found: str = ""
    """Text that reaches the model only if those steps work."""
    says: str = "ANSWER!"
    prompts: tuple = ("prompt.md",)
    program: str | None = "task_agent.py"
    """The edit makes it print its variables. None where the model has a shell to ask."""
    streams: bool = False
    service_says: str = ""

    def script(self, folder, spec):
        with (folder / "tasks.csv").open() as table:
            labels = {row[0]: row[1] for row in list(csv.reader(table))[1:]}
        # Indented, so that in YAML it continues the prompt.
        edit = [f"echo '    {lesson(file)}' >> {file}" for file in self.prompts]
        edit += [f"echo '{PRINT_VARIABLES[self.program]}' >> {self.program}"] if self.program else []
        edit += ["echo stray > stray.txt", SHOW_VARIABLES]
        meta_model = spec["models"]["meta"]["name"].partition("/")[2]
        return Script(
            meta_model, "; ".join(edit), labels, self.steps, self.says, [self.found, *map(lesson, self.prompts)]
        )

    def copy_to(self, folder):
        """Returns the documents of its manifest, for one child on four tasks, and with its packages pinned."""
        installed = shutil.ignore_patterns("cli", "node_modules")
        shutil.copytree(ROOT / "examples" / self.name, folder, dirs_exist_ok=True, ignore=installed)
        head, *rows = (folder / "tasks.csv").read_text().splitlines()
        kept = [f"{row},{split}" for row, split in zip(rows[::3], SPLITS, strict=True)]
        (folder / "tasks.csv").write_text("\n".join([f"{head},split", *kept]))
        documents = list(yaml.safe_load_all((folder / "run.yaml").read_text()))
        spec = documents[0]["spec"]
        spec["generations"] = 1
        del spec["verdict"]  # the script answers only the example's own agent
        if "requirements" in spec["agent"]:
            spec["agent"]["requirements"] += (ROOT / f"tests/agents/pins/{self.name}.txt").read_text().split()
        return documents


def copy_conversation_to(folder):
    """The documents of examples/conversation, for one child on four tasks, and with its packages pinned."""
    shutil.copytree(ROOT / "examples/conversation", folder, dirs_exist_ok=True)
    lines = (folder / "tasks.csv").read_text().splitlines()
    (folder / "tasks.csv").write_text("\n".join(lines[number] for number in (0, 1, 2, 7, 10)))
    documents = list(yaml.safe_load_all((folder / "run.yaml").read_text()))
    documents[0]["spec"]["generations"] = 1
    documents[0]["spec"]["agent"]["requirements"] += (ROOT / "tests/agents/pins/openai-agents.txt").read_text().split()
    return documents


EXAMPLES = {
    example.name: example
    for example in [
        Example(
            "anthropic-sdk",
            "Messages",
            [("search", {"keywords": "warranty"})],
            "covers seams and zips",
            streams=True,
            service_says="warranty.md",
        ),
        Example("openai-agents", "Responses", [("look_up_order", {"number": "A2"})], "delivered 10 days ago"),
        Example(
            "pydantic-ai",
            "Responses",
            [("limit_for", {"category": "taxi"}), ("final_result", {"reason": "The limit.", "outcome": "ANSWER!"})],
            "60 euros a ride",
        ),
        Example("dspy", "Responses", says="<severity>\nANSWER!\n</severity>"),
        Example(
            "langgraph-mcp",
            "Chat",
            [("in_stock", {"part": "hinges"})],
            "40 hinges are in the warehouse",
            service_says="40 hinges",
        ),
        Example(
            "mini-swe-agent",
            "Chat",
            [
                (SHELL, f"cat access.log; {SHOW_VARIABLES}"),
                (SHELL, 'echo ANSWER! > "$HYPERAGENTS_ANSWER"'),
                (SHELL, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
            ],
            "POST /pay 502",
            prompts=("logs.yaml",),
            program=None,
        ),
        Example(
            "node",
            "Chat",
            [("transitTime", {"country": "Finland"})],
            "4 working days",
            program="agent.js",
            streams=True,
        ),
        Example(
            "codex",
            "Responses",
            [(SHELL, f"cat ledger.csv; {SHOW_VARIABLES}")],
            "110,March,Beanery",
            prompts=("AGENTS.md",),
            program=None,
            streams=True,
        ),
        Example(
            "claude-code",
            "Messages",
            [("Skill", {"skill": "paging"}), (SHELL, f"cat owners.csv; {SHOW_VARIABLES}")],
            "suggestions,discovery",
            prompts=("CLAUDE.md", ".claude/skills/paging/SKILL.md"),
            program=None,
            streams=True,
        ),
    ]
}
