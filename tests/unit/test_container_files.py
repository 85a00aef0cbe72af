"""The files that containers are made from or hand on: cached images, and packed artifacts."""

import io
import os
import tarfile

import pytest

from hyperagents.sandbox.guest import tar_files
from hyperagents.sandbox.images import cache, lookup


def test_packed_files_have_no_link_that_leads_out_of_them(tmp_path):
    (app := tmp_path / "app").mkdir()
    for name in ("file", "left.log"):
        (app / name).write_text(name)
    for name, target in {"near": "file", "far": "/tests/expected", "around": "../app/far"}.items():
        (app / name).symlink_to(target)
    packed = tar_files.pack([str(app), str(tmp_path / "absent")], ["*.log"], 2**20)
    tar_files.unpack(packed, str(tmp_path / "copy"))
    assert sorted(os.listdir(tmp_path / "copy" / app.relative_to("/"))) == ["file", "near"]
    (app / "file").write_bytes(bytes(2**22))
    with pytest.raises(ValueError, match="over the limit"):
        tar_files.pack([str(app)], [], 2**16)


def test_nothing_is_unpacked_out_of_its_folder(tmp_path):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("../outside"))
    with pytest.raises(ValueError, match="leads out"):
        tar_files.unpack(packed.getvalue(), str(tmp_path / "inside"))


async def test_the_cache_drops_an_image_past_its_limit_unless_it_is_in_use(
    containers, plain_image, repository_image, monkeypatch
):
    monkeypatch.setenv("HYPERAGENTS_CACHE", str(containers.folder))
    monkeypatch.setenv("HYPERAGENTS_CACHE_GIB", "0")
    first, second = [await lookup.pinned(image.name) for image in (plain_image, repository_image)]
    async with cache.unpacked(first) as old, cache.unpacked(second) as new:
        assert (old.rootfs / "bin/busybox").exists()
    async with cache.unpacked(second):
        assert (old.rootfs.exists(), new.rootfs.exists()) == (False, True)
    with pytest.raises(lookup.ImageError, match="it has changed since the run began"):
        async with cache.unpacked(first.replace(plain_image.digest, "sha256:" + "0" * 64)):
            pass
