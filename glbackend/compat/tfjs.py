"""TensorFlow.js's kernels."""

from glbackend.api.data_types import astype
from glbackend.api.elementwise import exp
from glbackend.compat.dtype_sets import only_for
from glbackend.core.dtypes import FLOAT32, TEXTURE_DTYPES

KERNELS = only_for(TEXTURE_DTYPES, {"Exp": lambda x: exp(astype(x, FLOAT32, copy=False))})
