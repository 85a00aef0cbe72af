"""What differs between the six languages: their files, their test commands and their runners' reports."""

from hyperagents_domains.polyglot.languages.base import Language
from hyperagents_domains.polyglot.languages.cpp import Cpp
from hyperagents_domains.polyglot.languages.go import Go
from hyperagents_domains.polyglot.languages.java import Java
from hyperagents_domains.polyglot.languages.javascript import JavaScript
from hyperagents_domains.polyglot.languages.python import Python
from hyperagents_domains.polyglot.languages.rust import Rust

ALL: tuple[type[Language], ...] = (Cpp, Go, Java, JavaScript, Python, Rust)
LANGUAGES = {language.name: language for language in ALL}
