"""Reads the XML report that both pytest and JUnit write."""

import re
from xml.etree import ElementTree


def passed_tests(report: str) -> list[str]:
    """Their names, without parameters."""
    try:
        cases = ElementTree.fromstring(report).iter("testcase")
    except (ElementTree.ParseError, ValueError):
        return []
    return [re.split(r"[\[(]", case.get("name", ""))[0] for case in cases if not _went_wrong(case)]


def _went_wrong(case: ElementTree.Element) -> bool:
    return any(child.tag in ("failure", "error", "skipped") for child in case)
