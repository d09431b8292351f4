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

# The public function of each built-in op that has one, for `Backend.run`. `api` fills this.
OP_FUNCTIONS: dict[str, Callable[..., "Tensor"]] = {}


class Tensor(Operators):
    """An array."""

    __slots__ = ()
    _backend: "Backend"

    @property
    def device(self) -> "Backend":
        """The backend that holds the tensor."""
        return self._backend

    def to_device(self, device: "Backend", /, *, stream: None = None) -> Self:
        """The tensor on another backend, copied through host memory."""
        if stream is not None:
            raise ValueError("backends have no streams")
        if device is None or device is self._backend:
            return self
        if not isinstance(device, BackendBase):
            raise ValueError(f"device must be a Backend, not {device!r}")
        axes = None if self._rules.narrows else order.order_of(self)
        return order.turned_back(device.asarray(order.as_stored(self, axes)), axes)._as(type(self))

    def to_texture(self, out: Any = None) -> Any:
        """The value in a moderngl texture, copied inside the driver: in `out`, or in a new one.

        The shape is (height, width) or (height, width, 1 to 4), and the backend must be on your
        context. A new texture is yours to release; for uint8 it is normalised 8-bit.
        """
        node = operands.in_32_bits(self, "a texture")
        return shared_context.to_texture(self._backend._engine, node, out)

    def to_buffer(self, out: Any = None) -> Any:
        """The elements in a moderngl buffer, copied inside the driver: in `out`, or in a new one.

        It holds the bytes of `x.numpy().tobytes()`, but default integers have 32 bits, and `out`
        must have exactly that size. The backend must be on your context. A new buffer is yours to
        release.
        """
        node = operands.in_32_bits(self, "a buffer")
        return shared_context.to_buffer(self._backend._engine, node, out)


class Backend(BackendBase):
    """Where tensors live and their kernels run.

    mode: "gl" runs every kernel that has a shader as one; "cpu" runs NumPy kernels only; "auto"
        runs each where it is faster, and is "cpu", with a warning, if there is no GL context.
    packed: four elements a texel and the vec4 snippets, or one and the scalar snippets.
    fuse: False gives each op a launch of its own.
    strict: raise FallbackError, rather than warn, for a kernel that can only run on NumPy.
    launch: "fragment" shaders, "compute" shaders (OpenGL 4.3), or "auto".
    context: the caller's moderngl.Context, to share textures with a renderer.
    device_index: which EGL device to open; by default the first that is hardware.
    max_texture_size: lowers the driver's limit on a texture's side.
    memory_limit: bytes of textures, live and pooled together.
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
        """The driver's renderer string; None with no context."""
        device = self._engine.device
        return None if device is None else device.context.renderer

    def asarray(self, obj: Any, dtype: DTypeLike | None = None) -> Tensor:
        """A tensor of `obj` on this backend. Later changes to `obj` never change it."""
        source = brought_dtype(obj) if dtype is float or dtype is complex else None
        node = operands.as_node(self, obj, None if dtype is None else as_dtype(dtype, source))
        weak = node.dtype in LONG_INTEGERS and is_default(dtype, brought_dtype(obj))
        return record(self, node, weak)._as_array(obj)

    def run(self, name: str, /, *inputs: Any, **params: Any) -> Tensor:
        """The elementwise op called `name`, built in or registered, on `inputs`."""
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
        """A (height, width, components) tensor of a moderngl texture, copied inside the driver.

        It holds the values of `texture.read()`: the first row is the bottom one, and normalised
        8-bit gives uint8. Later drawing to the texture never changes it.
        """
        return record(self, shared_context.from_texture(self._engine, texture))

    def from_buffer(self, buffer: Any, dtype: DTypeLike, shape: ShapeLike | None = None) -> Tensor:
        """A tensor of all of a moderngl buffer's bytes, copied inside the driver.

        It is flat unless `shape` is given, and `int` reads 32 bits. Later writes to the buffer
        never change it.
        """
        wanted, sizes = as_dtype(dtype), None if shape is None else as_ints(shape)
        if not np.dtype(dtype).isnative:
            raise ValueError("a buffer is read in the machine's own byte order")
        stored = INT32 if dtype is int else UINT8 if wanted == BOOL else wanted
        node = shared_context.from_buffer(self._engine, buffer, stored, sizes)
        return record(self, build.cast(node, wanted), dtype is int)  # a bool must be 0 or 1

    @contextmanager
    def profile(self) -> Iterator[Profile]:
        """Time each kernel that runs inside the block. Print the result for a table."""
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
        """Counters of the work done so far, and gauges of what the backend holds."""
        return self._engine.stats()

    def close(self) -> None:
        """Free the GL objects. Using a tensor whose data went with them raises ContextError."""
        self._engine.close()

    def __enter__(self) -> Self:
        scopes.enter(self)
        return self

    __exit__ = scopes

    def __repr__(self) -> str:
        return f"Backend({self._engine.settings.mode!r}, renderer={self.renderer!r})"


def record(backend: Backend, node: Node, weak: bool = False) -> Tensor:
    """Make a tensor of `node`. With `weak`, 64-bit integers are default ones."""
    storage = Storage(backend._engine.admit(node))
    return Tensor(backend, storage, None, True, weak and node.dtype in LONG_INTEGERS)
