"""The models and services of a run, and which of them a request gets."""

from hyperagents.api.judges import SECOND_JUDGE
from hyperagents.api.run import EvolutionRun
from hyperagents.api.spec import EMBEDDING, Model
from hyperagents.gateway.credentials import ReadSecret
from hyperagents.gateway.ledger import Ledger
from hyperagents.gateway.metrics import RoleMetrics
from hyperagents.gateway.notices import NoticeBoard
from hyperagents.gateway.protocol import STAND_IN, AccountRequest
from hyperagents.gateway.providers.direct import DirectClient
from hyperagents.gateway.providers.models import Credentials, stand_in
from hyperagents.gateway.providers.ollama import OllamaModels
from hyperagents.gateway.providers.provider import Provider
from hyperagents.gateway.services.service import ServiceClient, ServiceDoor
from hyperagents.gateway.wire.request import Rejected


class Roster:
    def __init__(self, credentials: Credentials, read_secret: ReadSecret, ledger: Ledger, notices: NoticeBoard) -> None:
        self._credentials, self._read_secret, self._ledger, self._notices = credentials, read_secret, ledger, notices
        self._service_client, self._direct_client = ServiceClient(), DirectClient()
        self._ollama = OllamaModels(self._direct_client)
        self.providers: dict[str, Provider] = {}
        self._stand_ins: dict[str, Provider] = {}
        self._run: EvolutionRun | None = None
        self.services: dict[str, ServiceDoor] = {}
        self.listed: list[str] = []
        """The roles that agent code may ask for."""

    async def close(self) -> None:
        await self._service_client.close()
        await self._direct_client.close()

    def take_up(self, run: EvolutionRun) -> None:
        """Applies the run's current spec. Unchanged models and services keep their queues and their probe results."""
        providers, services = {}, {}
        for role, model in run.spec.models.items():
            if not (provider := self.providers.get(role)) or provider.spec != model:
                provider = self._new_provider(run, role, model)
            providers[role] = provider
        for index, spec in enumerate(run.spec.agent.services or ()):
            if not (door := self.services.get(spec.name)) or door.spec != spec:
                door = ServiceDoor(
                    spec, f"spec.agent.services[{index}]", self._read_secret, self._service_client, self._notices
                )
            services[spec.name] = door
        self._run, self.providers, self.services = run, providers, services
        self.listed = [role for role in run.spec.agent.models or () if role not in (EMBEDDING, SECOND_JUDGE)]

    def provider(self, role: str) -> Provider:
        if role in self.providers:
            return self.providers[role]
        own, _, name = role.partition(STAND_IN)
        if not (self._run and name and own in self.providers):
            raise Rejected(f"the run has no model {role!r}; add spec.models.{role}")
        model = stand_in(self.providers[own].spec, name)
        if role not in self._stand_ins or self._stand_ins[role].spec != model:
            self._stand_ins[role] = self._new_provider(self._run, role, model)
        return self._stand_ins[role]

    def _new_provider(self, run: EvolutionRun, role: str, model: Model) -> Provider:
        metrics = RoleMetrics(run, role, self._ledger)
        return Provider(
            role, model, self._credentials, self._ledger, metrics, self._notices, self._direct_client, self._ollama
        )

    def provider_asked_for(self, name: object, terms: AccountRequest) -> tuple[Provider, str | None]:
        """The provider for a request, and a note if the request named a model that the agent may not use."""
        own, allowed = self.provider(terms.role), [terms.role, *(self.listed if terms.kind != "grader" else ())]
        if role := self._role_named(str(name), allowed):
            return self.provider(role), None
        if terms.kind == "grader" or not (role := self._role_named(str(name), list(self.providers))):
            return own, None
        note = f"it asked for the model {role!r} and got {terms.role!r}, since spec.agent.models does not list {role!r}"
        self._notices.say(f"model/{role}", f"an agent's request was changed: {note}")
        return own, note

    def service(self, name: str, terms: AccountRequest) -> ServiceDoor:
        door = self.services.get(name)
        if not door or terms.kind == "grader" or (terms.kind == "edit" and not door.spec.meta_agent):
            raise Rejected(f"there is no service {name!r:.60} for this agent", "unknown_service", status=404)
        return door

    def _role_named(self, name: str, roles: list[str]) -> str | None:
        """Finds a role by its key, or else by its model's name, with or without the provider's prefix."""
        last = name.rpartition("/")[2]
        by_key = (role for role in roles if role in (name, last))
        by_name = (role for role in roles if self.provider(role).model.name.rpartition("/")[2] == last)
        return next(by_key, None) or next(by_name, None)
