#!/usr/bin/env python3
"""Enforce the test cluster's NetworkPolicies with nftables, as a network plugin would.

Like real plugins it lags: a new Pod is unrestricted for a moment.
A deleted Pod is cut off, though it may still run.
Only IPv4 is covered. Traffic from the node to a Pod is always allowed, as the API specifies.
"""

import http.client
import json
import os
import ssl
import subprocess
import threading
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

Object = dict[str, Any]
LAG_SECONDS = 0.25
PATHS = (
    "/apis/networking.k8s.io/v1/networkpolicies?",
    "/api/v1/namespaces?",
    "/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed",
)
# DNS runs on the node, but policies select it as the Pod that it is elsewhere.
DNS_POD = {"metadata": {"labels": {"k8s-app": "kube-dns"}}}
DNS_MATCH = "ip daddr 10.88.0.1 th dport 53 "


def fetch(path: str) -> IO[bytes]:
    token = Path("tokens.csv").read_text().split(",")[0]
    url = f"https://127.0.0.1:{os.environ.get('TESTBED_PORT', '16443')}{path}"
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    reply: IO[bytes] = urllib.request.urlopen(request, context=ssl.create_default_context(cafile="tls.crt"), timeout=90)
    return reply


def follow(path: str, known: dict[str, list[Object]], changed: threading.Event) -> None:
    """Keeps `known[path]` current, and lists afresh whenever its watch ends."""
    while True:
        try:
            with fetch(path) as reply:
                listed = json.load(reply)
            objects = {each["metadata"]["uid"]: each for each in listed["items"]}
            with fetch(
                f"{path}&watch=1&timeoutSeconds=60&resourceVersion={listed['metadata']['resourceVersion']}"
            ) as watch:
                while True:
                    known[path] = list(objects.values())
                    changed.set()
                    if not (line := watch.readline()) or (event := json.loads(line))["type"] == "ERROR":
                        break
                    objects[uid := event["object"]["metadata"]["uid"]] = event["object"]
                    if event["type"] == "DELETED":
                        del objects[uid]
        except (OSError, ValueError, http.client.HTTPException) as error:
            print(error, flush=True)
            time.sleep(1)


def selects(selector: Object, target: Object) -> bool:
    labels = target["metadata"].get("labels", {})

    def holds(rule: Object) -> bool:
        present = rule["key"] in labels
        listed = present and labels[rule["key"]] in rule.get("values", [])
        return {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}[rule["operator"]]

    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        map(holds, selector.get("matchExpressions", []))
    )


def peer_matches(peer: Object, side: str, home: str, pods: list[Object], namespaces: list[Object]) -> Iterator[str]:
    if block := peer.get("ipBlock"):
        if ":" not in block["cidr"]:
            yield f"ip {side} {block['cidr']} " + "".join(f"ip {side} != {net} " for net in block.get("except", []))
        return
    allowed = {home}
    if "namespaceSelector" in peer:
        allowed = {n["metadata"]["name"] for n in namespaces if selects(peer["namespaceSelector"], n)}
    if side == "daddr" and "kube-system" in allowed and selects(peer.get("podSelector", {}), DNS_POD):
        yield DNS_MATCH
    for pod in pods:
        if pod["metadata"]["namespace"] in allowed and selects(peer.get("podSelector", {}), pod):
            yield f"ip {side} {pod['status']['podIP']} "


def port_matches(port: Object, pods: list[Object]) -> Iterator[str]:
    protocol, number = port.get("protocol", "TCP").lower(), port.get("port")
    if number is None:
        yield f"meta l4proto {protocol} "
    elif isinstance(number, int):
        yield f"{protocol} dport {number}" + (f"-{port['endPort']} " if "endPort" in port else " ")
    else:
        for pod in pods:
            for declared in (p for c in pod["spec"]["containers"] for p in c.get("ports", [])):
                if declared.get("name") == number:
                    yield f"ip daddr {pod['status']['podIP']} {protocol} dport {declared['containerPort']} "


def rules(direction: str, policies: list[Object], pods: list[Object], namespaces: list[Object]) -> Iterator[str]:
    own, other, peers_key = ("saddr", "daddr", "to") if direction == "Egress" else ("daddr", "saddr", "from")
    for pod in pods:
        home, subject = pod["metadata"]["namespace"], f"ip {own} {pod['status']['podIP']} "
        applying = [
            p["spec"]
            for p in policies
            if p["metadata"]["namespace"] == home
            and direction in p["spec"]["policyTypes"]
            and selects(p["spec"].get("podSelector", {}), pod)
        ]
        for rule in (r for spec in applying for r in spec.get(direction.lower(), [])):
            peers = [m for p in rule.get(peers_key, []) for m in peer_matches(p, other, home, pods, namespaces)]
            ports = [m for p in rule.get("ports", []) for m in port_matches(p, pods)]
            for peer in peers if rule.get(peers_key) else [""]:
                for port in ports if rule.get("ports") else [""]:
                    yield f"{subject}{peer}{port}return"
        if applying:
            yield f"{subject}ip {other} != {pod['status']['podIP']} drop"


def ruleset(policies: list[Object], namespaces: list[Object], pods: list[Object], seen: set[str]) -> str:
    pods = [pod for pod in pods if pod["status"].get("podIP") and not pod["spec"].get("hostNetwork")]
    living = {pod["status"]["podIP"] for pod in pods}
    seen |= living
    departed = f"ip saddr {{ {', '.join(sorted(seen - living))} }} drop" if seen - living else ""
    egress, ingress = ("\n".join(rules(d, policies, pods, namespaces)) for d in ("Egress", "Ingress"))
    return f"""
table ip policies
delete table ip policies
table ip policies {{
  chain leaving {{\n{departed}\n{egress}\n}}
  chain arriving {{\n{ingress}\n}}
  chain between {{
    type filter hook forward priority 0; ct state established,related accept; jump leaving; jump arriving;
  }}
  chain to_node {{ type filter hook input priority 0; ct state established,related accept; jump leaving; }}
}}
"""


def main() -> None:
    applied = ""
    seen: set[str] = set()
    known: dict[str, list[Object]] = {path: [] for path in PATHS}
    changed = threading.Event()
    for path in PATHS:
        threading.Thread(target=follow, args=(path, known, changed), daemon=True).start()
    while changed.wait():
        time.sleep(LAG_SECONDS)
        changed.clear()
        policies, namespaces, pods = known.values()
        if (wanted := ruleset(policies, namespaces, pods, seen)) != applied:
            if subprocess.run(["nft", "-f", "-"], input=wanted, text=True, check=False).returncode:
                changed.set()
            else:
                applied = wanted


if __name__ == "__main__":
    main()
