"""The fields of a tensor, which is a view of a storage. Its public methods are built on these."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Self, TypeVar

from glbackend.array.shadows import TensorTrace
from glbackend.array.storage import Storage
from glbackend.core.dtypes import LONG_DTYPES, LONG_INTEGERS, TENSOR_RULES, WEAK, Array, DType, Kind
from glbackend.core.layout import Layout, Shape, contiguous
from glbackend.graph.nodes import Constant, Node, View, stored_form
from glbackend.graph.tracing import active, is_portable
from glbackend.runtime.engine import Engine


class BackendBase:
    """The part of a `Backend` that the modules below it need: its engine."""

    _engine: Engine


class TensorBase:
    """A view of a storage on a backend: the part of a `Tensor` that the modules below it need."""

    __slots__ = (
        "__weakref__",
        "_backend",
        "_counted",
        "_host",
        "_layout",
        "_storage",
        "_viewed",
        "_weak",
        "_writable",
    )
    _counted: tuple[Storage, int, int]  # set when used as a mask: its storage, version and count
    _placed: Any  # the slot of `_layout`, for a class that makes that a property
    _copies_at_0d_arrays = False  # as NumPy's `x[np.array(1)]` does
    _gives_scalars = False  # a user gets NumPy's scalar in place of a tensor that acts as one
    _rules = TENSOR_RULES
    __array_priority__ = 100  # where two classes meet, the higher one's rules hold

    def __init__(
        self,
        backend: BackendBase,
        storage: Storage,
        layout: Layout | None = None,
        writable: bool = True,
        weak: bool = False,
    ) -> None:
        self._backend = backend
        self._host: Any = None  # a NumPy view of its elements: see host_storage.py
        self._storage = storage
        self._layout = layout  # None for the whole storage, in its own shape; see `_is_scalar`
        self._writable = writable
        self._weak = weak  # it holds default integers, which never promote to float64
        self._viewed: tuple[int, Node] | None = None  # a version, and the view's computed node

    @property
    def shape(self) -> Shape:
        """Return the size of each axis, as a tuple."""
        host = self._host
        return (self._layout or self._storage.base).shape if host is None else host.shape

    @property
    def ndim(self) -> int:
        """Return the number of axes."""
        host = self._host
        return len((self._layout or self._storage.base).shape) if host is None else host.ndim

    @property
    def size(self) -> int:
        """Return the number of elements."""
        host = self._host
        return (self._layout or self._storage.base).size if host is None else host.size

    @property
    def dtype(self) -> DType:
        """Return the type of the elements, as a NumPy dtype."""
        host = self._host
        return self._storage.base.dtype if host is None else host.dtype

    def numpy(self) -> Array:
        """Compute the tensor, and copy it to a new, writable NumPy array.

        This waits for the device. It also raises any error that the pending work finds in its
        values.
        """
        version, node = self._storage.version, self._node
        array = self._backend._engine.read(node)
        self._keep(version, node)
        return array

    @property
    def _kind(self) -> Kind:
        """Return the dtype as promotion sees it: `Weak` for default integers."""
        dtype = self._storage.base.dtype
        return WEAK[dtype] if self._weak else dtype

    @property
    def _is_scalar(self) -> bool:
        """Tell whether it acts as a NumPy scalar. A 0-d tensor with a layout acts as an array."""
        return self._layout is None and not self._storage.shape

    def _as_array(self, like: object = None) -> Self:
        """Make a scalar tensor act as a 0-d array, unless `like` is a scalar tensor too."""
        if not self._is_scalar or (isinstance(like, TensorBase) and like._is_scalar):
            return self
        return self._view(contiguous(()))

    def _viewable(self) -> Self:
        """Copy a scalar before it is viewed: as in NumPy, no write to a view may reach one."""
        return self._new(self._node) if self._is_scalar else self

    @property
    def _elements(self) -> Storage:
        """Find the storage to read and write: the tensor's own, or in a trace its shadow."""
        trace = active.get()
        if trace is not None and self._storage in trace.uses:
            trace.uses[self._storage].append(self._strided)
        if isinstance(trace, TensorTrace):
            return trace.shadow(self._storage, self._backend, self._backend._engine)
        return self._storage

    @property
    def _node(self) -> Node:
        """Return the node for the tensor's current value."""
        storage = self._storage if active.get() is None else self._elements
        if self._layout is None:
            return storage.whole(self._backend._engine)
        viewed = self._viewed
        if viewed is not None and viewed[0] == storage.version and storage is self._storage:
            return viewed[1]
        return storage.view(self._backend._engine, self._layout)

    def _keep(self, version: int, node: Node) -> None:
        """Cache a view's node if it is computed.

        A pending one would keep the old elements alive.
        """
        stored = stored_form(node)
        if type(stored) is View and stored.buffer is not None and self._layout is not None:
            self._viewed = (version, node)

    @property
    def _strided(self) -> Layout:
        """Return the layout of the tensor's elements in its storage, which is never None."""
        return self._layout or contiguous(self._storage.shape)

    def _new(self, node: Node, weak: bool | None = None) -> Self:
        """Make a tensor of `node`, with this one's class and backend.

        By default its 64-bit integers are `weak`, unless this tensor has 64 bits of its own.
        """
        storage = Storage(self._backend._engine.admit(node))
        if node.dtype not in LONG_INTEGERS or not self._rules.narrows:
            return type(self)(self._backend, storage)
        weak = self._kind not in LONG_DTYPES if weak is None else weak
        return type(self)(self._backend, storage, None, True, weak)

    def _view(self, layout: Layout, writable: bool = True) -> Self:
        """Make a tensor that shares this one's storage, with a `layout` made from `_strided`.

        It must not be `writable` if it can show an element twice.
        """
        return type(self)(
            self._backend, self._storage, layout, writable and self._writable, self._weak
        )

    def _as(self, kind: type["AnyTensor"], weak: bool | None = None) -> "AnyTensor":
        """View the tensor as the class `kind`, whose dtype rules it then follows."""
        if type(self) is kind and (weak is None or weak == self._weak):
            return self
        weak = self._weak if weak is None else weak and self.dtype in LONG_INTEGERS
        weak = weak and kind._rules.narrows
        if type(self) is kind and weak == self._weak:
            return self
        return kind(self._backend, self._storage, self._layout, self._writable, weak)

    def _check_writable(self) -> None:
        if not self._writable:
            raise ValueError("this view is read-only, as a broadcast is; write to x.copy()")

    def _overwrite(self, value: Node) -> None:
        """Write `value`, of the tensor's shape and dtype, to the elements that it shows."""
        self._check_writable()
        self._elements.write(self._backend._engine, self._strided, value)


TensorBase._placed = TensorBase.__dict__["_layout"]
AnyTensor = TypeVar("AnyTensor", bound=TensorBase)


def as_numpy_scalar(x: TensorBase) -> Any:
    """Read a 0-d tensor as a NumPy scalar. In a trace, return the tensor itself."""
    if active.get() is not None:
        return x
    if (host := x._host) is not None:
        return host[()]
    node = x._node
    is_known = type(node) is Constant and not (node.checks or node.origin)
    return node.value if is_known else x.numpy()[()]  # type: ignore[attr-defined]


def ruling_class(kinds: Iterable[type]) -> type:
    """Choose the class of a call's result from those of its arguments, by their priority."""
    ours = [kind for kind in kinds if issubclass(kind, TensorBase)]
    return max(ours, key=attrgetter("__array_priority__"))


def check_backend(backend: BackendBase, values: Iterable[object]) -> None:
    """Raise ValueError if a tensor among `values` is on another backend."""
    for value in values:
        is_foreign = isinstance(value, TensorBase) and value._backend is not backend
        if is_foreign and not is_portable():
            raise ValueError("the tensors are on different backends; move one with to_device")
