"""Gives heavy passes shaders of their own, with their sizes as constants."""

from collections import Counter
from collections.abc import Sequence

from glbackend.webgl.objects import Draw

# Constants save part of a pass's time, and one more program takes a tenth of a second to compile.
MIN_WORK = 1 << 30  # instructions in one run, of all the draws that would share the program


def baked(shaders: list[str], runs: Sequence[Sequence[Draw]], others: Sequence[Draw]) -> list[str]:
    """The shaders that the draws need, once the heavy ones of `runs` have been changed in place."""
    heavy = set()
    for draws in runs:
        work: Counter[tuple[int, tuple[int, ...]]] = Counter()
        for draw in draws:
            work[_sizes(draw)] += draw["work"] * draw.get("band", draw["grid"][1] * draw["grid"][2])
        heavy |= {sizes for sizes, total in work.items() if total >= MIN_WORK and sizes[1]}
    texts = {(at, words): _with_constants(shaders[at], words) for at, words in heavy}
    numbers: dict[str, int] = {}
    for draw in (*others, *(draw for draws in runs for draw in draws)):
        text = texts.get(_sizes(draw), shaders[draw["program"]])
        draw["program"] = numbers.setdefault(text, len(numbers))
    return list(numbers)


def _sizes(draw: Draw) -> tuple[int, tuple[int, ...]]:
    return draw["program"], tuple(draw["uniforms"].get("u_words", ()))


def _with_constants(shader: str, words: Sequence[int]) -> str:
    rows = [f"ivec4{tuple(words[at : at + 4])}" for at in range(0, len(words), 4)]
    array = f"ivec4 u_words[{len(rows)}]"
    return shader.replace(f"uniform {array};", f"const {array} = ivec4[]({', '.join(rows)});", 1)
