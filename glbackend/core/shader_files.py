"""Finds and reads the GLSL files."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# Installed, the shaders are inside the package; in a checkout they are beside it.
_ROOT = _PACKAGE / "shaders" if (_PACKAGE / "shaders").is_dir() else _PACKAGE.parent / "shaders"


@cache
def read(path: str) -> str:
    """Read a file under `shaders/`."""
    return (_ROOT / path).read_text(encoding="utf-8")


def paths(folder: str) -> list[str]:
    """List the GLSL files in a folder of `shaders/`."""
    return sorted(f"{folder}/{path.name}" for path in (_ROOT / folder).glob("*.glsl"))
