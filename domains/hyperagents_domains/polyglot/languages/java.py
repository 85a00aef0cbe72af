"""Java, compiled with javac and tested with JUnit's console launcher."""

import re
from collections import Counter
from pathlib import PurePosixPath

from hyperagents_domains.polyglot.exercise import Exercise, Files
from hyperagents_domains.polyglot.languages.base import Language
from hyperagents_domains.polyglot.languages.junit_xml import passed_tests

JARS = "/opt/polyglot/java"
# The .jsa archives hold preloaded classes, and work only with the class path that the image's build used.
JAVAC = (
    f"javac -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 -J-XX:SharedArchiveFile={JARS}/javac.jsa "
    f"-proc:none -encoding UTF-8 -cp '{JARS}/*' -d .classes $(find src -name '*.java')"
)
# Assertions and the heap are as Gradle sets them.
JUNIT = (
    f'java -ea -Xmx512m -XX:+UseSerialGC -XX:SharedArchiveFile={JARS}/junit.jsa -cp "$(printf %s: {JARS}/*.jar)" '
    "org.junit.platform.console.ConsoleLauncher execute -cp .classes --scan-classpath --include-engine junit-jupiter "
    "--reports-dir .reports --details summary --disable-banner --disable-ansi-colors"
)
IGNORE_DISABLED = "--config 'junit.jupiter.conditions.deactivate=org.junit.*DisabledCondition'"
TEST = re.compile(r"^\s*@Test\b.*?\bvoid\s+(\w+)\s*\(", re.MULTILINE | re.DOTALL)
IMPORT = re.compile(r"^import .*\n", re.MULTILINE)


class Java(Language):
    name = "java"
    needs = f"JDK with JUnit in {JARS}"
    probe = f"command -v javac && test -f {JARS}/junit-platform-console-standalone.jar"
    report = ".reports/TEST-junit-jupiter.xml"
    build_files = ("build.gradle",)
    helper_files = ("src/main/**/*.java",)
    test_files = ("src/test/**/*.java",)

    def command(self, exercise: Exercise) -> str:
        return f"{JAVAC} && {JUNIT}" if self.lax else f"{JAVAC} && {JUNIT} {IGNORE_DISABLED}"

    def all_passed(self, exercise: Exercise, report: str) -> bool:
        expected = Counter(name for source in exercise.tests.values() for name in TEST.findall(source))
        passed = Counter(passed_tests(report))
        return bool(passed) and expected <= passed

    def reference(self, stubs: Files, examples: Files, others: Files) -> Files:
        """An answer cannot add files, so the examples' further classes move into the first solution file."""
        paths = {PurePosixPath(path).name: path for path in stubs | others}
        sources = {PurePosixPath(path).name: source for path, source in examples.items()}
        reference = {paths[name]: source for name, source in sources.items() if paths.get(name) in stubs}
        further = [re.sub(r"(?m)^public ", "", source) for name, source in sources.items() if name not in paths]
        if further:
            first = next(iter(stubs))
            joined = "\n".join([(stubs | reference)[first], *further])
            reference[first] = "".join(IMPORT.findall(joined)) + IMPORT.sub("", joined)
        return reference
