"""The code blocks of a page of the manual, as a reader would run them."""

import re
import subprocess
import urllib.request

from support.manifests import ROOT


def blocks(page):
    """Each as its language, the file that it names, and its text. A block without a language is left out."""
    found = re.findall(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [each for each in found if each[0]]


def follow(page_blocks, folder, environment):
    """Saves files and runs commands. Returns what they printed."""
    printed = ""
    for language, file, text in page_blocks:
        if file:
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            printed += (_view if line.startswith("hyperagents view") else _command)(line, folder, environment)
    return printed


def _command(line, folder, environment):
    ended = subprocess.run(["bash", "-ec", line], cwd=folder, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, f"{line}\n{ended.stdout}{ended.stderr}"
    return ended.stdout


def _view(line, folder, environment):
    with subprocess.Popen(
        ["bash", "-c", f"exec {line}"], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(found[0] for said in server.stdout if (found := re.search(r"http://127\.0\.0\.1:\S+", said)))
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
                assert b"<!doctype html>" in page.read().lower()
        finally:
            server.terminate()
    return ""
