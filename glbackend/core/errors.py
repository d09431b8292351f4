"""The exceptions and the warning that the library raises."""


class ContextError(RuntimeError):
    """There is no usable OpenGL context, or the data went with it."""


class FallbackError(RuntimeError):
    """A strict backend met a kernel that can only run on NumPy."""


class ShaderError(RuntimeError):
    """The driver rejected a shader. The message holds its log and the numbered source."""


class OutOfMemoryError(MemoryError):
    """A tensor does not fit in `memory_limit`, in the driver's memory or in one texture."""


class FallbackWarning(UserWarning):
    """Work ran on NumPy because it could not run as a shader."""
