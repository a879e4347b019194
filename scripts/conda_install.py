"""Installs conda-forge packages with py-rattler: conda_install.py PREFIX SPEC..."""

import asyncio
import os
import sys

import rattler  # type: ignore[import]


async def install(prefix: str, *specs: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install(*sys.argv[1:]))
# The library's threads can crash while the interpreter shuts down.
os._exit(0)
