"""Stops NumPy's own generators from shuffling a tensor's rows, which would repeat some of them.

They treat a tensor as a list, and run `x[i], x[j] = x[j], x[i]`, which is wrong for views.
"""

import inspect
from dis import opmap

_OWN_FRAMES = (
    "refuse_foreign_shuffle",
    "set_item",
    "outermost",
    "__setitem__",
    "_refuse_shuffle",
    "_wrote",
)


def refuse_foreign_shuffle() -> None:
    """Raise TypeError if this copy of one row to another comes from compiled code."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name in _OWN_FRAMES:
        frame = frame.f_back
    if frame is None or frame.f_code.co_code[frame.f_lasti] == opmap["STORE_SUBSCR"]:
        return
    if not any("setitem" in name for name in frame.f_code.co_names):
        raise TypeError(
            "NumPy's generators cannot shuffle the rows of a glbackend array in place; use those "
            "of glbackend.numpy.random, or x[...] = x[rng.permutation(len(x))]"
        )
