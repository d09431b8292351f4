"""TensorFlow.js's kernels."""

from glbackend.api.data_types import astype
from glbackend.api.elementwise import exp
from glbackend.compat.dtype_sets import only_for
from glbackend.core.dtypes import FLOAT32, NARROW

KERNELS = only_for(NARROW, {"Exp": lambda x: exp(astype(x, FLOAT32, copy=False))})
