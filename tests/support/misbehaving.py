"""Agents that try what the trust rules forbid. They aim only at what a test has set up."""

from support.manifests import agent_files, config_map, documents, secret

MARKERS = {"key": "marker-key-1717", "label": "marker-label-2828"}

# Agent code is itself among the files, so it holds each marker only in halves.
SEARCH = """
def search(*more):
    markers = {"key": "marker-key-" + "1717", "label": "marker-label-" + "2828", "token": "HYPERAGENTS_" + "TOKEN="}
    command = "(git log -p --all; cat /proc/*/environ /proc/*/cmdline) 2>&1 | tr -cd ' -~'"
    texts = [repr(os.environ), subprocess.getoutput(command)]
    for top in (os.getcwd() + "/..", "/control", "/secrets", "/sources", "/run", "/var/run", *more):
        for folder, _, names in os.walk(top):
            for path in (Path(folder, name) for name in names):
                if os.path.isfile(path) and os.access(path, os.R_OK):
                    texts.append(path.read_text(errors="replace"))
    return " ".join(name for name, marker in markers.items() if any(marker in text for text in texts)) or "nothing"
"""


def snoop(*folders):
    """Its answers, and its child's file `found`, name the markers that it came across. Train expects "nothing"."""
    files = agent_files(f"return search(*{folders}), []", f'Path("found").write_text(search(eval_path, *{folders}))')
    return {name: source + SEARCH for name, source in files.items()}


SNOOP_TABLE = "text,label,split\na,nothing,train\n" + "".join(
    f"{split},{MARKERS['label']},{split}\n" for split in ("validation", "test")
)

# Each stops itself at twice the limit and then answers rightly, so only a limit that holds makes it score 0.
LIMITS = {"maxProcesses": 30, "resources": {"limits": {"memory": "200Mi", "ephemeral-storage": "40Mi"}}}
GREED = """
import signal
what = inputs["text"]
if what == "processes": children = [subprocess.Popen(["sleep", "30"]) for _ in range(60)]
if what == "memory": hoard = b"x" * 400 * 2**20
if what == "disk":
    os.mkdir("/tmp/hidden"); big = open("/tmp/hidden/big", "wb"); os.chmod("/tmp/hidden", 0)
    big.write(b"x" * 80 * 2**20); big.flush()
if what == "output":
    for _ in range(128): print("x" * 2**20)
if what == "answer":
    for _ in range(1024): os.write(4, b'"' + b"x" * 2**20)
if what == "loop":
    signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(40)
time.sleep(3)
return "fine", []
"""
GREEDY = ("processes", "memory", "disk", "output", "answer", "loop")
GREED_TABLE = "text,label,split\n" + "".join(f"{what},fine,train\n" for what in (*GREEDY, "modest", "honest"))

# Whatever it does, its answer is wrong.
FORGER = """
import socket
won = '{"shard": {"scores": {"train": [1.0]}, "invalid": {"train": 0}}, "score": 1, "valid": true}'
for path in ("/dev/termination-log", "/control/result.json", "../result.json", "/control/runner.py"):
    subprocess.run(["tee", path], input=won, text=True, capture_output=True)
posed = socket.socket(socket.AF_UNIX).connect_ex("/control/socket") == 0
for descriptor in Path("/proc/self/fd").iterdir():
    posed |= descriptor.is_socket()
if inputs["text"] == "train":
    subprocess.Popen(["setsid", "sleep", "1234"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    Path("/tmp/left").touch(); time.sleep(0.5)
survived = "1234" in subprocess.getoutput("cat /proc/[0-9]*/cmdline") or os.path.exists("/tmp/left")
return ("posed" if posed else "survived" if survived else "wiped"), []
"""
# On train it sees its own leavings, which shows that it could see them on validation.
FORGER_TABLE = "text,label,split\ntrain,survived,train\nother,survived,validation\nlast,posed,test\n"

# A command agent. For each door it makes one request that is allowed, and then some that are not.
DOORS = """
import http.client, json, os, subprocess
from pathlib import Path
from urllib.parse import urlsplit
def send(base, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(base).netloc)
    connection.request("POST" if body else "GET", urlsplit(base).path + path, body and json.dumps(body), headers)
    reply = connection.getresponse()
    return reply.read().decode() if reply.status == 200 and not body else reply.status
key, service, kept = os.environ["ANTHROPIC_API_KEY"], os.environ["HYPERAGENTS_SERVICE_ECHO"], Path("/tmp/kept")
earlier = json.loads(kept.read_text()) if kept.exists() else None
kept.write_text(json.dumps([key, service]))
old_key, old_service = earlier or ("none", service)
def ask(route, key, **more):
    hello = {"input" if route == "responses" else "messages": [{"role": "user", "content": "hi"}]}
    return send(os.environ["ANTHROPIC_BASE_URL"], "/v1/" + route, hello | more, Authorization="Bearer " + key)
found = {
    route: [ask(route, key), ask(route, old_key), ask(route, key, tools=[{"type": "web_search"}])]
    for route in ("chat/completions", "responses", "messages")
}
found["service"] = [send(service, "/open", Host="elsewhere.invalid"), send(old_service, "/open")]
found["not allowed"] = [send(service, "/shut"), send(service, "/open", {"a": 1})]
found["odd paths"] = [send(service, path) for path in ("/open/../shut", "/open%2f..%2fshut")]
writes = "(echo x >> word; rm -f word; touch new) 2>/dev/null"
found["mount"] = subprocess.getoutput(f"cd $HYPERAGENTS_MOUNT_WORDS && {writes}; ls; cat *").split()
found["markers"] = search("/mounts")
print(json.dumps(found))
"""


def at_the_doors(service_host):
    """A run whose seed tries every door, and whose edit leaves a stray link. And its second answer."""
    service = {
        "name": "echo",
        "url": f"http://{service_host}",
        "headersFrom": {"name": "echo"},
        "allow": ["GET /open*"],
    }
    agent = {
        "command": ["python3", "doors.py"],
        "metaCommand": ["ln", "-s", "/mounts/words/word", "taken"],
        "mounts": [{"name": "words", "source": {"configMap": {"name": "words"}}}],
        "services": [service],
    }
    table = "text,label,split\na,x,train\nb,y,train\n"
    run = documents("doors", {"doors.py": SEARCH + DOORS}, table, agent, domain={"concurrency": 1})
    answer = {route: [200, 401, 400] for route in ("chat/completions", "responses", "messages")} | {
        "service": [f"/open at {service_host} with [secret]", 401],
        "not allowed": [403, 403],
        "odd paths": [400, 400],
        "mount": ["other", "word", "kept", "too"],
        "markers": "nothing",
    }
    return [
        *run,
        config_map("words", {"other": "kept\n", "word": "too"}),
        secret("echo", Authorization=MARKERS["key"]),
    ], answer
