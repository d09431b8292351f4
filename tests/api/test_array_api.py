"""The Array API standard: names, signatures, values and dtypes, against array-api-strict."""

import inspect
from dataclasses import asdict, is_dataclass
from itertools import product
from math import inf, isnan, nan
from operator import attrgetter

import array_api_strict as strict
import numpy as np
import pytest

import glbackend as gl
from tests.support.arrays import assert_same, random_bits
from tests.support.standard_calls import CALLS
from tools import where_it_runs

DTYPE_NAMES = list(strict.__array_namespace_info__().dtypes())
OUR_DEFAULTS = {"float64": "float32", "complex128": "complex64"}
KINDS = ["bool", "signed integer", "unsigned integer", "integral"]
KINDS += ["real floating", "complex floating", "numeric"]


def functions_of(module, prefix=""):
    names = [name for name in module.__all__ if inspect.isfunction(getattr(module, name))]
    return [prefix + name for name in names if not name.startswith("_") and "flags" not in name]


FUNCTIONS = functions_of(strict)
EXTENSIONS = functions_of(strict.linalg, "linalg.") + functions_of(strict.fft, "fft.")
EXTENSIONS = sorted({*EXTENSIONS, "linalg.eig", "linalg.eigvals"})  # which its __all__ omits


def assert_accepts_the_calls_of(ours, theirs):
    """Ours may have more defaults, and take by position what the standard takes by keyword."""
    found = inspect.signature(ours).parameters
    for at, wanted in enumerate(inspect.signature(theirs).parameters.values()):
        if wanted.name.startswith("_") or wanted.name == "self":
            continue
        is_positional = wanted.kind != wanted.KEYWORD_ONLY
        given = list(found.values())[at] if is_positional else found[wanted.name]
        assert given.kind in (wanted.kind, given.POSITIONAL_OR_KEYWORD)
        assert given.name == wanted.name or wanted.kind == wanted.POSITIONAL_ONLY
        if wanted.default is not wanted.empty:
            assert given.default is not given.empty
            is_marker = type(wanted.default).__module__.startswith("array_api_strict")
            assert is_marker or given.default == wanted.default


def assert_agrees(found, typed, exact):
    """`typed` is the standard's result, and `exact` is the same from inputs in double precision."""
    if isinstance(typed, tuple | list):
        assert isinstance(found, tuple)
        assert getattr(found, "_fields", None) == getattr(typed, "_fields", None)
        for parts in zip(found, typed, exact, strict=True):
            assert_agrees(*parts)
    elif hasattr(typed, "shape"):
        dtype = np.from_dlpack(typed).dtype.name
        assert (found.shape, found.dtype) == (typed.shape, OUR_DEFAULTS.get(dtype, dtype))
        np.testing.assert_allclose(found.numpy(), np.from_dlpack(exact), rtol=2e-6, atol=1e-6)
    elif is_dataclass(typed):
        for name, value in asdict(found).items():
            assert_agrees(value, getattr(typed, name), None)
    elif isinstance(found, np.dtype):
        assert getattr(strict, found.name) == typed
    else:
        assert (found, type(found)) == (typed, type(typed))


def test_every_function_has_a_call():
    assert len(FUNCTIONS) == 135
    assert {call.name for call in CALLS} == {*FUNCTIONS, *EXTENSIONS, "__getitem__"}


@pytest.mark.parametrize("name", FUNCTIONS + EXTENSIONS)
def test_each_function_is_exported_documented_and_has_the_standard_signature(name):
    ours = attrgetter(name)(gl)
    module, _, function = name.rpartition(".")
    assert function in (getattr(gl, module) if module else gl).__all__
    assert ours.__doc__
    assert_accepts_the_calls_of(ours, attrgetter(name)(strict))


def test_a_tensor_has_every_method_and_attribute():
    not_standard = {"__new__", "__buffer__", "__release_buffer__", "__array__", "__reduce__"}
    for name, member in vars(type(strict.asarray(0))).items():
        if (name.startswith("_") and not name.endswith("__")) or name in not_standard:
            continue
        if name == "to_device":  # whose `stream` is a keyword in the standard, but not in theirs
            assert_accepts_the_calls_of(gl.Tensor.to_device, lambda self, to, /, *, stream=None: 0)
        elif inspect.isfunction(member):
            assert_accepts_the_calls_of(getattr(gl.Tensor, name), member)
        elif isinstance(member, property):
            assert isinstance(getattr(gl.Tensor, name), property)


def without_choices(name, result):
    """Drop what the standard leaves open: vectors' signs, and the rows that complete Vh."""
    if name == "linalg.eigh":
        return result._replace(eigenvectors=abs(result.eigenvectors))
    if name == "linalg.svd":
        return result._replace(U=abs(result.U), Vh=abs(result.Vh[: result.S.shape[0], :]))
    return result


@pytest.mark.parametrize("call", CALLS, ids=attrgetter("label"))
def test_values_and_dtypes_match_where_the_table_says(call, any_backend, shared_backends):
    backend = any_backend
    if backend.renderer and where_it_runs.place_of(call, backend) == where_it_runs.NUMPY:
        backend = shared_backends("cpu")
    reference = call
    if call.name.startswith("empty"):
        reference = next(c for c in CALLS if c.name == call.name.replace("empty", "zeros"))
    before = backend.stats().cpu_kernels
    with backend:
        results = call.on(gl), reference.on(strict), reference.on(strict, widen=True)
        assert_agrees(*[without_choices(call.name, x) for x in results])
    assert backend.renderer is None or backend.stats().cpu_kernels == before


def test_what_runs_on_numpy_warns_and_is_counted(new_backend):
    probe = new_backend()
    on_numpy = [c for c in CALLS if where_it_runs.place_of(c, probe) == where_it_runs.NUMPY]
    with new_backend(strict=False) as backend, pytest.warns(gl.FallbackWarning) as warned:
        for call in on_numpy:
            before = backend.stats().cpu_kernels
            assert_agrees(call.on(gl), call.on(strict), call.on(strict, widen=True))
            assert backend.stats().cpu_kernels > before, call.label
    assert len(warned) == len(on_numpy)


def test_double_precision_stays_double(shared_backends):
    with shared_backends("cpu"):
        for call in CALLS:
            arrays = [x for x in call.arguments if isinstance(x, np.ndarray)]
            if call.name in ("finfo", "astype") or not any(x.dtype.kind in "fc" for x in arrays):
                continue
            results = (call.on(xp, widen=True) for xp in (gl, strict))
            ours, theirs = (x if isinstance(x, tuple | list) else [x] for x in results)
            for found, expected in zip(ours, map(np.from_dlpack, theirs), strict=True):
                assert found.dtype == expected.dtype
                np.testing.assert_allclose(found.numpy(), expected, 1e-13, 1e-14, err_msg=call.name)


def test_the_table_of_what_runs_where_is_current(new_backend):
    written = where_it_runs.PAGE.read_text(encoding="utf-8")
    assert written == where_it_runs.page(new_backend()), "run python -m tools.where_it_runs"


def test_constants_and_the_namespace(any_backend):
    assert (gl.e, gl.pi, gl.inf, gl.newaxis) == (strict.e, strict.pi, strict.inf, None)
    assert isnan(gl.nan)
    x = gl.zeros(2)
    assert gl.__array_api_version__ == "2025.12"
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2025.12") is gl
    with pytest.raises(ValueError, match="2099"):
        x.__array_namespace__(api_version="2099.12")


def test_inspection(any_backend):
    ours, theirs = gl.__array_namespace_info__(), strict.__array_namespace_info__()
    assert ours.default_device() is any_backend
    assert ours.devices() == (any_backend,)
    assert ours.capabilities() == {
        "boolean indexing": True,
        "data-dependent shapes": True,
        "max dimensions": 64,
    }
    assert ours.default_dtypes(device=any_backend) == {
        "real floating": gl.asarray(0.5).dtype,
        "complex floating": gl.asarray(1j).dtype,
        "integral": gl.asarray(1).dtype,
        "indexing": gl.argmax(gl.ones(2)).dtype,
    }
    for kind in [None, *KINDS, ("bool", "complex floating")]:
        assert ours.dtypes(kind=kind) == {name: np.dtype(name) for name in theirs.dtypes(kind=kind)}
    with pytest.raises(ValueError, match="must be a Backend"):
        ours.dtypes(device="cuda")


def test_promotion_and_casts_follow_the_standard_wherever_it_speaks():
    for first, second in product(DTYPE_NAMES, [*DTYPE_NAMES, True, 1, 1.0, 1j]):
        ours, theirs = (
            [getattr(xp, x) if isinstance(x, str) else x for x in (first, second)]
            for xp in (gl, strict)
        )
        try:
            expected = strict.result_type(*theirs)
        except TypeError:
            continue
        assert getattr(strict, gl.result_type(*ours).name) == expected
        assert not isinstance(second, str) or gl.can_cast(*ours) is strict.can_cast(*theirs)


def test_result_type_is_what_an_operation_gives_between_kinds(any_backend):
    x = gl.zeros(2, dtype=gl.int16)
    for other in (gl.zeros(2, dtype=gl.float16), 0.5, np.float64(2), np.int32(2), np.ones(2, "u1")):
        assert gl.result_type(x, other) == (x + other).dtype
    assert gl.can_cast(x, gl.float32)
    assert not gl.can_cast(x, gl.float16)


@pytest.mark.parametrize("name", DTYPE_NAMES)
def test_kinds_and_limits(name):
    ours, theirs = getattr(gl, name), getattr(strict, name)
    assert [gl.isdtype(ours, k) for k in KINDS] == [strict.isdtype(theirs, k) for k in KINDS]
    assert gl.isdtype(ours, (gl.int8, "bool")) == (name in ("int8", "bool"))
    if name != "bool":
        limits = "iinfo" if "int" in name else "finfo"
        assert_agrees(getattr(gl, limits)(ours), getattr(strict, limits)(theirs), None)


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (gl.finfo, [gl.int32], ValueError, "not int32"),
        (gl.iinfo, [gl.bool], ValueError, "not bool"),
        (gl.finfo, [None], TypeError, "None is not a dtype"),
        (gl.isdtype, [gl.float32, "float"], ValueError, "real floating"),
        (gl.result_type, [], ValueError, "at least one"),
    ],
)
def test_bad_dtype_questions_are_refused(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(*arguments)


@pytest.mark.parametrize("name", [*DTYPE_NAMES, "float16"])
def test_dlpack_keeps_every_bit_both_ways(name, any_backend):
    array = random_bits(np.dtype(name), 3, 4)
    for source in (array, array[::-1, ::2], array[:0], array[1, 1, ...]):
        x = gl.from_dlpack(source)
        assert x.device is any_backend
        assert_same(x, source)
        assert np.from_dlpack(x).tobytes() == source.tobytes()


def test_dlpack_shares_no_memory_with_other_libraries(any_backend):
    array = np.zeros(3, np.float32)
    x = gl.from_dlpack(array)
    array[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        np.from_dlpack(x)[1] = 2
    copied = np.from_dlpack(x, copy=True)
    if copied.flags.writeable:  # NumPy 2.1 makes every import read-only
        copied[1] = 2
    assert x.tolist() == [0, 0, 0]
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(x, copy=False)
    with pytest.raises(ValueError, match="copy=False"):
        gl.from_dlpack(array, copy=False)
    assert gl.from_dlpack(x, copy=False) is x
    gl.from_dlpack(x, copy=True)[0] = 5
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("expm1", (-0.0, 0.0), (0.0, 0.0)),
        ("expm1", (inf, -0.0), (inf, -0.0)),
        ("expm1", (1000, 0.0), (inf, 0.0)),
        ("expm1", (-inf, inf), (-1, 0.0)),
        ("expm1", (-inf, nan), (-1, 0.0)),
        ("expm1", (nan, 0.0), (nan, 0.0)),
        ("expm1", (2**-70, 2**-70), (2**-70, 2**-70)),
        ("log1p", (2**-70, 2**-70), (2**-70, 2**-70)),
        ("log1p", (-1, 0.0), (-inf, 0.0)),
        ("tanh", (inf, 2), (1, 0.0)),
        ("tanh", (-inf, -2), (-1, -0.0)),
    ],
)
def test_complex_special_cases_that_numpy_misses(name, given, expected, shared_backends):
    for dtype, shape in product((gl.complex64, gl.complex128), ((), (3,))):
        x = shared_backends("cpu").asarray(np.full(shape, complex(*given), dtype))
        assert repr(getattr(gl, name)(x).numpy().item(0)) == repr(complex(*expected))
