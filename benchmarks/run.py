"""Prints each figure beside its baseline from the same run.

python benchmarks/run.py [NAME...]    with tests/ on the path, whose scripted provider and helpers it uses
"""

import subprocess
import sys

import against_gepa
import child_time
import editor_verdict
import on_cluster
import overhead
import search
import successor_start
import successors
import trace_export
import turn_cpu
import verdict
import viewer

import embedded
from support.installed import installed_chart

LOCAL = {
    "help": embedded.help_time,
    "call": embedded.one_call,
    "tasks": embedded.thousand_tasks,
    "task-cpu": overhead.text_task_cpu,
    "litellm-cpu": overhead.litellm_task_cpu,
    "sandbox-cpu": overhead.sandboxed_task_cpu,
    "child-time": child_time.main,
    "call-cpu": overhead.gateway_cpu,
    "turn-cpu": turn_cpu.main,
    "pass-cpu": overhead.pass_cpu,
    "memory": overhead.memory,
    "traces": trace_export.main,
    "edit": embedded.edit_start,
    "successor-start": successor_start.main,
    "parallel": embedded.parallel_children,
    "gepa": against_gepa.main,
    "search": search.main,
    "viewer": viewer.main,
    "verdict": verdict.main,
    "successors": successors.main,
    "editor-verdict": editor_verdict.main,
}
CLUSTER = {
    "child": on_cluster.one_child,
    "cluster-parallel": on_cluster.parallel_children,
    "operator": on_cluster.operator,
    "namespaces": on_cluster.namespaces,
}


def main(*names: str) -> None:
    if unknown := set(names) - {*LOCAL, *CLUSTER}:
        sys.exit(f"there is no benchmark {min(unknown)}; choose from {', '.join([*LOCAL, *CLUSTER])}")
    for name in names or LOCAL:
        if name in LOCAL:
            LOCAL[name]()
    if wanted := [name for name in names or CLUSTER if name in CLUSTER]:
        if subprocess.getstatusoutput("kubectl get --raw /readyz")[0]:
            sys.exit("No cluster answers, so its figures were not measured. Run `make cluster-up images`.")
        with installed_chart() as (system, cluster):
            for name in wanted:
                CLUSTER[name](system, cluster)


if __name__ == "__main__":
    main(*sys.argv[1:])
