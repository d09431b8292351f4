"""Calls GL through ctypes, where moderngl lacks a function or would hold the GIL."""

import ctypes
from typing import Any

_RESULTS = {
    "CreateProgram": ctypes.c_int,
    "CreateShader": ctypes.c_int,
    "GetUniformLocation": ctypes.c_int,
    "GetString": ctypes.c_char_p,
    "ClientWaitSync": ctypes.c_uint,
    "FenceSync": ctypes.c_void_p,
    "MapBufferRange": ctypes.c_void_p,
}
VIEWPORT = 0x0BA2


class Functions:
    """A context's GL functions, as attributes named without the `gl`, and a few typed getters."""

    def __init__(self, gl: Any, releases_gil: bool = False) -> None:
        self._load = gl.mglo._context.load_opengl_function
        self._prototype = ctypes.CFUNCTYPE if releases_gil else ctypes.PYFUNCTYPE
        self._ints = (ctypes.c_int * 4)()
        self._floats = (ctypes.c_float * 4)()

    def __getattr__(self, name: str) -> Any:
        result = ctypes.c_bool if name.startswith("Is") else _RESULTS.get(name)
        function = self._prototype(result)(self._load(f"gl{name}"))
        setattr(self, name, function)
        return function

    def ints(self, name: int, count: int = 1) -> tuple[Any, ...]:
        self.GetIntegerv(name, self._ints)
        return tuple(self._ints[:count])

    def indexed_ints(self, name: int, index: int, count: int = 1) -> tuple[Any, ...]:
        self.GetIntegeri_v(name, index, self._ints)
        return tuple(self._ints[:count])

    def one_float(self, name: int) -> tuple[Any, ...]:
        self.GetFloatv(name, self._floats)
        return (self._floats[0],)

    def viewport(self, index: int) -> tuple[Any, ...]:
        self.GetFloati_v(VIEWPORT, index, self._floats)
        return tuple(self._floats[:])
