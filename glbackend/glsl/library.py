"""Reads the files under `shaders/`, and splits them into their top-level definitions."""

import operator
import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

from glbackend.core.shader_files import paths, read

Constants: TypeAlias = Mapping[str, int | str]

_WORD = re.compile(r"\b[A-Za-z_]\w*")
_COMMENT = re.compile(r"[ \t]*//.*")
_NAME_END = re.compile(r"[({\[=;]")
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}


class Definition(NamedTuple):
    """A function, variable, struct or macro. Overloads are separate definitions of one name."""

    name: str
    text: str
    words: frozenset[str]  # all that it mentions

    @staticmethod
    def of(name: str, text: str) -> "Definition":
        return Definition(name, text, frozenset(_WORD.findall(_COMMENT.sub("", text))))


class File(NamedTuple):
    includes: tuple[str, ...]
    definitions: tuple[Definition, ...]


def load(path: str, constants: Constants) -> File:
    """A file without its comments, and with its `#if` lines decided by `constants`."""
    text = read(path)
    return _parse("\n".join(_chosen_lines(text, constants)) if "#if" in text else text)


@cache
def names() -> frozenset[str]:
    """Every name that `shaders/lib/` and `shaders/ops/` define."""
    files = [_parse(read(path)) for path in (*paths("lib"), *paths("ops"))]
    return frozenset(item.name for file in files for item in file.definitions)


def _chosen_lines(text: str, constants: Constants) -> Iterator[str]:
    """Decided here and not by the driver, so that what only a dead branch uses is left out."""
    branches: list[list[bool]] = []  # for each open #if, whether each branch so far was chosen
    for line in _COMMENT.sub("", text).split("\n"):
        directive, _, condition = line.partition(" ")
        if directive == "#if":
            branches.append([])
        if directive in ("#if", "#elif", "#else"):
            is_open = all(outer[-1] for outer in branches[:-1]) and not any(branches[-1])
            branches[-1].append(is_open and (not condition or _holds(condition, constants)))
        elif directive == "#endif":
            branches.pop()
        elif all(branch[-1] for branch in branches):
            yield line


def _holds(condition: str, constants: Constants) -> bool:
    """The value of `NAME`, `!NAME`, or `NAME` compared with an integer."""
    name, *comparison = condition.split()
    if name.lstrip("!") not in constants:
        raise KeyError(f"`#if {condition}` tests a constant that the shader does not declare")
    value = int(constants[name.lstrip("!")])
    if comparison:
        return bool(_COMPARISONS[comparison[0]](value, int(comparison[1])))
    return bool(value) != name.startswith("!")


@lru_cache(maxsize=512)
def _parse(text: str) -> File:
    includes, definitions = [], []
    for item in _top_level_items(_COMMENT.sub("", text)):
        if item.startswith("#include"):
            includes.append(item.split('"')[1])
        elif item.startswith("#define"):
            definitions.append(Definition.of(_WORD.findall(item)[1], item))
        elif not item.startswith("#"):
            declared = _WORD.findall(_NAME_END.split(item, maxsplit=1)[0])[-1]
            definitions.append(Definition.of(declared, item))
    return File(tuple(includes), tuple(definitions))


def _top_level_items(text: str) -> Iterator[str]:
    """A directive ends with its line, and anything else at a `;` or `}` outside all braces."""
    lines: list[str] = []
    depth = 0
    for line in filter(str.strip, text.split("\n")):
        lines.append(line)
        depth += line.count("{") - line.count("}")
        is_directive = lines[0].startswith("#")
        if not line.endswith("\\") if is_directive else depth == 0 and line.endswith((";", "}")):
            yield "\n".join(lines)
            lines, depth = [], 0
