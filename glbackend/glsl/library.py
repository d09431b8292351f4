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
_COUNTED_LOOP = re.compile(
    r"^( +)for \(int (\w+) = ([\w +]+); \2 < (\w+); \2\+\+\) (\{\n(?:.*\n)*?\1\}|[^{\n]*;)$",
    re.MULTILINE,
)
_MAX_UNROLLED = 8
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


def load(path: str, constants: Constants, unrolled: bool = False) -> File:
    """Load a file, drop its comments, and decide its `#if` lines by `constants`."""
    text, unrolled = read(path), unrolled or "UNROLLED" in constants
    if "#if" in text or unrolled:
        text = "\n".join(_chosen_lines(text, constants))
    return _parse(_unrolled(text, constants) if unrolled else text)


@cache
def names() -> frozenset[str]:
    """Collect every name that `shaders/lib/` and `shaders/ops/` define."""
    files = [_parse(read(path)) for path in (*paths("lib"), *paths("ops"))]
    return frozenset(item.name for file in files for item in file.definitions)


def _chosen_lines(text: str, constants: Constants) -> Iterator[str]:
    """Yield the lines of the `#if` branches that hold.

    This is not left to the driver, so that what only a dead branch uses can be left out.
    """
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


def _unrolled(text: str, constants: Constants) -> str:
    """Unroll each short loop whose counter indexes an array.

    A constant UNROLLED lists the loops to write out instead, by the names of their ends. All
    others then stay loops.
    """

    def turns(loop: re.Match[str]) -> str:
        indent, counter, start, end, body = loop.groups()
        count, body = constants.get(end), _unrolled(body, constants)
        is_short = isinstance(count, int) and 0 < count <= _MAX_UNROLLED
        is_chosen = is_short and start == "0" and f"[{counter}]" in body
        if "UNROLLED" in constants:
            is_chosen = end in str(constants["UNROLLED"]).split()
        if not is_chosen or re.search(r"\b(break|continue)\b", body):
            kept = loop[0].replace(loop[5], body)
            is_hidden = "UNROLLED" in constants  # or the driver could take minutes to unroll it
            return kept.replace(f"< {end};", f"< {end} + u_zero;", is_hidden)
        body = body if start == "0" else f"if ({counter} >= {start}) {{ {body} }}"
        blocks = [f"{{ const int {counter} = {at}; {body} }}" for at in range(int(count or 0))]
        return f"{indent}{{ {' '.join(blocks)} }}"

    return _COUNTED_LOOP.sub(turns, text)


def _holds(condition: str, constants: Constants) -> bool:
    """Evaluate a condition: `NAME`, `!NAME`, or `NAME` compared with an integer."""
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
    """Split `text` into directives, and items that end at a `;` or `}` outside all braces."""
    lines: list[str] = []
    depth = 0
    for line in filter(str.strip, text.split("\n")):
        lines.append(line)
        depth += line.count("{") - line.count("}")
        is_directive = lines[0].startswith("#")
        if not line.endswith("\\") if is_directive else depth == 0 and line.endswith((";", "}")):
            yield "\n".join(lines)
            lines, depth = [], 0
