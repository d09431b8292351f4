"""What the namespace says of itself to libraries that follow the Array API standard."""

from glbackend.api.inspection import Info
from glbackend.array.backend import Backend
from glbackend.core.dtypes import COMPLEX128, FLOAT64, DType


class _NumpyInfo(Info):
    def default_dtypes(self, *, device: Backend | None = None) -> dict[str, DType]:
        """List the dtypes of Python's numbers and of indices, which are NumPy's."""
        floats = {"real floating": FLOAT64, "complex floating": COMPLEX128}
        return super().default_dtypes(device=device) | floats


def __array_namespace_info__() -> Info:
    """Make an object that tells the namespace's capabilities, devices and dtypes."""
    return _NumpyInfo()
