"""maturin's build back end, which also builds the GPU commands where there is a CUDA toolkit.

They are a second executable, as whatever links to the driver cannot start without one.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

EXECUTABLE = Path("lanecast/lanecast-cuda")


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    try:
        if has_toolkit():
            shutil.copy(
                build_executable(maturin.get_maturin_pep517_args(config_settings)), EXECUTABLE
            )
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
    finally:
        EXECUTABLE.unlink(missing_ok=True)


def has_toolkit() -> bool:
    """Whether cust will find one. A toolkit that was named and is not there fails the build."""
    usual = [*Path("/usr/local").glob("cuda*/lib64"), *Path("/opt").glob("cuda/lib64")]
    return sys.platform == "linux" and bool(os.environ.get("CUDA_LIBRARY_PATH") or usual)


def build_executable(maturin_arguments: list[str]) -> str:
    profile = [word for word in maturin_arguments if word.startswith("--profile=")] or ["--release"]
    cargo = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics", *profile]
    # With the whole workspace's features, it shares its dependencies with the extension.
    target = ["--workspace", "--bin=lanecast", "--features=lanecast/cuda"]
    built = subprocess.run([*cargo, *target], check=True, stdout=subprocess.PIPE)
    messages = map(json.loads, built.stdout.splitlines())
    return str(next(message["executable"] for message in messages if message.get("executable")))
