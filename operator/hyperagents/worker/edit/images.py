"""Images in an edit: those of a few failures for the editor, and those of examples for the child. All are of train."""

from collections.abc import Sequence
from dataclasses import dataclass

from hyperagents.agents.prompt import EXAMPLES, BadPrompt, example_image_path, examples_in
from hyperagents.api.base import Json
from hyperagents.api.progress import Blocked, Reason
from hyperagents.archive.tasks import read_attachment, read_tasks
from hyperagents.archive.tree import File, Tree, text_files
from hyperagents.gateway.wire.images import usual_tokens
from hyperagents.records.media import ImagePart, fit_as_examples, format_of, images_in
from hyperagents.worker.edit.context import Edit
from hyperagents.worker.edit.failures import ShownTrials
from hyperagents.worker.edit.focus import Case, as_data
from hyperagents.worker.edit.room import BYTES_PER_TOKEN, room_for

MOST_SHOWN = 4
FOLDER = "images"


@dataclass(frozen=True)
class ShownImage:
    caption: str
    content: bytes
    room: int
    """What it takes of the model's window, as bytes of text."""


async def images_of_failures(edit: Edit, cases: Sequence[Case], *, calls: int, other_bytes: int) -> list[ShownImage]:
    """Those of the briefing's first failures, in half of its room. None unless the meta model sees images."""
    if not any(case.score < 1 and images_in(case.task.inputs) for case in cases) or not await _meta_sees(edit):
        return []
    store, terms = edit.relay.gateway, edit.session.terms
    room = room_for(await store.outlook(terms), terms.role, calls=calls, other_bytes=other_bytes) // 2
    chosen: list[Json] = []
    shown = []
    for case in (await ShownTrials.of(edit, cases)).failures:
        for image in images_in(case.task.inputs):
            size = BYTES_PER_TOKEN * usual_tokens(edit.order.spec.models[terms.role], image)
            if len(chosen) < MOST_SHOWN and size <= room and image not in chosen and fit_as_examples([*chosen, image]):
                content = await read_attachment(store, edit.prepared.domain(case.domain).digest, image["sha256"])
                shown.append(ShownImage(f"An image of the failed task {as_data(case.task.id)}:", content, size))
                chosen.append(image)
                room -= size
    return shown


def after_text(text: str, images: Sequence[ShownImage]) -> str | list[Json]:
    """A message's content."""
    parts = [part for each in images for part in ({"type": "text", "text": each.caption}, ImagePart.of(each.content))]
    return [{"type": "text", "text": text}, *parts] if images else text


def as_files(images: Sequence[ShownImage]) -> tuple[str, Tree]:
    """For an editor with code: a section of its briefing, and the files for its folder of results."""
    if not images:
        return "", {}
    named = {f"{FOLDER}/{number}.{format_of(each.content)}": each for number, each in enumerate(images, 1)}
    lines = "".join(f"- {each.caption} `{path}`\n" for path, each in named.items())
    listing = text_files({"images.json": as_data({path: each.caption for path, each in named.items()})})
    return f"\n## Images\n{lines}", listing | {path: File(each.content) for path, each in named.items()}


async def with_example_images(edit: Edit, child: Tree) -> Tree:
    """The child with a file for each train image that its examples name, so that it works outside this run too."""
    if child.get(EXAMPLES) == edit.start.get(EXAMPLES):
        return child
    named, before = _named_images(child), _named_images(edit.start)
    files = {path: file for path, file in child.items() if path in named or path not in before}
    missing = named - files.keys()
    for domain in edit.prepared.searched if missing else ():
        for task in (await read_tasks(edit.relay.gateway, domain, "train", range(domain.sizes["train"]))).values():
            for image in images_in(task.inputs):
                if (path := example_image_path(image)) in missing and path not in files:
                    files[path] = File(await read_attachment(edit.relay.gateway, domain.digest, image["sha256"]))
    return files


def _named_images(tree: Tree) -> set[str]:
    try:
        return {example_image_path(image) for each in examples_in(tree) for image in images_in(each["inputs"])}
    except BadPrompt:  # an agent with code may keep anything in that file
        return set()


async def _meta_sees(edit: Edit) -> bool:
    terms = edit.session.terms
    try:
        await edit.relay.gateway.probe(terms.role, preflight=True, images=True, after_search=terms.after_search)
    except Blocked as blocked:
        if blocked.problem.reason is not Reason.MODEL_REFUSED:
            raise
        if not edit.work.outside_id:
            await edit.relay.gateway.say("edit/images", "the meta model has no vision, so editors see no task's image")
        return False
    return True
