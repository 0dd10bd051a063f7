"""Starts the second executable, which links to the driver and runs what needs a GPU.

In a process of its own, it measures calls that the caller's streams and profilers have not slowed.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

from lanecast._errors import GpuError

EXECUTABLE = Path(__file__).with_name("lanecast-cuda")
DRIVER = "libcuda.so.1"


def obstacle() -> str | None:
    """Why it cannot run here, and what to do about that."""
    if not EXECUTABLE.exists():
        return (
            "this package was built without a CUDA toolkit, so it cannot use a GPU; on Linux, set "
            "CUDA_LIBRARY_PATH to a toolkit's folder, and install it from the source again with "
            "`pip install --force-reinstall --no-cache-dir`"
        )
    try:
        ctypes.CDLL(DRIVER)
    except OSError as cause:
        return f"no GPU is usable: NVIDIA's driver is not found ({cause}); check `nvidia-smi`"
    return None


def environment() -> dict[str, str]:
    """The cuBLAS that pip installs with PyTorch serves where the system has none."""
    found = (file for root in sys.path for file in Path(root).glob("nvidia/*/lib/libcublas.so.*"))
    folders = [os.environ.get("LD_LIBRARY_PATH"), *(str(file.parent) for file in found)]
    return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}


def reply(request: str) -> str:
    """The views of a command's result, as JSON."""
    if cause := obstacle():
        raise GpuError(cause)
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [EXECUTABLE, "--reply"],
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        encoding="utf-8",
        env=environment(),
    ) as process:
        try:
            views, complaint = process.communicate(request)
        except BaseException:
            # Unlike `kill`, this lets it remove its unfinished files.
            process.terminate()
            raise
    if process.returncode != 0:
        raise GpuError(f"{EXECUTABLE} ended with status {process.returncode}: {complaint.strip()}")
    return views
