from collections.abc import Sequence
from pathlib import Path
from typing import Final, final

__all__ = [
    "VERSION",
    "Page",
    "built_in_for",
    "completions",
    "default_profile",
    "needs_gpu",
    "reply",
    "run",
    "schemas",
    "size_in_bytes",
]

VERSION: Final[str]

@final
class Page:
    def render(self) -> str: ...

def reply(request: str) -> tuple[str, Page | None]: ...
def needs_gpu(request: str) -> bool: ...
def schemas() -> str: ...
def completions(shell: str) -> str: ...
def run(arguments: Sequence[str], how_to_get_gpu: str) -> int: ...
def built_in_for(model: str) -> str | None: ...
def size_in_bytes(text: str) -> int: ...
def default_profile() -> Path | None: ...
