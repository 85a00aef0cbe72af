"""What a user asks of an EvolutionRun."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import Field

from hyperagents.api.agent import BY_NAME, AgentSpec, ArchivedAgent, ArchivedRun
from hyperagents.api.base import ApiModel, Json, Positive, Rule, Score, ShortName, Text
from hyperagents.api.container import AllowHosts
from hyperagents.api.controls import VerdictSpec
from hyperagents.api.limits import Limits
from hyperagents.api.sandbox import SandboxSpec
from hyperagents.api.search import Search
from hyperagents.api.source import KeyRef, NameRef, Source
from hyperagents.api.steering import InForce, Steering

OFFLINE = "offline"
EMBEDDING = "embedding"
ProtocolName = Literal["Chat", "Responses", "Messages"]
# It starts with a name or an address, so it is neither an option of the installer nor a relative path.
DomainRequirement = Annotated[str, Field(pattern=r"^[A-Za-z0-9]", max_length=512)]


class Budget(ApiModel):
    """A hard limit on model spend. Set at least one of `usd` and `tokens`, unless every model is `offline`."""

    usd: Annotated[float, Field(gt=0)] | None = None
    """US dollars."""
    tokens: Positive | None = None
    """Input and output tokens together."""
    verdict_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The share of the budget that is reserved for scoring the test split, including repeats and controls."""


USUAL_OUTPUT_TOKENS, LONG_OUTPUT_TOKENS = 4096, 16_384


class Price(ApiModel):
    input_per_million: Annotated[float, Field(ge=0)]
    """Dollars for a million input tokens."""
    output_per_million: Annotated[float, Field(ge=0)]
    """Dollars for a million output tokens."""
    cache_read_per_million: Annotated[float, Field(ge=0)] | None = None
    """Dollars for a million input tokens read from the provider's cache.

    Default: the input price, scaled as is usual for this model.
    """
    cache_write_per_million: Annotated[float, Field(ge=0)] | None = None
    """Dollars for a million input tokens written to the provider's cache.

    Default: the input price, scaled as is usual for this model.
    """


class Model(ApiModel):
    name: Annotated[str, Field(min_length=1, max_length=253)]
    """A litellm model name, or `offline`, which is a rule learner and not a language model."""
    api_base: Annotated[str, Field(pattern=r"^https?://", max_length=2048)] | None = None
    """The server's address, if it is not the provider's usual one."""
    protocols: Annotated[list[ProtocolName], Field(min_length=1, max_length=3)] | None = None
    """The protocols that your own server supports, if the model has an OpenAI-style name.

    Requests in other protocols are translated. Default: `Chat`.
    """
    api_key_from: KeyRef | None = None
    """The Secret entry that holds the key. It is read again for each call."""
    credentials_from: NameRef | None = None
    """A Secret whose entries are litellm arguments, such as `aws_access_key_id` or `vertex_credentials`."""
    price: Price | None = None
    """Replaces litellm's price. Needed under a dollar budget when litellm knows none."""
    max_output_tokens: Positive | None = None
    """The longest reply that a call may ask for.

    Default: 32768 for a reasoning model; otherwise 16384 for `meta` and 4096 for the rest.
    """
    max_concurrent: Annotated[int, Field(ge=1, le=4096)] = 32
    """The most calls to this model at a time, across the whole run."""
    parameters: Json = {}
    """litellm arguments, such as `temperature`. They override the agent's own."""

    @property
    def is_claude(self) -> bool:
        return "claude" in self.name.lower() or self.name.startswith("anthropic/")


class Stage(ApiModel):
    tasks: Positive | None = None
    """How many tasks of each of train and validation are scored by the end of this stage. If unset, all of them."""
    score_above: Score | None = None
    """An agent continues to the next stage only if its train score is above this."""
    min_score: Score | None = None
    """An agent continues to the next stage only if its train score is at least this."""

    rules = (
        Rule(
            "!(has(self.scoreAbove) && has(self.minScore))",
            lambda stage: stage.score_above is None or stage.min_score is None,
            "set scoreAbove or minScore, not both",
        ),
    )

    @property
    def is_gate(self) -> bool:
        return self.score_above is not None or self.min_score is not None


class DomainSpec(ApiModel):
    name: ShortName
    """The domain's name in results. Each task also gets it as the input `domain`."""
    type: Annotated[str, Field(min_length=1, max_length=253)] | None = None
    """An installed domain such as `labels` or `polyglot`, or a class in `code`. Default: the name."""
    data: Source | None = None
    """The domain's data."""
    task_list: Source | None = None
    """A file with one task id per line, as `domain check --write` makes it.

    Tasks that it does not list are left out.
    """
    unchecked_tasks: Annotated[list[Annotated[str, Field(max_length=1024)]], Field(max_length=256)] | None = None
    """Tasks whose scores count even though their reference solution fails their tests.

    You can change this at any time.
    """
    code: Source | None = None
    """A Python file or folder with your own domain. It is trusted, and runs in the worker."""
    requirements: Annotated[list[DomainRequirement], Field(min_length=1, max_length=64)] | None = None
    """Python packages for the domain's own code, such as `sympy>=1` or `name @ git+https://...`.

    They are trusted, and may be built from source. They are installed once, and agents do not get them.
    """
    package_index: Annotated[str, Field(pattern=r"^https?://", max_length=2048)] | None = None
    """The package index to install `requirements` from. Default: PyPI, or none if `wheels` is set."""
    wheels: Source | None = None
    """A wheel, or a folder of wheels, to install `requirements` from."""
    grader: ArchivedAgent | None = None
    """An agent of another run that grades answers with the `judge` model. Only for domains that accept a grader."""
    options: Json = {}
    """The domain's own settings."""
    model: Annotated[str, Field(min_length=1, max_length=63)] = "task"
    """The entry of `spec.models` that answers this domain's tasks."""
    weight: Annotated[float, Field(gt=0, le=1e6)] = 1
    """The domain's weight in an agent's score and in the verdict."""
    test_only: bool = False
    """Keeps the domain out of the search. The verdict scores its test split."""
    split_seed: int = 0
    """The random seed for drawing the splits.

    It is separate from `randomSeed`, so that repeated runs have the same splits.
    """
    stages: Annotated[list[Stage], Field(min_length=1, max_length=16)] | None = None
    """Scores an agent in stages.

    A stage can require a train score before the next one begins. Default: the domain's.
    """
    concurrency: Annotated[int, Field(ge=1, le=512)] | None = None
    """How many tasks run at a time in one sandbox, or in containers for each Evaluation.

    Default: the domain's, usually 10.
    """
    tasks_per_job: Positive = 500
    """If a split has more tasks than this, its Evaluation is spread over several Jobs, 32 at most.

    Not used for tasks in containers.
    """
    task_timeout_seconds: Positive | None = None
    """The time limit for one task, not counting waits for the model. Default: the domain's, usually 600."""
    task_limits: Limits = Limits()
    """What one task may use."""
    allow_hosts: AllowHosts | None = None
    """Package mirrors that tasks' containers may reach, through the gateway. Default: no network."""
    sandbox: SandboxSpec = SandboxSpec()
    """Overrides `spec.sandbox`, field by field."""
    worker_image: Text | None = None
    """An image built on the worker image, with whatever the domain's trusted code needs. Default: the domain's."""

    rules = (
        Rule(
            "has(self.requirements) || !(has(self.packageIndex) || has(self.wheels))",
            lambda domain: bool(domain.requirements) or not (domain.package_index or domain.wheels),
            "packageIndex and wheels serve requirements; list those, or remove these",
        ),
    )


def _has_budget(spec: "RunSpec") -> bool:
    return bool(spec.budget.usd or spec.budget.tokens) or spec.is_offline


class RunSpec(ApiModel):
    generations: Annotated[int, Field(ge=0, le=100_000)] = 10
    """How many children to attempt."""
    parallelism: Annotated[int, Field(ge=1, le=256)] = 1
    """How many children may be in progress at a time."""
    max_jobs: Positive | None = None
    """The most Jobs at a time, for example to limit the GPUs in use. An edit that waits for a draft is not counted.

    Default: the administrator's limit, or under the embedded engine the number of cores.
    """
    suspend: bool = False
    """Stops the run's Jobs. Finished trials are kept, and so are the calls of an unfinished edit."""
    deadline_seconds: Positive | None = None
    """Ends the search this long after `status.startedAt`, waits and pauses included. The verdict follows."""
    ttl_seconds_after_finished: Annotated[int, Field(ge=0)] | None = None
    """Deletes the run this long after it has succeeded or failed. Its archive stays. Cluster only.

    A run that Flux, Argo CD or Helm manages is kept, since the tool would recreate it.
    """
    random_seed: int = 0
    """The random seed for drawing parents."""
    preflight: Literal["Warn", "Strict"] = "Warn"
    """If the seed's first train trials all crash or are cut off, `Warn` says why, and `Strict` also stalls the run."""
    budget: Budget = Budget()
    models: Annotated[dict[str, Model], Field(max_length=16)]
    """The run's models, by role.

    `meta` and `task` are required. Add others as needed, such as `judge`, or `embedding` for agents to use.
    `user` plays a task's simulated user, and defaults to `task`.
    `secondJudge` takes the place of `judge` in the verdict.
    """
    continues: ArchivedRun | None = None
    """An earlier run that this one succeeds, with more data or another model. Its best agent is this run's seed.

    On a cluster, this run waits until that one has finished.
    """
    agent: AgentSpec = AgentSpec()
    """The agent to start from."""
    search: Search = Search()
    """How the search chooses parents, and makes and scores children."""
    verdict: VerdictSpec = VerdictSpec()
    """How the best agent is tested, and what it is compared with. You can change this at any time."""
    steering: Steering = Steering()
    """Your hints, quarantined agents and edits for the search. You can change this at any time."""
    domains: Annotated[list[DomainSpec], Field(min_length=1, max_length=16, json_schema_extra=BY_NAME)]
    """What agents are scored on. An agent's score is the weighted mean over domains."""
    sandbox: SandboxSpec = SandboxSpec()
    resume_from: Text | None = None
    """The `status.archive` of an earlier run in this namespace, which this run resumes. Cluster only."""

    rules = (
        Rule(
            "'meta' in self.models && 'task' in self.models",
            lambda spec: {"meta", "task"} <= spec.models.keys(),
            "models needs both meta and task",
        ),
        Rule(
            "has(self.budget.usd) || has(self.budget.tokens) || self.models.all(m, self.models[m].name == 'offline')",
            _has_budget,
            "set budget.usd or budget.tokens; only offline models may run without a budget",
        ),
        Rule(
            "self.domains.all(d, d.model in self.models && d.model != 'embedding')",
            lambda spec: all(domain.model in spec.models.keys() - {EMBEDDING} for domain in spec.domains),
            "a domain's model must be a key of models, other than embedding; add it there",
        ),
        Rule(
            "!has(self.agent.models) || self.agent.models.all(m, m in self.models)",
            lambda spec: set(spec.agent.models or ()) <= spec.models.keys(),
            "each of agent.models must be a key of models; add it there",
        ),
        Rule(
            "!has(self.agent.metaCommand) || !has(self.search.metaAgent.method)",
            lambda spec: not (spec.agent.meta_command and spec.search.meta_agent.method),
            "agent.metaCommand takes the place of search.metaAgent.method; remove one of them",
        ),
        Rule(
            "!(has(self.continues) && has(self.agent.fromRun))",
            lambda spec: not (spec.continues and spec.agent.from_run),
            "continues and agent.fromRun each name the seed; remove one of them",
        ),
        Rule(
            "self.domains.exists(d, !d.testOnly)",
            lambda spec: not all(domain.test_only for domain in spec.domains),
            "every domain is testOnly, so nothing guides the search; add one that is not",
        ),
        Rule(
            "",  # the API server enforces this through the list's key
            lambda spec: len({domain.name for domain in spec.domains}) == len(spec.domains),
            "two domains have the same name; rename one",
        ),
    )

    @property
    def is_offline(self) -> bool:
        return all(model.name == OFFLINE for model in self.models.values())

    @property
    def task_models(self) -> list[str]:
        """The names of the models that answer the searched tasks."""
        return sorted({self.models[domain.model].name for domain in self.domains if not domain.test_only})

    @property
    def user_role(self) -> str:
        """The key of the model that plays simulated users."""
        return "user" if "user" in self.models else "task"

    @property
    def has_editor_code(self) -> bool:
        """Whether the meta agent must be agent code: it uses tools, or `editablePaths` lets it rewrite itself."""
        maker = self.search.meta_agent
        patterns = (str(PurePosixPath(each.lstrip("/").replace("**/", ""))) for each in self.agent.editable_paths or ())
        return maker.uses_tools or any(fnmatchcase(f"{maker.module}.py", each) for each in patterns)

    @property
    def has_sandboxed_search(self) -> bool:
        """Whether agents have code besides the task agent: a meta agent, a selector or an ensemble."""
        return self.has_editor_code or self.search.parent_selection.type == "Agent" or self.search.ensemble is not None

    @property
    def in_force(self) -> InForce:
        return InForce(steering=self.steering, patience=self.search.patience)

    def steered(self, by: InForce) -> "RunSpec":
        return self.but(steering=by.steering, search=self.search.but(patience=by.patience))

    def with_output_limits_of(self, stored: "RunSpec") -> "RunSpec":
        """Keeps the output limits of a run begun under 0.2.0 or earlier, so that its scores stay comparable."""
        models = dict(self.models)
        for role in models.keys() & stored.models.keys():
            former = (USUAL_OUTPUT_TOKENS, *([LONG_OUTPUT_TOKENS] if role in ("meta", "judge") else []))
            if not models[role].max_output_tokens and (limit := stored.models[role].max_output_tokens) in former:
                models[role] = models[role].but(max_output_tokens=limit)
        return self.but(models=models)

    def other_agents(self) -> dict[str, Source]:
        """Baselines and added edits, by the path of their field."""
        found = {field: each.source for field, each in self.verdict.agents_by_field().items() if each.source}
        return found | {field: each.source for field, each in self.steering.additions_by_field().items()}

    def domain(self, name: str) -> DomainSpec:
        return next(domain for domain in self.domains if domain.name == name)

    def command_for(self, module: str) -> list[str] | None:
        """The program that runs in place of this module of an agent, if there is one."""
        return {"task_agent": self.agent.command, self.search.meta_agent.module: self.agent.meta_command}.get(module)

    def sources(self) -> dict[str, Source]:
        """Every source, by the path of its field."""
        found = {"spec.agent.source": self.agent.source, "spec.agent.wheels": self.agent.wheels}
        found |= {field: mount.source for field, mount in self.agent.mounts_by_field().items()}
        found |= self.other_agents()
        for index, domain in enumerate(self.domains):
            found |= {f"spec.domains[{index}].data": domain.data, f"spec.domains[{index}].code": domain.code}
            found[f"spec.domains[{index}].taskList"] = domain.task_list
            found[f"spec.domains[{index}].wheels"] = domain.wheels
        return {field: source for field, source in found.items() if source}

    def other_runs(self) -> dict[str, ArchivedRun]:
        """Every other run that this run uses, by the path of its field."""
        found: dict[str, ArchivedRun | None] = {"spec.agent.fromRun": self.agent.from_run}
        found["spec.continues"] = self.continues
        found["spec.search.ensemble.fromRun"] = self.search.ensemble.from_run if self.search.ensemble else None
        found |= {f"spec.domains[{index}].grader": domain.grader for index, domain in enumerate(self.domains)}
        return {field: other for field, other in found.items() if other}

    def prepared_part(self) -> dict[str, Any]:
        """The part of the spec that the prepare Job depends on.

        The Job's name is derived from this value, so the value must not change for older specs.
        """
        wire = self.steered(InForce()).wire()
        others = [each.wire() for each in (*self.verdict.agents_by_field().values(), *self.steering.add)]
        return {field: wire.get(field) for field in ("randomSeed", "agent", "search")} | {
            **({"otherAgents": others} if others else {}),
            **({"continues": self.continues.wire()} if self.continues else {}),
            "sandbox.image": self.sandbox.image,
            "models": {role: (model.name, model.parameters) for role, model in self.models.items()},
            "domains": {d.name: d.but(sandbox=SandboxSpec(image=d.sandbox.image)).wire() for d in self.domains},
        }

    def fixed_part(self, *, seed_is_scored: bool) -> dict[str, Any]:
        """What may not change once the run has begun, by field. `fixed_rules` says the same to the API server."""
        part = self.prepared_part()
        fields = ("randomSeed", "search", "models", *(["agent"] if seed_is_scored else []))
        domains = {domain.name: domain.model_dump(exclude=set(FREE_DOMAIN_FIELDS)) for domain in self.domains}
        return {field: part[field] for field in fields} | {"domains": domains, "continues": self.continues}


FREE_DOMAIN_FIELDS = ("sandbox", "worker_image", "code", "grader", "allow_hosts", "unchecked_tasks")


def fixed_message(field: str) -> str:
    but = {
        "models": " but for addresses, keys, prices and limits",
        "search": " but for patience",
        "domains": " but for code, grader, images, allowHosts, uncheckedTasks and sandbox",
    }
    once = "the seed is scored" if field == "agent" else "the run has begun"
    return f"spec.{field} cannot change{but.get(field, '')} once {once}; undo the edit or start a new run"


def fixed_rules() -> dict[str, str]:
    """For each field that cannot change once a run has begun, a CEL condition that it is unchanged."""

    def same(field: str, new: str = "new", old: str = "old") -> str:
        # Comparing optionals would be shorter, but the server cannot estimate its cost.
        return f"(has({new}.{field}) ? has({old}.{field}) && {new}.{field} == {old}.{field} : !has({old}.{field}))"

    domain_fields = [str(f.alias) for name, f in DomainSpec.model_fields.items() if name not in FREE_DOMAIN_FIELDS]
    same_domain = " && ".join(map(same, domain_fields))
    same_model = " && ".join(f"self.spec.models[m].{f} == oldSelf.spec.models[m].{f}" for f in ("name", "parameters"))
    search_fields = [str(f.alias) for name, f in Search.model_fields.items() if name != "patience"]
    return {
        "randomSeed": "self.spec.randomSeed == oldSelf.spec.randomSeed",
        "continues": same("continues", "self.spec", "oldSelf.spec"),
        "search": " && ".join(same(field, "self.spec.search", "oldSelf.spec.search") for field in search_fields),
        "agent": "(!has(oldSelf.status.best) && oldSelf.status.children == 0) || self.spec.agent == oldSelf.spec.agent",
        "models": "size(self.spec.models) == size(oldSelf.spec.models) && "
        f"self.spec.models.all(m, m in oldSelf.spec.models && {same_model})",
        "domains": "size(self.spec.domains) == size(oldSelf.spec.domains) && "
        f"oldSelf.spec.domains.all(old, self.spec.domains.exists(new, {same_domain}))",
    }
