"""What one namespace may and may not do. tests/shared_cluster has the slow part."""

import asyncio
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.exceptions import ClientError

from hyperagents.api.progress import Blocked
from hyperagents.archive.store import Bucket
from hyperagents.client.cluster.kubectl import Kubectl
from support.command import until
from support.kube import call
from support.manifests import run_document


def check_key(variables, own, other):
    """`own` is the key's folder and `other` is another's, which holds `labels`."""
    bucket, large = Bucket(f"{own}/mine", variables), bytes(range(256)) * 50_000  # large enough to go in parts
    asyncio.run(bucket.put("a b/ü+", large))
    assert (asyncio.run(bucket.get("a b/ü+")), asyncio.run(bucket.get("a b/ü+", 3))) == (large, large[:3])
    assert "mine" in asyncio.run(Bucket(own, variables).folders())
    asyncio.run(bucket.delete(asyncio.run(bucket.keys(""))))
    assert asyncio.run(bucket.keys("")) == []
    for attempt in (
        lambda b: b.get("labels"),
        lambda b: b.put("x", b""),
        lambda b: b.keys(""),
        lambda b: b.delete(["labels"]),
    ):
        with pytest.raises(Blocked, match="this key may only"):
            asyncio.run(attempt(Bucket(other, variables)))

    def client(**changed):
        names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        endpoint, key, secret = ((variables | changed)[name] for name in names)
        return boto3.client(
            "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id=key, aws_secret_access_key=secret
        )

    s3, at, (ours, theirs) = client(), {"Bucket": "archive"}, (urlsplit(each).path[1:] for each in (own, other))
    for name in "xy":
        s3.put_object(Key=f"{ours}/paged/{name}", Body=b"", **at)
    pages = s3.get_paginator("list_objects_v2").paginate(Prefix=f"{ours}/paged/", MaxKeys=1, **at)
    assert [each["Key"][-1] for page in pages for each in page.get("Contents", [])] == ["x", "y"]
    for attempt in (
        lambda: s3.get_object(Key=f"{ours}/../{theirs}/labels", **at),
        lambda: s3.copy_object(Key=f"{ours}/copy", CopySource=f"archive/{theirs}/labels", **at),
        lambda: s3.put_object(Key=f"{ours}-longer/x", Body=b"", **at),
        lambda: s3.list_objects_v2(Prefix=ours, **at),
        lambda: s3.put_bucket_policy(Policy="{}", **at),
        lambda: client(AWS_ACCESS_KEY_ID=f"namespace.{theirs}").get_object(Key=f"{theirs}/labels", **at),
    ):
        with pytest.raises(ClientError, match="AccessDenied"):
            attempt()


def test_a_namespaces_key_to_the_bundled_store_reaches_only_its_own_archives(installed, system):
    team, neighbour = Kubectl(installed.name), Kubectl(system.name)
    with team.store_variables() as variables, neighbour.store() as open_bucket:
        asyncio.run(open_bucket(neighbour.home()).put("labels", b"held out"))
        check_key(variables, team.home(), neighbour.home())
        assert asyncio.run(open_bucket(neighbour.home()).get("labels")) == b"held out"


def test_each_role_allows_what_its_users_are_told_to_do_and_no_more(installed):
    def may(user, *what):
        return installed.kubectl("auth", "can-i", *what, f"--as={user}", check=False).stdout.strip() == "yes"

    installed.kubectl("create", "rolebinding", "researcher", "--role=hyperagents-edit", "--user=researcher")
    installed.kubectl("create", "rolebinding", "owner", "--clusterrole=admin", "--user=owner")
    for what in ("update configmaps", "patch configmaps", "get jobs", "list pods", "get statefulsets"):
        assert may("researcher", *what.split()), what
    assert not may("researcher", "list", "secrets")
    assert not may("researcher", "create", "pods")
    assert (may("owner", "list", "evolutionruns"), may("owner", "create", "evolutionruns")) == (True, False)


def test_a_quantity_is_written_as_in_a_pod_and_a_gpu_is_whole(cluster):
    def with_limits(**limits):
        return [run_document("sized", sandbox={"resources": {"limits": limits}})]

    assert "should match" in cluster.apply(with_limits(memory="2 GB"), check=False).stderr
    refused = cluster.apply(with_limits(cpu=0.5, **{"nvidia.com/gpu": "500m"}), check=False)
    assert "nvidia.com/gpu comes only in whole units" in refused.stderr


def test_a_new_namespace_of_an_old_name_gets_the_old_archives_only_when_they_are_handed_over(release):
    label = f"served-by={release.system.name}"
    team, kubectl = release.team("team"), Kubectl(release.name_of("team"))
    release.install(namespaceSelector={"served-by": release.system.name})

    def join():
        call("kubectl", "label", "namespace", team.name, label)
        until(lambda: team.kubectl("get", "secret/hyperagents-store", check=False).returncode == 0, "a key", pause=1)
        return kubectl.home()

    def read(location):
        with kubectl.store() as open_bucket:
            return asyncio.run(open_bucket(location).get("labels"))

    old_home = join()
    assert old_home == f"s3://archive/{team.name}"  # as under 0.2.0, since the namespace is older than the release
    with kubectl.store() as open_bucket:
        asyncio.run(open_bucket(f"{old_home}/run").put("labels", b"held out"))
    old_key = team.get("secret/hyperagents-store")["data"]["AWS_SECRET_ACCESS_KEY"]
    team.delete()
    team.create()
    uid = team.get("namespace", team.name)["metadata"]["uid"]
    assert join() == f"{old_home}.{uid[:8]}"
    assert team.get("secret/hyperagents-store")["data"]["AWS_SECRET_ACCESS_KEY"] != old_key
    with pytest.raises(Blocked, match="this key may only"):
        read(f"{old_home}/run")
    team.apply([run_document("borrower", resumeFrom=f"{old_home}/run")])
    assert "may use only an archive in" in team.wait("borrower", "Stalled")["message"]
    team.kubectl("delete", "evolutionrun", "borrower")

    release.install(**{"storage.bundled.folders": {uid: team.name}})
    until(lambda: kubectl.home() == old_home, "the archives to be handed over", pause=1)
    assert read(f"{old_home}/run") == b"held out"
