"""Fails if source files import each other in a circle.

A name that is imported counts towards the file that defines it, however it was re-exported.
"""

import functools
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
Names = tuple[str, ...]


@functools.cache
def code_of(file: Path) -> str:
    return re.sub(r"//.*|pub\(in [\w:]+\)", "", file.read_text(encoding="utf-8"))


def expanded(tree: str) -> Iterator[Names]:
    """The paths of `a::{b, c::d}`."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = (group[1] + each.strip() for each in group[2].split(",") if each.strip())
        tree = tree.replace(group[0], ",".join(members))
    for path in tree.split(","):
        yield tuple(path.split(" as ")[0].strip().removesuffix("::self").split("::"))


@functools.cache
def uses(file: Path) -> list[Names]:
    trees = re.findall(r"\buse ([\w:{][^;]*);", code_of(file))
    return [path for tree in trees for path in expanded(tree)]


def child(file: Path, name: str) -> Path:
    return (file.parent if file.name == "lib.rs" else file.with_suffix("")) / f"{name}.rs"


def definer(file: Path, path: Names) -> Path | None:
    """The file of this crate that defines what `path` means in `file`."""
    if not path:
        return file
    first, rest = path[0], path[1:]
    root = next(folder for folder in file.parents if folder.name == "src") / "lib.rs"
    parent = root if file.parent == root.parent else file.parent.with_suffix(".rs")
    if step := {"crate": root, "super": parent, "self": file}.get(first):
        return definer(step, rest)
    if rest and child(file, first).exists():
        return definer(child(file, first), rest)
    for used in uses(file):
        if used[-1] == first and used[0] != first:
            return definer(file, used + rest)
        if used[-1] == first == used[0] and child(file, first).exists():
            return definer(child(file, first), used[1:])
    return child(file, first) if child(file, first).exists() else file


def rust_imports(file: Path) -> set[Path | None]:
    code = re.sub(r"(?s)#\[cfg\(test\)\]\nmod \w+ \{.*", "", code_of(file))
    body = re.sub(r"\buse [\w:{][^;]*;", "", code)
    imported = [path for path in uses(file) if re.search(rf"\b{re.escape(path[-1])}\b", body)]
    written = [tuple(path.split("::")) for path in re.findall(r"(?<![\w:])\w+(?:::\w+)+", body)]
    return {definer(file, path) for path in imported + written}


def python_imports(file: Path) -> set[Path | None]:
    found: set[Path | None] = set()
    text = file.read_text(encoding="utf-8")
    for module, names in re.findall(r"from (lanecast\S*) import (\([^)]*\)|.*)", text):
        place = ROOT / "python" / module.replace(".", "/")
        found |= {place / f"{name}.py" for name in re.findall(r"\w+", names)}
        found.add(place.with_suffix(".py"))
    return found


def main() -> None:
    graph = {file: rust_imports(file) - {file} for file in ROOT.glob("*/src/**/*.rs")}
    graph |= {file: python_imports(file) for file in ROOT.glob("python/lanecast/**/*.py")}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as circle:
        files = (str(file.relative_to(ROOT)) for file in reversed(circle.args[1]))
        sys.exit("These files import each other in a circle: " + " -> ".join(files))


if __name__ == "__main__":
    main()
