"""Every key in a run's archive. docs/archive.md describes what each holds."""

import re

from hyperagents.api.base import Resource, Split
from hyperagents.api.generation import Generation
from hyperagents.api.rounds import Series

FORMAT_VERSION = 3
TASKS_PER_CHUNK = 50

FORMAT = "format.json"
RUN = "objects/run.json"
LEDGER = "ledger.json"
NOTICES = "notices.json"
MEMBERS = "members.json"
ANCESTRY = "ancestry.json"
EARLIER_DATA = "earlier-data.json"
SCORED_DATA = "scored-data.json"
LINE = "line.json"
LEGACY = "legacy/summary.json"
HERITAGE = "inherited/heritage.json"
PAST = "reports/past.json"
TRIALS, CALLS, DRAFTS = "trials", "calls", "drafts"
REUSABLE, JUDGED, SAVINGS = "reusable", "reports/judged", "reports/reused"
REUSABLE_SOURCES = f"{REUSABLE}/sources.json"
# The embedded engine holds this lock while it runs.
LOCK = ".lock"
# Steering actions that the embedded engine has not applied yet.
INBOX = ".steering"
# A process holds STEERING_LOCK while it steers. KEY_MARKS has fingerprints that detect the run's API keys in an added
# edit.
STEERING_LOCK, KEY_MARKS = f"{INBOX}/lock", f"{INBOX}/key-marks"
# The folder for uploads, beside a namespace's archives. No run can have this name.
UPLOADS = "_uploads"
# The prefixes that a worker may write. Only the engine and the gateway write other keys.
WORKER_WRITABLE = ("commits/", "data/", "code/", "jobs/", "reports/", f"{DRAFTS}/")


def record(resource: Resource) -> str:
    if isinstance(resource, Generation):
        return generation(resource.spec.index)
    return evaluation(resource.name) if resource.kind == "Evaluation" else RUN


def evaluation(name: str) -> str:
    return f"objects/evaluations/{name}.json"


def generation(index: int) -> str:
    return f"objects/generations/{index}.json"


def order(job: str) -> str:
    return f"orders/{job}.json.gz"


def result(job: str) -> str:
    return f"jobs/{job}/result.json"


def edit_transcript(job: str) -> str:
    return f"jobs/{job}/transcript.md"


def briefing(account: str) -> str:
    return f"jobs/{account}/briefing.json"


def draft_request(job: str) -> str:
    return f"jobs/{job}/draft.json"


def drafts(child: int) -> str:
    return f"{DRAFTS}/{child}"


def draft(child: int, number: int) -> str:
    return f"{drafts(child)}/{number}.json"


def bundle(commit: str) -> str:
    return f"commits/{commit}.bundle"


def joined_bundles(digest: str) -> str:
    return f"legacy/{digest}.pack"


def patch(commit: str) -> str:
    return f"commits/{commit}.diff"


def code(digest: str) -> str:
    return f"code/{digest}.json"


def packages(digest: str, part: int) -> str:
    return f"code/{digest}/{part}"


def mount(digest: str, part: int) -> str:
    return f"data/{digest}/mount/{part}"


def upload(digest: str, part: int) -> str:
    return f"uploads/{digest}/{part}"


def data(digest: str) -> str:
    return f"data/{digest}/"


def memory(digest: str) -> str:
    return f"data/{digest}/memory.json"


def facts(digest: str) -> str:
    return f"data/{digest}/facts.json"


def rated(digest: str, own_digest: str) -> str:
    return f"data/{digest}/rated/{own_digest}.json"


def rated_grade(check: str, number: int) -> str:
    return f"reports/judges/{check}/{number}.json"


def disagreements(check: str) -> str:
    return f"reports/judges/{check}/disagreements.jsonl"


def containers(digest: str) -> str:
    return f"data/{digest}/containers.json"


def images_so_far(digest: str) -> str:
    return f"data/{digest}/images-so-far.json"


def attachment(digest: str, own_digest: str) -> str:
    return f"data/{digest}/attachments/{own_digest}"


def verifier_flaw(digest: str, split: Split, position: int) -> str:
    return f"data/{digest}/flaws/{split}-{position}"


def tasks(digest: str, split: Split, chunk: int) -> str:
    return f"data/{digest}/{split}/{chunk}.jsonl"


def journal(page: int) -> str:
    return f"ledger/{page}.json"


def calls(account: str) -> str:
    return f"{CALLS}/{account}"


def holder(work: str) -> str:
    return f"holders/{work}.json"


def series(of: Series) -> str:
    return f"{TRIALS}/{of.path}"


def trial(of: Series, position: int, grading: int | None) -> str:
    return f"{series(of)}/{position}.{'ungraded' if grading is None else grading}.jsonl"


def position_and_grading(key: str) -> tuple[int, int | None] | None:
    found = re.search(r"/(\d+)\.(?:ungraded|(\d+))\.jsonl$", key)
    return (int(found[1]), int(found[2]) if found[2] else None) if found else None


def reports(of: Series) -> str:
    return f"reports/{of.path}"


def reusable(folder: str, name: str, age: int) -> str:
    return f"{REUSABLE}/{folder}/{name}.{age}"


def agent_with(files: str) -> str:
    return f"reports/agents/{files}"


def looked_for(files: str) -> str:
    return f"{REUSABLE}/looked-for/{files}"


def savings(of: Series, first: int, last: int) -> str:
    return f"{SAVINGS}/{of.path}/{first}-{last}.json"


def train_scores(commit: str, domain: str) -> str:
    return f"reports/{commit}/train-scores/{domain}.json"


def report(of: Series, grading: int, tasks: int) -> str:
    """The key of a report. The latest grading with the most tasks sorts last, and is the one that counts."""
    return f"{reports(of)}/{grading:04}-{tasks:09}.json"
