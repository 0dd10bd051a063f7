"""Gives the fields of a JSON object as attributes, with the types that a subclass declares."""

import copy
import functools
import html
import types
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

from lanecast._native import Page

FRAME_STYLE = "width: 100%; height: 44em; border: 0; resize: vertical"


class Record:
    """A JSON object. A declared field that is left out of it is None."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        kind: type = type(self)
        declared = declared_fields(kind)
        for name in declared | fields:
            setattr(self, name, typed(fields.get(name), declared.get(name, Any)))

    def to_dict(self) -> dict[str, Any]:
        """The object, as `--json` prints it."""
        return copy.deepcopy(self._fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._fields == other._fields

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._fields)
        return f"{type(self).__name__}({fields})"


class Section(Record):
    """A part of a file, whose fields are those of the file's format."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class Result(Record):
    """A command's answer. It prints as the report, and a notebook shows its page."""

    notes: list[str]
    warnings: list[str]

    def __init__(self, views: dict[str, Any], page: Page | None) -> None:
        super().__init__(views["json"])
        self._views = views
        self._page = page

    def to_html(self) -> str:
        """The page that `html=` writes."""
        return self._page.render() if self._page else str(self._views["html"])

    def to_text(self, verbose: bool = False) -> str:
        """What the command prints. With `verbose`, that is every note and table."""
        return str(self._views["full_text" if verbose else "text"])

    def __repr__(self) -> str:
        return self.to_text().removesuffix("\n")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and the notebook's apart.
        page = html.escape(self.to_html())
        return f'<iframe sandbox="allow-scripts" style="{FRAME_STYLE}" srcdoc="{page}"></iframe>'

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._views | {"html": self.to_html()}, None)


class Table(Result):
    """An answer that is also a table."""

    def to_csv(self) -> str:
        """What `--csv` prints."""
        return str(self._views["csv"])


@functools.cache
def declared_fields(record: type) -> dict[str, Any]:
    return get_type_hints(record)


def typed(value: Any, annotation: Any) -> Any:
    if isinstance(annotation, types.UnionType):
        annotation = get_args(annotation)[0]
    if isinstance(value, list) and get_origin(annotation) is list:
        return [typed(item, get_args(annotation)[0]) for item in value]
    if isinstance(value, dict) and get_origin(annotation) is not dict:
        return (Section if annotation is Any else annotation)(value)
    return value
