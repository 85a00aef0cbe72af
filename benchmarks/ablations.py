"""Runs the quick start with the full method and both ablations, on five seeds, and compares them.

python benchmarks/ablations.py FOLDER    run it again to resume
"""

import subprocess
import sys
from pathlib import Path

import yaml

from hyperagents.cli import quickstart

HYPERAGENTS = str(Path(sys.executable).with_name("hyperagents"))
METHODS = {
    "full": {},
    "no-self-improvement": {"metaAgent": {"type": "Frozen"}},
    "no-archive": {"parentSelection": {"type": "Latest"}},
    "independent-tries": {"parentSelection": {"type": "Seed"}},
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    outs = []
    for method, search in METHODS.items():
        for seed in range(5):
            documents = list(yaml.safe_load_all(quickstart.manifest()))
            (run,) = (document for document in documents if document["kind"] == "EvolutionRun")
            run["metadata"] = {"name": f"{method}-{seed}", "labels": {"method": method}}
            # One child at a time, so that the same seed always gives the same run.
            run["spec"] |= {"randomSeed": seed, "search": search, "parallelism": 1, "verdict": {}}
            outs.append(out := folder / f"{method}-{seed}")
            out.with_suffix(".yaml").write_text(yaml.safe_dump_all(documents))
            print(f"Running {out}", file=sys.stderr)
            subprocess.run(
                [HYPERAGENTS, "run", out.with_suffix(".yaml"), "--out", out], stdout=subprocess.DEVNULL, check=True
            )
    subprocess.run([HYPERAGENTS, "compare", *outs], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
