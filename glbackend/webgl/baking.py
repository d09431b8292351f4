"""Gives heavy passes shaders of their own, with their sizes as constants."""

from collections import Counter
from collections.abc import Sequence

from glbackend.glsl.passes import Program
from glbackend.glsl.shells import Shell, shader
from glbackend.webgl.objects import Draw

# Constants save part of a pass's time, and one more program takes a tenth of a second to compile.
MIN_WORK = 1 << 30  # instructions in one run, of all the draws that would share the program


def baked(
    programs: Sequence[Program], runs: Sequence[Sequence[Draw]], others: Sequence[Draw]
) -> list[str]:
    """Point the heavy draws of `runs` at shaders of their own, and list all the draws' shaders."""
    heavy = set()
    for draws in runs:
        work: Counter[tuple[int, tuple[int, ...]]] = Counter()
        for draw in draws:
            work[_sizes(draw)] += draw["work"] * draw.get("band", draw["grid"][1] * draw["grid"][2])
        heavy |= {sizes for sizes, total in work.items() if total >= MIN_WORK and sizes[1]}
    texts: dict[tuple[int, tuple[int, ...]], str] = {}
    numbers: dict[str, int] = {}
    for draw in (*others, *(draw for draws in runs for draw in draws)):
        at, words = key = _sizes(draw) if _sizes(draw) in heavy else (draw["program"], ())
        if key not in texts:
            texts[key] = _text(programs[at], words)
        draw["program"] = numbers.setdefault(texts[key], len(numbers))
    return list(numbers)


def _sizes(draw: Draw) -> tuple[int, tuple[int, ...]]:
    return draw["program"], tuple(draw["uniforms"].get("u_words", ()))


def _text(program: Program, words: Sequence[int]) -> str:
    body = program.body()
    body.baked_words = words
    return shader(body, Shell.WEBGL)
