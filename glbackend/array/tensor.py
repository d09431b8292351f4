"""`Tensor` and `Backend`. They share a module because each one's methods return the other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import DTypeLike

from glbackend.array import operands, order
from glbackend.array.base import BackendBase, check_backend
from glbackend.array.host_input import brought_dtype
from glbackend.array.operators import Operators
from glbackend.array.scopes import Scopes
from glbackend.array.storage import Storage
from glbackend.core.dtypes import BOOL, INT32, LONG_INTEGERS, UINT8, as_dtype, is_default
from glbackend.core.layout import ShapeLike, as_ints
from glbackend.core.settings import Settings
from glbackend.graph import build
from glbackend.graph.nodes import Node
from glbackend.ops import OPS
from glbackend.runtime import shared_context
from glbackend.runtime.engine import Engine
from glbackend.runtime.profiling import Profile, Stats

scopes: Scopes["Backend"] = Scopes()

# The public function of each built-in op that has one, for `Backend.run`. `api` fills it in.
OP_FUNCTIONS: dict[str, Callable[..., "Tensor"]] = {}


class Tensor(Operators):
    """An array whose operations run as shaders or on NumPy, when a value is needed.

    Make one with `asarray`, `zeros` and the like. Operators, indexing, broadcasting and methods
    follow NumPy. A slice is a view, so a write to it reaches the tensor. Results have NumPy's
    dtypes, but float32 replaces float64, and complex64 complex128, unless an operand has 64 bits.

    A call only records its work, so that neighbouring operations can fuse into one kernel. The work
    runs at a read, such as `x.numpy()`, `float(x)` or `print(x)`, or at `realize`. An error that
    depends on values may be raised only then.

    NumPy's functions accept tensors, and return tensors. `numpy.asarray(x)` is a read-only
    snapshot, and `x.numpy()` is a writable copy.
    """

    __slots__ = ()
    _backend: "Backend"

    @property
    def device(self) -> "Backend":
        """Return the `Backend` that holds the tensor."""
        return self._backend

    def to_device(self, device: "Backend", /, *, stream: None = None) -> Self:
        """Copy the tensor to another backend, through host memory.

        Args:
            device: A `Backend`. If it is the tensor's own, the tensor itself is returned.
            stream: Must be None. The Array API standard requires this parameter.

        Raises:
            ValueError: `device` is not a backend, or a stream is given.
        """
        if stream is not None:
            raise ValueError("backends have no streams")
        if device is None or device is self._backend:
            return self
        if not isinstance(device, BackendBase):
            raise ValueError(f"device must be a Backend, not {device!r}")
        axes = None if self._rules.narrows else order.order_of(self)
        return order.turned_back(device.asarray(order.as_stored(self, axes)), axes)._as(type(self))

    def to_texture(self, out: Any = None) -> Any:
        """Copy the tensor to a moderngl texture, without leaving the driver.

        The shape must be (height, width) or (height, width, 1 to 4), and the first row is the
        bottom one. The backend must have been made with `context=`.

        Args:
            out: A texture of the same size and dtype. By default a new one is made, which you must
                release; for uint8 it is normalised 8-bit.

        Raises:
            ValueError: The shape does not fit, the context is not shared, or `jit` is tracing.
            TypeError: The dtype differs from that of `out`, or no texture format holds it.
            OverflowError: A default integer does not fit in 32 bits.
        """
        node = operands.in_32_bits(self, "a texture")
        return shared_context.to_texture(self._backend._engine, node, out)

    def to_buffer(self, out: Any = None) -> Any:
        """Copy the elements to a moderngl buffer, without leaving the driver.

        The buffer gets the bytes of `x.numpy().tobytes()`, except that default integers have 32
        bits. The backend must have been made with `context=`.

        Args:
            out: A buffer of exactly that size. By default a new one is made, which you must
                release.

        Raises:
            ValueError: The size is 0 or not that of `out`, the context is not shared, or `jit` is
                tracing.
            TypeError: The dtype has more than 32 bits.
            OverflowError: A default integer does not fit in 32 bits.
        """
        node = operands.in_32_bits(self, "a buffer")
        return shared_context.to_buffer(self._backend._engine, node, out)


class Backend(BackendBase):
    """Hold tensors and run their kernels, with an OpenGL context or with NumPy alone.

    Most programs never make one, and use `default_backend()`. Inside `with backend:`, new tensors
    go to that backend. Leaving the block does not close it. Any thread may use a backend, and the
    operands of one call must share theirs.

    Args:
        mode: "gl" runs every kernel that has a shader as one. "cpu" runs NumPy kernels only. "auto"
            runs work wherever it should finish first; if there is no OpenGL context, it warns and
            acts as "cpu".
        packed: Whether a texel holds four elements, or only one.
        fuse: Whether neighbouring ops share a kernel. False gives each op a launch of its own.
        strict: Raise FallbackError, in place of a warning, for work that can only run on NumPy.
        launch: "fragment" shaders, "compute" shaders (OpenGL 4.3), or "auto" to choose by device.
        context: Your own `moderngl.Context`, to share textures and buffers with a renderer.
        device_index: Which EGL device to open. By default it is the first that is hardware.
        max_texture_size: A limit on a texture's side, in texels, to lower the driver's own.
        memory_limit: A limit on the bytes of textures, in use and pooled together.

    Raises:
        ContextError: The mode is "gl", and no usable context can be opened.
        FallbackError: Likewise, in mode "auto" with `strict`.
        ValueError: An argument is out of range, or `context` comes with `device_index` or mode
            "cpu".
    """

    def __init__(
        self,
        mode: Literal["auto", "gl", "cpu"] = "auto",
        *,
        packed: bool = True,
        fuse: bool = True,
        strict: bool = False,
        launch: Literal["auto", "fragment", "compute"] = "auto",
        context: Any = None,
        device_index: int | None = None,
        max_texture_size: int | None = None,
        memory_limit: int | None = None,
    ) -> None:
        settings = Settings(
            mode,
            packed,
            fuse,
            strict,
            launch,
            context,
            device_index,
            max_texture_size,
            memory_limit,
        )
        self._engine = Engine(settings)

    @property
    def renderer(self) -> str | None:
        """Return the name that the OpenGL driver gives its renderer, or None with no context."""
        device = self._engine.device
        return None if device is None else device.context.renderer

    def asarray(self, obj: Any, dtype: DTypeLike | None = None) -> Tensor:
        """Copy data to a new tensor on this backend.

        Args:
            obj: A tensor, an array, a number or nested lists. Later changes to it never reach the
                result.
            dtype: The result's dtype. By default an array keeps its own, and Python's numbers
                become bool, int64, float32 or complex64.

        Raises:
            TypeError: The data is not numeric, is masked, or would lose its imaginary part.
            ValueError: The lists are ragged.
            OverflowError: A Python integer does not fit the dtype.
        """
        source = brought_dtype(obj) if dtype is float or dtype is complex else None
        node = operands.as_node(self, obj, None if dtype is None else as_dtype(dtype, source))
        weak = node.dtype in LONG_INTEGERS and is_default(dtype, brought_dtype(obj))
        return record(self, node, weak)._as_array(obj)

    def run(self, name: str, /, *inputs: Any, **params: Any) -> Tensor:
        """Apply an elementwise op, built in or registered, by its name.

        Args:
            name: The op's name, such as "add".
            *inputs: Tensors on this backend, arrays or numbers, which broadcast together.
            **params: The op's parameters, such as `alpha` for "elu".

        Raises:
            ValueError: No op has that name, or an input is on another backend.
        """
        if name not in OPS and name not in OP_FUNCTIONS:
            nearest = get_close_matches(str(name).lower(), [*OPS, *OP_FUNCTIONS], n=1, cutoff=0)[0]
            raise ValueError(f"no elementwise op is called {name!r}; the nearest is {nearest!r}")
        try:
            check_backend(self, inputs)
        except ValueError:
            raise ValueError(
                "the inputs are on another backend; move them with to_device"
            ) from None
        if name not in OP_FUNCTIONS:
            return operands.record_op(Tensor, self, OPS[name], inputs, params)
        if name == "astype" and "dtype" in params:  # which the function takes by position
            inputs = (*inputs, params.pop("dtype"))
        return scopes.run_inside(self, lambda: OP_FUNCTIONS[name](*inputs, **params))

    def from_texture(self, texture: Any) -> Tensor:
        """Copy a moderngl texture to a (height, width, components) tensor, inside the driver.

        The tensor holds the values of `texture.read()`: the first row is the bottom one, and
        normalised 8-bit gives uint8. Later drawing to the texture never changes it. The backend
        must have been made with the texture's `context=`.

        Raises:
            ValueError: The texture is multisampled, released or of another context, or `jit` is
                tracing.
            TypeError: No dtype matches the texture's format.
        """
        return record(self, shared_context.from_texture(self._engine, texture))

    def from_buffer(self, buffer: Any, dtype: DTypeLike, shape: ShapeLike | None = None) -> Tensor:
        """Copy all of a moderngl buffer's bytes to a tensor, inside the driver.

        Later writes to the buffer never change the tensor. The backend must have been made with the
        buffer's `context=`.

        Args:
            buffer: A `moderngl.Buffer`.
            dtype: The elements' dtype, of at most 32 bits. `int` reads int32 as default integers.
            shape: The result's shape, in which one size may be -1. By default it is flat.

        Raises:
            ValueError: The bytes do not fill the shape exactly, the buffer is released or of
                another context, or `jit` is tracing.
            TypeError: The dtype has more than 32 bits.
        """
        wanted, sizes = as_dtype(dtype), None if shape is None else as_ints(shape)
        if not np.dtype(dtype).isnative:
            raise ValueError("a buffer is read in the machine's own byte order")
        stored = INT32 if dtype is int else UINT8 if wanted == BOOL else wanted
        node = shared_context.from_buffer(self._engine, buffer, stored, sizes)
        return record(self, build.cast(node, wanted), dtype is int)  # a bool must be 0 or 1

    @contextmanager
    def profile(self) -> Iterator[Profile]:
        """Time each kernel, transfer and compile that runs inside a `with` block.

        After `with backend.profile() as profile:`, `print(profile)` shows a table, slowest first.
        Work runs only when its value is needed, so read or `realize` it inside the block. Profiling
        waits for the driver around each kernel, which slows small ones.
        """
        profile = Profile()
        with self._engine.lock:
            self._engine.worker.profiles.append(profile)
            self._engine.note_profiles()
        try:
            yield profile
        finally:
            with self._engine.lock:
                self._engine.worker.profiles.remove(profile)
                self._engine.note_profiles()

    def stats(self) -> Stats:
        """Count the work done so far, and the programs and memory held now.

        Returns:
            A record with the totals `launches`, `cpu_kernels`, `compiles`, `uploads`, `downloads`
                and `traces`, and with the current `programs`, `bytes_live` and `bytes_pooled`.
        """
        return self._engine.stats()

    def close(self) -> None:
        """Free the backend's textures and programs, and its context unless that is yours.

        Afterwards, reading a tensor whose data was only in a texture raises ContextError. A backend
        that is never closed frees them when it is garbage collected.
        """
        self._engine.close()

    def __enter__(self) -> Self:
        scopes.enter(self)
        return self

    __exit__ = scopes

    def __repr__(self) -> str:
        return f"Backend({self._engine.settings.mode!r}, renderer={self.renderer!r})"


def record(backend: Backend, node: Node, weak: bool = False) -> Tensor:
    """Make a tensor of a new node. With `weak`, its 64-bit integers are default integers."""
    storage = Storage(backend._engine.admit(node))
    return Tensor(backend, storage, None, True, weak and node.dtype in LONG_INTEGERS)
