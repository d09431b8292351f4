"""Host memory: whether an array may be overwritten."""

from sys import getrefcount

import numpy as np

from glbackend.core.dtypes import Array


def _references(arrays: list[Array], at: int) -> tuple[int, int]:
    return getrefcount(arrays[at]), getrefcount(arrays[at].base)


# Measured, since the counts include the interpreter's own references, which vary by version.
_ARRAY_REFERENCES, _BASE_REFERENCES = _references([np.empty(2)[:]], 0)


def is_unshared(arrays: list[Array], at: int, other_owners: int = 0) -> bool:
    """Whether only the list, and `other_owners` known references, reach `arrays[at]`."""
    references, base_references = _references(arrays, at)
    if references != _ARRAY_REFERENCES + other_owners or not arrays[at].flags.writeable:
        return False
    base = arrays[at].base
    if base is None:
        return arrays[at].flags.owndata
    return base_references == _BASE_REFERENCES and type(base) is np.ndarray and base.flags.owndata
