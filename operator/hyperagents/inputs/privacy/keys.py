"""Detects API keys: files that are known to hold them, their usual formats, and the keys of one run.

A run's keys are detected by marks: fingerprints that do not reveal the key, so that a worker need not hold it.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from hyperagents.api.spec import RunSpec
from hyperagents.archive.tree import ENV_TEMPLATE, holds_keys

SHORTEST_KEY = 12
CREDENTIAL_NAMES = re.compile(
    r"""
    \.(npmrc|pypirc|netrc|pgpass|git-credentials|htpasswd|boto|s3cfg|dockercfg|vault-token|dev\.vars|my\.cnf)
    | _netrc | kubeconfig | id_(rsa|dsa|ecdsa|ed25519)(_sk)?
    | \.(ssh|aws|azure|gnupg|kube|docker|gcloud|secrets)
    | \.?(secrets?|credentials?)([-_.]\w+)?\.(toml|ya?ml|json|ini|cfg|conf|properties|txt)
    | (.*[-_.])?(service[-_]?account|client[-_]secrets?|firebase-adminsdk)([-_.].*)?\.json
    | application_default_credentials\.json | token\.(pickle|json) | kaggle\.json
    | credentials\.csv | .*_accessKeys\.csv
    | .*\.(p12|pfx|jks|keystore|ppk|kdbx|kubeconfig|tfstate|tfstate\.backup|tfvars)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Each begins with fixed text, which makes the search fast.
KEY_FORMS = [
    re.compile(form)
    for form in (
        rb"PRIVATE KEY(?: BLOCK)?-----(?:\\[rn]|\s)+(?:Proc-Type:|[A-Za-z0-9+/]{40})",
        rb"sk-(?<![A-Za-z0-9]sk-)(?=[-\w]{0,200}[A-Z])(?=[-\w]{0,200}\d)[-\w]{32,200}",
        rb"gh[pousr]_[A-Za-z0-9]{36}\b",
        rb"github_pat_\w{60,100}",
        rb"hf_(?<!\whf_)(?=[a-z0-9]*[A-Z])[A-Za-z0-9]{34}\b",
        rb"gsk_[A-Za-z0-9]{52}\b",
        rb"AIzaSy[-\w]{33}\b",
        rb"xox[bp]-\d{8,}-[-\w]{20,100}",
    )
]
MANIFEST = re.compile(rb"""kind["']?: *["']?(Secret|EvolutionRun)["']? *(?:[,}#\r\n]|$)""")
# Names of variables and settings.
KEY_NAME = re.compile(r"(key|key_id|token|secret|password|passwd|_auth|credentials?)$", re.IGNORECASE)
# Secret entries with these names are not keys, and an agent's code may well contain their values too.
PLAIN_ENTRY = re.compile(
    r"(base|url|endpoint|region|version|user|hosts?|project|location|name|profile|deployment|model|type)(_id)?$",
    re.IGNORECASE,
)
PLACEHOLDER = re.compile(
    r"your|example|dummy|placeholder|change-?me|not[-_]?(needed|used)|no[-_]?key|xxxx|\.\.\.|^[<$/~]|^\./",
    re.IGNORECASE,
)
LOOKUP_KEY_NAME = re.compile(r"(cache|partition|sort|primary|object|s3|routing|redis|project).?key$", re.IGNORECASE)
# Words with at most a number after each, as in `customer_id_2024` or `models/v1/model.bin`.
WORDS = re.compile(r"[a-z]{2,}\d{0,2}([-_./:]([a-z]+\d{0,2}|\d{1,4}))+")
SETTING = re.compile(r"""([\w.-]+)["']?[ \t]*[=:][ \t]*["']?([^\s"',}]+)""")


def is_credential_file(path: PurePath) -> bool:
    name = path.name
    return holds_keys(name) or bool(CREDENTIAL_NAMES.fullmatch(name) and not ENV_TEMPLATE.search(name))


def has_key_form(block: bytes) -> bool:
    matches = (match[0] for form in KEY_FORMS for match in form.finditer(block))
    return any(not PLACEHOLDER.search(match.decode()) for match in matches)


def is_manifest(block: bytes) -> bool:
    return b"apiVersion" in block and bool(MANIFEST.search(block))


def secret_names(spec: RunSpec) -> set[str]:
    named = [each for model in spec.models.values() for each in (model.api_key_from, model.credentials_from)]
    named += [service.headers_from for service in spec.agent.services or ()]
    named += [source.secret_ref for source in spec.sources().values()]
    return {each.name for each in named if each}


def marks_of_run(secrets: Iterable[Mapping[str, bytes]]) -> list[str]:
    """The marks of the keys in these Secrets, and of the keys in the environment, where litellm finds them."""
    values = [value for name, value in os.environ.items() if _is_a_key(name, value)]
    for entries in secrets:
        values += [value.decode(errors="replace") for name, value in entries.items() if not PLAIN_ENTRY.search(name)]
    return sorted(set(_marks(values)))


def marks_of_settings(text: bytes) -> set[str]:
    """The marks of the keys in a file such as `.env`, so that copies of them in other files are found."""
    settings = SETTING.findall(text.decode(errors="replace"))
    return set(_marks(value for name, value in settings if _is_a_key(name, value)))


def _is_a_key(name: str, value: str) -> bool:
    """Whether a setting holds a key. `SORT_KEY=creationDate` does not, and neither does `apiKey: OPENAI_API_KEY`."""
    if not KEY_NAME.search(name) or re.fullmatch(r"[A-Z]+(_[A-Z]+)+|[\w-]+\.(json|pem|txt)", value):
        return False
    if LOOKUP_KEY_NAME.search(name) and WORDS.fullmatch(value):
        return False
    return bool(re.search(r"api.?key|secret|token|passw", name, re.IGNORECASE) or re.search(r"\d", value))


def _marks(values: Iterable[str]) -> Iterator[str]:
    for value in values:
        # The longest word is the same however a file quotes the value or breaks its lines.
        word = max(re.split(r"""\\n|[\s"'\\]""", value), key=len)
        if len(word) >= SHORTEST_KEY and word.isascii() and not PLACEHOLDER.search(word):
            ending = word[-(4 if len(word) >= 32 else 2) :]
            yield f"{len(word)}:{hashlib.sha256(word.encode()).hexdigest()}:{ending}"


def has_marked_key(block: bytes, marks: Iterable[str]) -> bool:
    block = block.replace(b"\0", b"")  # for UTF-16
    for mark in marks:
        length, digest, ending = mark.split(":", 2)
        for match in re.finditer(
            b"%b(?=%b)" % tuple(re.escape(part.encode()) for part in (ending[0], ending[1:])), block
        ):
            end = match.start() + len(ending)
            if hashlib.sha256(block[max(0, end - int(length)) : end]).hexdigest() == digest:
                return True
    return False
