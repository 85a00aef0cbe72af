"""Every key in a run's archive. docs/archive.md describes what each holds."""

from hyperagents.api.base import Resource, Split
from hyperagents.api.generation import Generation

FORMAT_VERSION = 1
TASKS_PER_CHUNK = 50

FORMAT = "format.json"
RUN = "objects/run.json"
LEDGER = "ledger.json"
MEMBERS = "members.json"
# The embedded engine holds this while it works.
LOCK = ".lock"
# Beside a namespace's archives. No run can have this name.
UPLOADS = "_uploads"
# The engine and the gateway alone write the rest.
WORKER_WRITABLE = ("commits/", "data/", "code/", "jobs/", "scores/")


def record(resource: Resource) -> str:
    if isinstance(resource, Generation):
        return generation(resource.spec.index)
    return f"objects/evaluations/{resource.name}.json" if resource.kind == "Evaluation" else RUN


def generation(index: int) -> str:
    return f"objects/generations/{index}.json"


def order(job: str) -> str:
    return f"orders/{job}.json.gz"


def result(job: str) -> str:
    return f"jobs/{job}/result.json"


def edit_transcript(job: str) -> str:
    return f"jobs/{job}/transcript.md"


def bundle(commit: str) -> str:
    return f"commits/{commit}.bundle"


def patch(commit: str) -> str:
    return f"commits/{commit}.diff"


def code(digest: str) -> str:
    return f"code/{digest}.json"


def packages(digest: str, part: int) -> str:
    return f"code/{digest}/{part}"


def upload(digest: str, part: int) -> str:
    return f"uploads/{digest}/{part}"


def facts(digest: str) -> str:
    return f"data/{digest}/facts.json"


def tasks(digest: str, split: Split, chunk: int) -> str:
    return f"data/{digest}/{split}/{chunk}.jsonl"


class Scores:
    """The keys of one agent's work on one split. Tasks are known by their position in it."""

    def __init__(self, commit: str, round: str, domain: str, split: Split) -> None:
        self.prefix = f"scores/{commit}/{round}/{domain}/{split}"

    def answer(self, position: int) -> str:
        return f"{self.prefix}/{position}.answer.json"

    def result(self, position: int) -> str:
        return f"{self.prefix}/{position}.json"

    def transcript(self, position: int) -> str:
        return f"{self.prefix}/{position}.md"

    def is_result(self, key: str) -> bool:
        return key.removeprefix(f"{self.prefix}/").removesuffix(".json").isdigit()

    def position(self, key: str) -> int:
        return int(key.removeprefix(f"{self.prefix}/").partition(".")[0])

    @property
    def reports(self) -> str:
        return f"{self.prefix}-reports"

    def report(self, tasks: int) -> str:
        return f"{self.reports}/{tasks:09}.json"
