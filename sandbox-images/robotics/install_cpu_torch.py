"""Installs Python and a CPU-only torch from conda-forge into the given folder. PyPI has only the CUDA build."""

import asyncio
import sys

import rattler  # type: ignore[import-not-found, unused-ignore]


async def install(prefix: str, torch_version: str) -> None:
    records = await rattler.solve(
        sources=["conda-forge"],
        specs=["python 3.13.*", f"pytorch =={torch_version} cpu_mkl*"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
