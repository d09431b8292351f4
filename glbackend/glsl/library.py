"""Reads `shaders/`, and links into a shader only the definitions that it uses."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# Installed, the shaders are inside the package; in a checkout they are beside it.
_ROOT = _PACKAGE / "shaders" if (_PACKAGE / "shaders").is_dir() else _PACKAGE.parent / "shaders"

LANE_TYPES = {
    1: {"T": "float", "I": "int", "U": "uint", "B": "bool", "LANES": "1"},
    4: {"T": "vec4", "I": "ivec4", "U": "uvec4", "B": "bvec4", "LANES": "4"},
}

_TEXTURE_KINDS = {
    "float": {"V": "T", "SAMPLER": "sampler2D"},
    "int": {"V": "I", "SAMPLER": "isampler2D"},
    "uint": {"V": "U", "SAMPLER": "usampler2D"},
}

_WORD = re.compile(r"\b[A-Za-z_]\w*")
_COMMENT = re.compile(r"[ \t]*//.*")
# A definition starts in column 0. One that spans lines ends at a "}" or ");" in column 0.
_DEFINITION = re.compile(
    r"^\#define[ ](?P<macro>\w+).*"
    r"|^(?:const|uniform)[ ]\w+[ ](?P<value>\w+)[^;]*;"
    r"|^struct[ ](?P<struct>\w+)[^}]*\};"
    r"|^\w+[ ](?P<function>\w+)\((?:.*\}$|(?s:.*?)^\})",
    re.MULTILINE | re.VERBOSE,
)


@cache
def read(path: str) -> str:
    """The text of a file under `shaders/`."""
    return (_ROOT / path).read_text(encoding="utf-8")


def substitute(text: str, words: Mapping[str, str]) -> str:
    """`text` with each whole word that is a key of `words` replaced."""
    return _WORD.sub(lambda match: words.get(match[0], match[0]), text)


@cache
def definitions(lanes: int) -> dict[str, str]:
    """Each name defined in `lib/` and `ops/`, with its text, overloads together."""
    other_width = "scalar.glsl" if lanes == 4 else "packed.glsl"
    found: dict[str, str] = {}
    for path in sorted([*_ROOT.glob("lib/*.glsl"), *_ROOT.glob("ops/*.glsl")]):
        if path.name != other_width:
            for match in _DEFINITION.finditer(_COMMENT.sub("", path.read_text(encoding="utf-8"))):
                name = match[match.lastgroup or 0]
                found[name] = f"{found[name]}\n{match[0]}" if name in found else match[0]
    for name in [name for name in found if name.endswith("_KIND")]:
        generic = found.pop(name)
        for kind, words in _TEXTURE_KINDS.items():
            found[name.replace("KIND", kind)] = substitute(generic.replace("KIND", kind), words)
    return found


def link(text: str, lanes: int) -> str:
    """The definitions that `text` needs, each after those that it needs itself."""
    available = definitions(lanes)
    seen: set[str] = set()

    def needed_by(user: str) -> Iterator[str]:
        for name in _WORD.findall(user):
            if name in available and name not in seen:
                seen.add(name)
                yield from needed_by(available[name])
                yield available[name]

    return substitute("\n".join(needed_by(_COMMENT.sub("", text))), LANE_TYPES[lanes])
