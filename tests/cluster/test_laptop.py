"""From a laptop to the cluster, as a user who has only the chart's roles."""

import pytest
import yaml

from support.command import git, until
from support.kube import call
from support.manifests import ASK_THE_MODEL, OFFLINE, TABLE, agent_files, documents, run_document, skilled

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def laptop(workplace, cluster, system):
    def user_with(*roles):
        name = f"{roles[0]}er"
        if cluster.kubectl("create", "serviceaccount", name, check=False).returncode == 0:
            for role in roles:
                where, subject = (
                    system if role == "store-access" else cluster,
                    f"--serviceaccount={cluster.name}:{name}",
                )
                where.kubectl("create", "rolebinding", f"{name}-{role}", f"--role=hyperagents-{role}", subject)
        config = yaml.safe_load(call("kubectl", "config", "view", "--minify", "--flatten").stdout)
        config["users"][0]["user"] = {"token": cluster.kubectl("create", "token", name).stdout.strip()}
        config["contexts"][0]["context"]["namespace"] = cluster.name
        (path := workplace.folder / f"{name}.kubeconfig").write_text(yaml.safe_dump(config))
        workplace.environment["KUBECONFIG"] = str(path)
        return workplace

    return user_with


def test_submit_uploads_paths_and_a_viewer_can_only_look(cluster, laptop):
    user = laptop("edit", "store-access")
    (project := user.folder / "project").mkdir()
    for name, text in (skilled(1, 4) | {"table.csv": TABLE, ".env": "KEY=mine"}).items():
        (project / name).write_text(text)
    run = run_document(
        "sent", generations=0, agent={"source": {"path": "project"}}, domain={"data": {"path": "project/table.csv"}}
    )
    user.write([run])
    assert "sent created" in user.command("submit", "run.yaml")
    assert cluster.wait("sent", "Succeeded")["best"]["score"] == 0.25
    run["spec"]["generations"] = 1
    user.write([run])
    user.command("submit", "run.yaml")
    assert (
        cluster.wait("sent", lambda status: status["finished"] and status["phase"] == "Succeeded")["best"]["score"] == 1
    )
    user.command("export", "sent", "--git", "agents")
    assert git(user.folder / "agents", "ls-tree", "--name-only", "gen-0").split() == [
        "meta_agent.py",
        "skill",
        "task_agent.py",
    ]
    assert "ok    Trial run: it succeeded" in user.command("doctor")

    viewer = laptop("view")
    assert "Improved" in viewer.command("get", "sent")
    assert "hyperagents-edit" in viewer.command("logs", "sent", 1, code=2)
    assert "FAULT Store" in viewer.command("doctor", code=1)


@pytest.mark.usefixtures("sandboxed")
def test_an_embedded_run_is_restored_into_the_cluster_and_then_from_its_bucket(cluster, workplace):
    # The offline model answers wherever it runs, and its tokens count.
    run = documents(
        "moved", agent=agent_files(ASK_THE_MODEL + 'return "odd", []'), models={"meta": OFFLINE, "task": OFFLINE}
    )
    before = workplace.run(run)
    workplace.command("restore", "out", "-n", cluster.name)
    status = cluster.wait(
        "moved", lambda status: status["phase"] == "Succeeded" and len(cluster.names("gen", "moved")) == 2
    )
    assert (status["spend"], status["verdict"]) == (before.status["spend"], before.status["verdict"])
    assert cluster.objects("moved").evaluations.keys() == before.evaluations.keys()
    assert "is taken" in workplace.command("restore", "out", "-n", cluster.name, code=2)

    cluster.kubectl("delete", "evolutionrun", "moved")
    until(lambda: not cluster.names("generations,evaluations,statefulsets", "moved"), "the run's objects to go")
    cluster.apply(documents("moved", generations=0))
    stranger = cluster.wait("moved", "Succeeded")
    assert (stranger["archive"] != status["archive"], stranger["children"]) == (True, 0)
    workplace.command("restore", status["archive"], "--name", "again", "-n", cluster.name)
    cluster.patch("again", generations=2)
    raised = cluster.wait("again", lambda status: status["phase"] == "Succeeded" and status["finished"] == 2)
    child = cluster.objects("again").generations[2]["status"]["spend"]["tokens"]
    assert raised["spend"]["tokens"] == status["spend"]["tokens"] + child > status["spend"]["tokens"] > 0
    assert "3 agents" in workplace.command("verify", "again", "-n", cluster.name)
