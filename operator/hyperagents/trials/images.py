"""Loads a task's images for its agent and its judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hyperagents.api.base import Json
from hyperagents.domain import Domain, GraderFailure, Task
from hyperagents.records.media import ImagePart, for_agent, images_in, is_image, load_parts


@dataclass(frozen=True)
class TaskImages:
    """Only the task's own images are ever read, so an answer that a domain passes on cannot name another's."""

    domain: Domain
    task: Task

    async def given(self, inputs: Json) -> Json:
        """The inputs as an agent gets them."""
        parts = await self._load(images_in(inputs))
        return for_agent(inputs, lambda image: parts.get(image.get("sha256", ""), image))

    async def after(self, prompt: str, images: Sequence[Any]) -> list[Json]:
        """A message's content."""
        parts = await self._load(images)
        if not all(is_image(each) and each["sha256"] in parts for each in images):
            raise GraderFailure("a judge can be shown only images among the task's inputs or hidden values")
        return [{"type": "text", "text": prompt}, *(parts[each["sha256"]] for each in images)]

    async def _load(self, images: Sequence[Any]) -> dict[str, ImagePart]:
        if not (wanted := {each["sha256"] for each in images if is_image(each)}):
            return {}
        hidden = self.task.hidden if isinstance(self.task.hidden, dict) else {"": self.task.hidden}
        own = (each for each in (*images_in(self.task.inputs), *images_in(hidden)) if each.get("sha256") in wanted)
        return await load_parts(own, self.domain.attachment)
