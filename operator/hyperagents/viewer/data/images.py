"""A task's images for the page, as data URLs."""

from hyperagents.archive.store import Store
from hyperagents.archive.tasks import read_attachment
from hyperagents.records.media import ImagePart, format_of, images_in
from hyperagents.records.task import Task

# A browser runs no script from these, as it would from SVG.
SAFE_FORMATS = ("png", "jpeg", "gif", "webp")
FOR_IMAGES = 6_000_000
"""What a saved page may hold of them, in characters."""


async def task_images(store: Store, digest: str, task: Task) -> list[str]:
    contents = [await read_attachment(store, digest, image["sha256"]) for image in images_in(task.inputs)]
    return [ImagePart.of(each)["image_url"]["url"] for each in contents if format_of(each) in SAFE_FORMATS]
