"""Times the command on large programs of awkward shapes, each at two sizes ten times apart.

Usage: cost.py LANECAST [CASE...]. Every run is held to 2 GiB of address space.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Table = dict[str, object]
MIB = 1 << 20
MEMORY_CAP = 2 << 30
# No fix is priced for a program that does not fit.
MACHINE = ["--profile", "h100", "--set", "gpu.memory=2TB"]


def launch(stream: int, **fields: object) -> Table:
    return {"op": "kernel", "stream": stream, "time": "20 us"} | fields


def transfer(stream: int, direction: str, **fields: object) -> Table:
    return {"op": "copy", "stream": stream, "direction": direction, "bytes": MIB} | fields


def round_trip(stream: int) -> list[Table]:
    return [transfer(stream, "h2d"), launch(stream), transfer(stream, "d2h")]


def streams(count: int) -> Table:
    return {"ops": [op for stream in range(1, count + 1) for op in round_trip(stream)]}


def threads(count: int) -> Table:
    others = [{"ops": round_trip(stream) * 33} for stream in range(2, count + 2)]
    return {"ops": [launch(1)], "threads": others}


def events(count: int) -> Table:
    ops = []
    for event in (f"e{index}" for index in range(count)):
        ops += [transfer(1, "h2d"), {"op": "record", "stream": 1, "event": event}]
        ops += [{"op": "wait", "stream": 2, "event": event}, launch(2)]
    return {"ops": ops}


def readers(count: int) -> Table:
    ops = []
    for stream in range(1, count + 1):
        ops += [launch(stream, reads=["weights"]), {"op": "sync", "stream": stream}]
    return {"ops": ops, "buffers": [{"name": "weights", "bytes": MIB}]}


def filled_and_read(places: list[str]) -> list[Table]:
    ops = []
    for index, place in enumerate(places):
        stream = 1 + index % 4
        ops += [transfer(stream, "h2d", writes=[place]), launch(stream, reads=[place])]
    return ops


def buffers(count: int) -> Table:
    names = [f"b{index}" for index in range(count)]
    declared = [{"name": name, "bytes": MIB} for name in names]
    return {"ops": filled_and_read(names), "buffers": declared}


def ranges(count: int) -> Table:
    parts = [f"b[{index * MIB}..{(index + 1) * MIB}]" for index in range(count)]
    return {"ops": filled_and_read(parts), "buffers": [{"name": "b", "bytes": count * MIB}]}


def cache(count: int) -> Table:
    """Each step adds a part to a buffer and reads all of it so far, as a decoder does."""
    ops = []
    for step in range(count):
        start, end = step * 1024, (step + 1) * 1024
        ops += [launch(1, writes=[f"b[{start}..{end}]"]), launch(1, reads=[f"b[0..{end}]"])]
    return {"ops": ops, "buffers": [{"name": "b", "bytes": count * 1024}]}


def grids(count: int) -> Table:
    draw = random.Random(1).randint
    varied = [
        launch(1 + index % 2, blocks=draw(5000, 20_000), threads=128, time=f"{draw(20, 400)} us")
        for index in range(count)
    ]
    return {"ops": varied}


# By name: the shape, its smaller size, and the command.
CASES: dict[str, tuple[Callable[[int], Table], int, list[str]]] = {
    "grids": (grids, 3000, ["simulate"]),
    "streams": (streams, 6500, ["explain"]),
    "graph": (streams, 3000, ["simulate", "--rewrite", "graph"]),
    "ranges": (ranges, 50_000, ["explain"]),
    "cache": (cache, 10_000, ["explain"]),
    "readers": (readers, 5000, ["explain"]),
    "buffers": (buffers, 20_000, ["explain"]),
    "events": (events, 50_000, ["simulate", "--rewrite", "prefetch"]),
    "threads": (threads, 100, ["simulate", "--perfetto", os.devnull]),
}


def measure(command: list[str]) -> str:
    start = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return f"{time.monotonic() - start:7.2f} s {used.ru_maxrss / 1024:6.0f} MiB"


def write(shape: Callable[[int], Table], size: int, path: Path) -> None:
    """In a process of its own, or this one's memory would count as the command's."""
    if (child := os.fork()) == 0:
        path.write_text(json.dumps({"version": 1} | shape(size)))
        os._exit(0)
    os.waitpid(child, 0)


def main(lanecast: str, *wanted: str) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "schedule.json")
        for name in wanted or CASES:
            shape, smaller, words = CASES[name]
            for size in (smaller, 10 * smaller):
                write(shape, size, path)
                figures = measure([lanecast, *words, str(path), *MACHINE, "--json"])
                print(f"{name:8} {size:7} {figures}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
