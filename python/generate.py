"""Writes the package's types from the schemas of the library's requests and results.

Run `python -I python/generate.py` with the package installed, after either has changed.
"""

import copy
import json
from pathlib import Path
from typing import Any

from lanecast import _native

Schema = dict[str, Any]
Fields = dict[str, str]

NOTICE = "# python/generate.py writes this file from the library's types.\n"
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}

OPTIONS = '''"""Each command takes these keywords, and `lanecast COMMAND --help` describes them."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, TypedDict

from lanecast._values import Assignments, Document, File, Size, Time, TimeRange

'''
# These are read from more than one form, which their schemas do not show.
VALUES = {
    "Input": "Document",
    "Destination": "File",
    "Bytes": "Size",
    "Time": "Time",
    "TimeRange": "TimeRange",
    "Percent": "float",
    "Resident": "str | Sequence[int]",
    "Order": "Order",
    "Buffering": "Buffering",
} | dict.fromkeys(["Assignment", "Axis", "Price", "Sample"], "Assignments")
# What each function takes as parameters of its own.
PARAMETERS = {
    "Simulate": ["schedule"],
    "Explain": ["schedule"],
    "Tune": [],
    "Offload": ["layers"],
    "Compare": ["before", "after"],
    "Whatif": ["schedule"],
    "Import": ["trace", "output"],
    "Measure": ["schedules", "output"],
    "Calibrate": ["output"],
    "Validate": ["schedules"],
}

RESULTS = '''"""The commands return these. Times are in microseconds, and sizes in bytes.

They are the fields of `--json`. Make none of these yourself.
"""

from typing import Any

from lanecast._record import Record, Result, Section, Table
'''
# These have the fields of a file's format.
DOCUMENTS = {"Schedule": "dict[str, Any]", "Device": "Section"}
# What an answer adds to its result.
GROUNDS = {"Validation": ["profile"]} | {
    name: ["profile", "replay"]
    for name in ("Simulation", "Tuning", "Offloading", "Explanation", "Study")
}
# A class that has all the fields of one of these extends it.
BASES = ["Finding", "Variant", "Timed", "Interval", "Plan", "Memory", "Errors", "Grounded", "Basis"]


class Module:
    """Classes, each after those that it names."""

    def __init__(self, parts: Schema, names: dict[str, str]) -> None:
        self.parts, self.names = parts, names
        self.classes: dict[str, str] = {}

    def annotation(self, schema: Schema) -> str:
        """Without the None that it may also be."""
        if "$ref" in schema:
            return self.named(referred(schema))
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return self.annotation(choices[0])
        kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
        if kind == "array":
            return self.listed(self.annotation(schema["items"]))
        if kind == "object":
            return f"dict[str, {self.annotation(schema['additionalProperties'])}]"
        return SCALARS[kind]

    def named(self, name: str) -> str:
        return self.names.get(name) or self.annotation(self.parts[name])

    def listed(self, item: str) -> str:
        return item if item == "Assignments" else f"{item} | Sequence[{item}]"

    def fields(self, schema: Schema) -> Fields:
        def field(name: str, part: Schema) -> str:
            is_optional = name not in schema.get("required", []) or '"null"' in json.dumps(
                [part.get("type"), part.get("anyOf")]
            )
            return self.annotation(part) + " | None" * is_optional

        return {name: field(name, part) for name, part in schema["properties"].items()}

    def add(self, name: str, fields: Fields, shared: dict[str, Fields], last: list[str]) -> None:
        """Its bases are those of `shared` whose fields it has, and then `last`."""
        bases = []
        for base, common in shared.items():
            if common.items() <= fields.items():
                bases.append(base)
                fields = {key: kind for key, kind in fields.items() if key not in common}
        head = ", ".join(bases + last[bool(bases) and last[0] in ("Record", "TypedDict") :])
        body = [f"{'from_' if key == 'from' else key}: {kind}" for key, kind in fields.items()]
        self.classes[name] = "\n    ".join([f"class {name}({head}):", *(body or ["pass"])])

    def text(self, opening: str) -> str:
        return NOTICE + "\n\n".join([opening, *(f"{each}\n" for each in self.classes.values())])


class Results(Module):
    def listed(self, item: str) -> str:
        return f"list[{item}]"

    def named(self, name: str) -> str:
        if name in self.names or "properties" not in self.parts[name]:
            return super().named(name)
        if name not in self.classes:
            self.define(name, self.parts[name], "Record")
        return name

    def define(self, name: str, schema: Schema, *bases: str) -> None:
        fields = self.fields(schema)
        fields.pop("warnings", None)
        shared = {
            self.named(base): self.fields(self.parts[base])
            for base in BASES
            if base != name and self.parts[base]["properties"].keys() <= fields.keys()
        }
        self.add(name, fields, shared, list(bases))


def referred(schema: Schema) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def either(*schemas: Schema) -> Schema:
    """One object with the fields of all. Those that some lack may be None."""
    return {
        "properties": {key: part for each in schemas for key, part in each["properties"].items()},
        "required": set.intersection(*(set(each["required"]) for each in schemas)),
    }


def options(schemas: Schema) -> str:
    parts = schemas["requests"]["$defs"]
    module = Module(parts, VALUES)
    keywords = {
        name: ", ".join(json.dumps(choice["const"]) for choice in parts[name]["oneOf"])
        for name in ("Order", "Buffering")
    }
    groups = {name: module.fields(schema) for name, schema in schemas["groups"].items()}
    requests = {
        name: {key: kind for key, kind in module.fields(parts[name]).items() if key not in own}
        for name, own in PARAMETERS.items()
    }
    # `lanecast.torch.explain` records the trace itself.
    requests["Advice"] = {
        key: kind for key, kind in requests["Explain"].items() if key not in groups["Tracing"]
    }
    for name, fields in (groups | requests).items():
        module.add(name, fields, {} if name in groups else groups, ["TypedDict", "total=False"])
    aliases = (f"{name}: TypeAlias = Literal[{words}]\n" for name, words in keywords.items())
    return module.text(OPTIONS + "".join(aliases))


def results(schemas: Schema) -> str:
    parts = schemas["parts"]
    parts["Point"] = either(parts["Upgrade"], parts["Point"])
    parts["Timed"] = copy.deepcopy(parts["Variant"])
    del parts["Timed"]["properties"]["values"]
    parts["Grounded"] = copy.deepcopy(parts["ComparedVersion"])
    del parts["Grounded"]["properties"]["steps"]
    module = Results(parts, DOCUMENTS | {"Profile": "Profile"})
    module.define("Profile", parts["ProfileSummary"], "Section")
    grounds = parts["Grounded"]["properties"]
    for name, schema in schemas["results"].items():
        if name == "Import":
            schema["properties"]["replay"] = {"$ref": "Replay"}
            schema["required"].append("replay")
        forms = schema.get("anyOf", [schema])
        schema = either(*(parts.get(referred(form), form) for form in forms))
        schema["properties"] |= {key: grounds[key] for key in GROUNDS.get(name, [])}
        schema["required"].add("profile")
        module.define(name, schema, "Table" if name == "Study" else "Result")
    return module.text(RESULTS)


def files() -> dict[str, str]:
    schemas = json.loads(_native.schemas())
    return {"_options.py": options(schemas), "results.py": results(schemas)}


if __name__ == "__main__":
    for file, text in files().items():
        Path(__file__).with_name("lanecast").joinpath(file).write_text(text, encoding="utf-8")
