"""Whatever a jitted function reads of Python's state, a change to it shows at the next call."""

import argparse
import configparser
import contextvars
import cProfile
import ctypes
import datetime
import decimal
import enum
import functools
import io
import itertools
import json
import logging
import math
import mmap
import multiprocessing
import os
import pathlib
import pickle
import queue
import random
import sys
import threading
import time
import types
import uuid
import weakref
from collections import ChainMap, UserDict, defaultdict, deque, namedtuple
from concurrent import futures
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import attrgetter

import numpy as np
import pytest

import glbackend as gl
import glbackend.numpy as gnp

pytestmark = [pytest.mark.usefixtures("host"), pytest.mark.filterwarnings("error")]

RATE = 1


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Slotted:
    __slots__ = ("value",)


class Computed:
    @property
    def doubled(self):
        return 2 * self._half

    def __mul__(self, x):
        return x * self.doubled

    def __getitem__(self, key):
        return self.doubled


Pair = namedtuple("Pair", "first second")

# Each is the state, how a jitted function reads `k` from it, and how `k` is put there.
PLACES = [
    ("s = Box()", "s.dt", "s.dt = k"),
    ("s = None", "s", "s = k"),
    ("s = Box(a=Box(b=[0, {}]))", "s.a.b[1]['c']", "s.a.b[1]['c'] = k"),
    ("s = Box()", "s.a.b", "s.a = Box(b=k)"),
    ("s = {'a': 0}", "sum(s.values())", "s[len(s)] = k - sum(s.values())"),
    ("s = {}", "s.get('a', 2)", "k == 2 or s.update(a=k)"),
    ("s = []", "s[-1]", "s.append(k)"),
    ("s = list(range(100))", "s[70]", "s[70] = k"),
    ("s = deque(maxlen=1)", "s[0]", "s.append(k)"),
    ("s = set()", "max(s)", "s.clear(); s.add(k)"),
    ("s = None", "max(s)", "s = frozenset([k])"),
    ("s = None", "s.second[0]", "s = Pair(0, (k,))"),
    ("s = Slotted()", "s.value", "s.value = k"),
    ("s = Slotted()", "getattr(s, 'value', 2)", "k == 2 or setattr(s, 'value', k)"),
    ("s = Box()", "s.a if hasattr(s, 'a') else 2", "k == 2 or setattr(s, 'a', k)"),
    ("s = Box(); name = 'a'", "getattr(s, name + 'b')", "s.ab = k"),
    ("s = Box()", "sum(vars(s).values())",
     "setattr(s, str(len(vars(s))), k - sum(vars(s).values()))"),
    ("s = Box(); get = attrgetter('hidden')", "get(s)", "s.hidden = k"),
    ("s = Computed()", "s.doubled", "s._half = k / 2"),
    ("s = Computed()", "s * 1", "s._half = k / 2"),
    ("s = Computed()", "s['a']", "s._half = k / 2"),
    ("class C: pass\ns = C()", "s.shared", "C.shared = k"),
    ("class C: a = 2\ns = C()", "s.a", "k == 2 or setattr(s, 'a', k)"),
    ("class C: pass\ns = C()", "s.f()", "C.f = lambda self, k=k: k"),
    ("class C:\n def f(self): return self.a\n"
     "class D(C):\n def f(self): return super().f()\ns = D()", "s.f()", "s.a = k"),
    ("def g(): return h()\ndef h(): return deep", "g()", "deep = k"),
    ("def make(k): return lambda: k", "g()", "g = make(k)"),
    ("def g(): return g.a", "g()", "g.a = k"),
    ("def g(a=[0]): return a[0]", "g()", "g.__defaults__[0][0] = k"),
    ("s = Box(); g = functools.partial(lambda b: b.a, s)", "g()", "s.a = k"),
    ("s = {}; g = s.get", "g('a')", "s['a'] = k"),
    ("s = types.ModuleType('settings')", "s.a", "s.a = k"),
    ("s = types.SimpleNamespace()", "s.a", "s.a = k"),
    ("s = argparse.Namespace()", "s.a", "s.a = k"),
    ("s = threading.local()", "s.a", "s.a = k"),
    ("s = UserDict()", "s['a']", "s['a'] = k"),
    ("d = {}; s = ChainMap({}, d)", "s['a']", "d['a'] = k"),
    ("d = {}; s = types.MappingProxyType(d)", "s['a']", "d['a'] = k"),
    ("s = defaultdict(int)", "s['a']", "s['a'] = k"),
    ("b = Box(); s = {b: 0}", "[*s][0].a", "b.a = k"),
    ("b = Box(); s = weakref.ref(b)", "s().a", "b.a = k"),
    ("s = contextvars.ContextVar('s')", "s.get()", "s.set(k)"),
    ("d = {}; s = d.values()", "sum(s)", "d['a'] = k"),
    ("s = np.empty(1, object); s[0] = [0]", "s[0][0]", "s[0][0] = k"),
    ("s = Box()", "int('{0.a}'.format(s))", "s.a = k"),
    ("s = None", "float(s)", "s = Fraction(k)"),
    ("s = None", "float(s)", "s = str(k)"),
    ("s = None", "s", "s = np.float32(k)"),
    ("s = np.zeros(2, 'f4')", "s", "s[:] = k"),
    ("s = np.zeros((2, 4), 'f4')[:, ::3]", "s[1]", "s[1] = k"),
    ("s = bytearray(1)", "s[0]", "s[0] = k"),
    ("s = None", "s.shape[0]", "s = np.zeros(k)"),
    ("s = Box()", "s.w", "s.w = gl.full(2, k)"),
    ("s = Box()", "s.w", "s.w = gl.arange(9)[k : k + 1]"),
    ("s = Box()", "int(s.w[0])", "s.w = gl.full(2, k)"),
    ("s = gl.zeros(9); row = s[3:5]", "row", "s[:] = k"),
    ("s = None", "eval('s')", "s = k"),
    ("s = None", "globals()['s']", "s = k"),
    ("@dataclass\nclass C: a: int; b: int\ns = C(0, 0)", "replace(s, b=1).a", "s.a = k"),
    ("s = Box(); inner = gl.jit(lambda: s.a)", "inner()", "s.a = k"),
    ("@functools.singledispatch\ndef g(x): pass\n"
     "def make(b):\n g.register(int, lambda x: b.a)\n return b\ns = make(Box())",
     "g(1)", "s.a = k"),
    ("a, b = Box(), Box(); s = a", "table[id(s)]",
     "s = a if k % 2 else b; table = {id(a): -1, id(b): -1, id(s): k}"),
    ("g = functools.cache(lambda b: b.a)", "g(s)", "s = Box(a=k)"),
    ("g = functools.cache(Box)", "g().a", "g().a = k"),
    ("g = functools.lru_cache(4)(lambda key: {}); g(0)", "g(1)['a']", "g(1)['a'] = k; g(0)"),
    ("g = functools.cache(lambda: np.zeros(2, 'f4'))", "g()", "g()[:] = k"),
    ("s = Box(); g = functools.cache(lambda: s.a)", "g()", "s.a = k; g.cache_clear(); g()"),
    ("s = Box(); g = functools.lru_cache(lambda: s.a)", "g()", "s.a = k; g.cache_clear()"),
    ("s = Box(); g = functools.lru_cache(0)(lambda: s.a)", "g()", "s.a = k"),
    ("", "jitted.a", "jitted.a = k"),
    ("class M(type):\n one = Box()\n def __call__(c): return c.one\nclass C(metaclass=M): pass",
     "C().a", "C().a = k"),
    ("class E(enum.Enum): one = 1", "E.one.a", "E.one.a = k"),
    ("class A(np.ndarray): pass\ns = np.ones(1).view(A)", "s.a", "s.a = k"),
    ("s = np.zeros(2, [('a', 'f4')])[1]", "s['a']", "s['a'] = k"),
    ("s = np.poly1d([1.0])", "s(0.0)", "s[0] = k"),
    ("s = np.polynomial.Polynomial([1.0])", "s(0.0)", "s.coef[0] = k"),
    ("s = configparser.ConfigParser(); s['p'] = {}", "s.getint('p', 'a')", "s['p']['a'] = str(k)"),
    ("s = logging.Logger('s')", "s.getEffectiveLevel()", "s.setLevel(k)"),
    ("b = Box(); s = weakref.WeakValueDictionary(b=b)", "s['b'].a", "b.a = k"),
    ("class C: pass\nb = C(); s = weakref.proxy(b)", "s.a", "C.a = k"),
    ("s = Box()", "len(dir(s)) - len(dir(Box))", "s.__dict__ = dict.fromkeys('abcde'[:k])"),
    ("s = queue.Queue()", "s.get()", "s.put(k)"),
    ("s = Box(); pool = futures.ThreadPoolExecutor(1)", "pool.submit(lambda: s.a).result()",
     "s.a = k"),
    ("s = io.StringIO('2\\n2\\n3\\n5\\n5\\n3\\n4')", "int(next(s))", ""),
]  # fmt: skip
MODULES = (argparse, configparser, contextvars, enum, functools, io, logging, queue, types, weakref)
MODULES += (futures,)
CLASSES = (ChainMap, UserDict, defaultdict, deque, dataclass, replace, Fraction, attrgetter)


@pytest.mark.parametrize(("start", "read", "change"), PLACES)
def test_a_change_shows(start, read, change):
    scope = globals() | {x.__name__: x for x in (*MODULES, *CLASSES)}
    exec(f"{start}\njitted = gl.jit(lambda x: x * ({read}))", scope)
    for k in (2, 2, 3, 5, 5, 3, 4):
        scope["k"] = k
        exec(change, scope)
        assert scope["jitted"](gl.ones(2)).tolist() == [k, k]


def test_a_number_that_changes_costs_one_more_trace(host, monkeypatch):
    model = Box(dt=0.5, n=1, gain=np.float32(1))
    jitted = gl.jit(lambda x, k: x * model.dt * model.gain + model.n // 2 + RATE + k)
    for k in range(30):
        model.dt, model.n, model.gain = k / 2, k, np.float32(k)
        monkeypatch.setattr(sys.modules[__name__], "RATE", 3 * k)
        assert jitted(gl.ones(1), k).item() == k * k / 2 + k // 2 + 4 * k
    assert host.stats().traces == 2


def test_another_tensor_or_object_of_the_same_kind_needs_no_trace(host):
    jitted = gl.jit(lambda model, x: x @ (model.w * 2))
    weights = [gl.arange(4.0).reshape(2, 2), gl.eye(2), gl.arange(4.0).reshape(2, 2).T]
    for w in [*weights, *(gl.full((2, 2), float(k)) for k in range(12)), *weights]:
        assert jitted(Box(w=w), gl.ones(2)).tolist() == (2 * w.numpy().sum(0)).tolist()
    assert host.stats().traces == 1


def test_state_that_the_function_does_not_read_may_change(host):
    settings, model, log = {"dt": 2.0}, Box(w=gl.ones(2), history=[]), []

    @gl.jit
    def function(x):
        log.append("traced")
        model.history.append("traced")
        return x * settings["dt"] * model.w

    for k in range(5):
        settings[f"other{k}"] = model.title = str(k)
        log.append(k)
        assert function(gl.ones(2)).tolist() == [2, 2]
    assert (host.stats().traces, log, model.history) == (1, [0, "traced", 1, 2, 3, 4], ["traced"])


def test_models_of_one_class_each_keep_their_work_on_weights(host):
    jitted = gl.jit(lambda model, x: x * (model.w @ model.w).sum(0))
    models, x = [Box(w=gl.asarray(np.eye(3, dtype="f4") * k)) for k in (1, 2, 3)], gl.arange(3.0)
    for model in models:
        jitted(model, x)
    before = host.stats().cpu_kernels
    assert [jitted(model, x).tolist()[1] for model in models] == [1, 4, 9]
    assert host.stats().cpu_kernels - before == 3


def test_a_tensor_that_a_cache_also_holds_is_not_taken_for_its_successor():
    table = functools.cache(lambda: gl.ones(2))
    model = Box(w=table())
    jitted = gl.jit(lambda: model.w + table())
    assert jitted().tolist() == [2, 2]
    model.w = gl.full(2, 5.0)
    assert jitted().tolist() == [6, 6]


GENERATOR, LEGACY, PYTHONS = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
BOUND = GENERATOR.random


@pytest.mark.parametrize(
    "draw",
    [
        lambda: GENERATOR.random(2),
        lambda: BOUND(),
        lambda: LEGACY.rand(),
        lambda: PYTHONS.gauss(0, 1),
        lambda: random.random(),
        lambda: random.randrange(5),
        lambda: np.random.rand(2),
        lambda: np.random.default_rng().random(),
        lambda: np.random.RandomState().rand(),
        lambda: np.random.RandomState(None).rand() + np.random.RandomState(1).rand(),
        lambda: np.random.RandomState(np.random.PCG64()).rand(),
        lambda: [(x.rand(), x.seed(1))[0] for x in [np.random.RandomState()]][0],  # noqa: RUF015
        lambda: random.Random().random(),
        lambda: random.SystemRandom().random(),
    ],
)
def test_a_draw_from_pythons_or_numpys_generators_is_refused(draw):
    with pytest.raises(ValueError, match=r"gl\.random"):
        gl.jit(lambda x: x + draw())(gl.ones(2))


def test_a_generator_that_the_function_seeds_itself_is_a_constant():
    def function(x):
        x = x + np.random.RandomState(settings.seed).rand(2)
        return x + np.random.default_rng(1).random(2) + random.Random(1).random()

    settings = Box(seed=3)
    assert gl.vmap(function)(gl.ones((1, 2))).tolist() == [function(gl.ones(2)).tolist()]
    assert gl.jit(function)(gl.ones(2)).tolist() == function(gl.ones(2)).tolist()


@pytest.mark.parametrize(
    "items", [itertools.count(), itertools.cycle([1]), iter([1, 2]), (x for x in range(9))]
)
def test_taking_from_an_iterator_is_refused(items):
    with pytest.raises(ValueError, match="iterator items"):
        gl.jit(lambda x: x + next(items))(gl.ones(2))
    with pytest.raises(ValueError, match="iterator items"):
        gl.jit(lambda x: x + sum(itertools.islice(items, 1)))(gl.ones(2))


def test_the_clock_is_read_at_each_call():
    jitted = gl.jit(lambda: time.perf_counter_ns())
    assert jitted() < time.perf_counter_ns() < jitted()


@pytest.mark.parametrize(
    "read",
    [
        lambda: datetime.datetime.now(),
        lambda: next(iter(datetime.datetime.now, None)),
        lambda: next(iter(time.time, None)),
        lambda: uuid.uuid4(),
        lambda: os.urandom(16),
    ],
)
def test_other_values_from_outside_are_read_at_each_call(read):
    jitted = gl.jit(read)
    first = jitted()
    time.sleep(0.02)
    assert jitted() != first


@pytest.mark.parametrize(
    "read", [lambda path: float(path.read_text()), lambda path: float(np.loadtxt(path))]
)
def test_a_file_is_read_at_each_call(read, tmp_path):
    path, jitted = tmp_path / "gain.txt", gl.jit(lambda x: x * read(path))
    for gain in (2, 3, 4):
        path.write_text(str(gain))
        assert jitted(gl.ones(1)).item() == gain


@pytest.mark.parametrize(
    "read",
    [
        lambda name: np.lib.format.open_memmap(name, "r")[0],
        lambda name: np.memmap(name, np.uint8, "r")[-1],
        lambda name: np.lib.npyio.DataSource().exists(name + "3") + np.uint8(2),
        lambda name: gnp.load(name)[0],
        lambda name: gnp.fromfile(name, np.uint8)[-1],
        lambda name: pathlib.Path(name).read_bytes()[-1],
        lambda name: len([*pathlib.Path(name).parent.glob("*npy?")]) + 1,
    ],
)
def test_a_file_that_any_library_function_reads_is_read_at_each_call(read, tmp_path):
    name, jitted = str(tmp_path / "gain.npy"), gl.jit(lambda x: x * read(name))
    for gain in (2, 3):
        np.save(name, np.uint8([gain]))
        (tmp_path / f"gain.npy{gain}").touch()
        assert [jitted(gnp.ones(1)).item() for _ in range(2)] == [gain] * 2


def test_paths_and_steady_answers_cost_no_trace_and_may_change(host, monkeypatch):
    settings = Box(folder=pathlib.Path("ab"))

    @gl.jit
    def step(x):
        assert os.getpid() and threading.get_ident() and datetime.time(1).hour
        return x * len((settings.folder / "c").parent.name) * os.cpu_count(), settings.folder / "c"

    for folder in ("ab", "ab", "abc", "abc"):
        settings.folder = pathlib.Path(folder)
        y, path = step(gl.ones(1))
        assert (y.item(), path) == (len(folder) * os.cpu_count(), settings.folder / "c")
    assert host.stats().traces == 2


def test_a_named_entry_of_sys_modules_is_followed_with_no_trace_for_each_call(host, monkeypatch):
    @gl.jit
    def step(x):
        if "plugin" not in sys.modules:
            return x * (sys.modules.get("plugin") is None)
        return x * sys.modules["plugin"].gain * (sys.modules[__name__].RATE // RATE)

    assert [step(gl.ones(1)).item() for _ in range(3)] == [1] * 3
    assert host.stats().traces == 1
    plugin = types.ModuleType("plugin")
    monkeypatch.setitem(sys.modules, "plugin", plugin)
    for plugin.gain in (2, 3, 4, 5, 6):
        assert step(gl.ones(1)).item() == plugin.gain
    assert host.stats().traces == 3


def test_a_file_is_written_at_each_call(tmp_path):
    path = str(tmp_path / "saved.npy")
    jitted = gl.jit(lambda: np.save(path, [1]))
    for _ in range(3):
        jitted()
        os.remove(path)


def test_the_command_line_is_read_at_each_call(monkeypatch):
    jitted = gl.jit(lambda x: x * float(sys.argv[1]))
    for gain in (2, 3, 4):
        monkeypatch.setattr(sys, "argv", ["program", str(gain)])
        assert jitted(gl.ones(1)).item() == gain


@pytest.mark.parametrize("make", [ctypes.c_int, lambda n: multiprocessing.Value("i", n)])
def test_raw_memory_is_read_and_written_at_each_call(make):
    gain = make(0)

    @gl.jit
    def step(x):
        gain.value += 1
        return x * gain.value

    assert [step(gl.ones(1)).item() for _ in range(3)] == [1, 2, 3]


def test_an_object_of_a_compiled_package_is_read_at_each_call():
    variable = pytest.importorskip("kiwisolver").Variable()  # which Matplotlib brings
    jitted = gl.jit(lambda x: x * variable.context())
    for gain in (2, 3, 4):
        variable.setContext(gain)
        assert jitted(gl.ones(1)).item() == gain


# As in PLACES, after the package that each needs.
HIDDEN_PLACES = [
    ("sqlite3", "s = sqlite3.connect(':memory:')", "s.execute('pragma user_version').fetchone()[0]",
     "s.execute(f'pragma user_version = {k}')"),
    ("sqlite3", "from sqlite3 import Connection as C; name = str(folder / 'db')",
     "C(name).execute('pragma user_version').fetchone()[0]",
     "C(name).execute(f'pragma user_version = {k}')"),
    ("decimal", "", "decimal.getcontext().prec", "decimal.setcontext(decimal.Context(prec=k))"),
    ("decimal", "from decimal import getcontext", "getcontext().prec",
     "decimal.setcontext(decimal.Context(prec=k))"),
    ("queue", "s = queue.Queue()", "s.qsize()", "s.queue = [0] * k"),
    ("os", "", "sum(os.path.isdir(f'{str_folder}/{n}') for n in range(9))",
     "[(os.mkdir if n < k else os.rmdir)(folder / str(n)) for n in range(9) "
     "if (folder / str(n)).exists() != (n < k)]"),
    ("os", "", "len([*folder.iterdir()])",
     "[x.unlink() for x in folder.iterdir()]; [(folder / str(n)).touch() for n in range(k)]"),
    ("os", "", "int(os.readlink(str_folder + '/link'))",
     "(folder / 'link').unlink(True); (folder / 'link').symlink_to(str(k))"),
    ("os", "", "os.lstat(str_folder + '/a').st_size", "(folder / 'a').write_text('.' * k)"),
    ("os", "", "[*map(os.stat, [str_folder + '/a'])][0].st_size",
     "(folder / 'a').write_text('.' * k)"),
    ("os", "s = functools.partial(os.stat, folder / 'a')", "s().st_size",
     "(folder / 'a').write_text('.' * k)"),
    ("os", "", "sum(os.access(f'{str_folder}/{n}', os.F_OK) for n in range(9))",
     "[x.unlink() for x in folder.iterdir()]; [(folder / str(n)).touch() for n in range(k)]"),
    ("os", "size = len(os.environ)", "len(os.environ) - size",
     "[patch.delenv(f'A_{n}', False) for n in range(9)]; "
     "[patch.setenv(f'A_{n}', '.') for n in range(k)]"),
    ("os", "", "sum(map(len, dict(os.environ).get('GAIN', '')))", "patch.setenv('GAIN', '.' * k)"),
    ("io", "s = io.StringIO(); read = s.getvalue", "len(read())",
     "s.seek(0); s.truncate(); s.write('.' * k)"),
    ("time", "", "time.timezone", "patch.setattr(time, 'timezone', k)"),
    ("sys", "", "len(sys.prefix)", "patch.setattr(sys, 'prefix', '.' * k)"),
    ("sys", "patch.setattr(sys, 'path', [*sys.path, ''])", "len(sys.path[-1])",
     "sys.path[-1] = '.' * k"),
    ("threading", "", "len(threading.current_thread().name)",
     "patch.setattr(threading.current_thread(), 'name', '.' * k)"),
    ("numpy", "", "np.fromregex(str_folder + '/a', '(.)', [('a', int)])['a'][0]",
     "(folder / 'a').write_text(str(k))"),
    ("PIL.Image", "s = PIL.Image.new('L', (1, 1))", "s.getpixel((0, 0))", "s.putpixel((0, 0), k)"),
    ("PIL.Image", "s = PIL.Image.new('L', (1, 1))", "np.array(s)[0]", "s.putpixel((0, 0), k)"),
    ("PIL.Image", "s = Box(ab=PIL.Image.new('L', (1, 1))); name = 'a'",
     "getattr(s, name + 'b').getpixel((0, 0))", "s.ab.putpixel((0, 0), k)"),
    ("matplotlib.lines", "s = matplotlib.lines.Line2D([], [])", "s.get_linewidth()",
     "s.set_linewidth(k)"),
    ("matplotlib", "s = matplotlib.RcParams()", "s['font.size']", "s['font.size'] = k"),
    ("torch", "s = torch.nn.Linear(1, 1)", "s.bias.item()", "s.bias.data[:] = k"),
]  # fmt: skip


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(("module", "start", "read", "change"), HIDDEN_PLACES)
def test_a_change_inside_a_library_shows(module, start, read, change, tmp_path, monkeypatch):
    pytest.importorskip(module)
    scope = globals() | {"folder": tmp_path, "str_folder": str(tmp_path), "patch": monkeypatch}
    exec(f"import {module}\n{start}\njitted = gl.jit(lambda x: x * ({read}))", scope)
    with decimal.localcontext():
        for k in (2, 2, 3, 5, 5, 3, 4):
            scope["k"] = k
            exec(change, scope)
            assert scope["jitted"](gl.ones(2)).tolist() == [k, k]


def test_libraries_that_hide_nothing_or_go_unused_cost_no_trace(host):
    logger, lock = logging.getLogger("step"), threading.Lock()
    model = Box(picture=pytest.importorskip("PIL.Image").new("L", (1, 1)), gain=Fraction(2))

    @gl.jit
    def step(x):
        with lock, np.errstate(all="ignore"):
            logger.debug("step")
            return x[np.s_[:2]] * math.prod(itertools.repeat(float(model.gain), 2))

    assert [step(gl.ones(3)).tolist() for _ in range(4)] == [[4, 4]] * 4
    assert host.stats().traces == 1


def test_system_calls_that_read_nothing_or_are_not_made_cost_no_trace(host):
    verbose = False

    @gl.jit
    def step(x):
        if verbose:
            print(time.time(), os.getcwd(), file=sys.stderr)
        name = os.path.basename(os.path.join("a", os.environ.get("UNSET_NAME", "bc")))
        return x * len(name) * datetime.timedelta(seconds=2).total_seconds() + sys.float_info.min

    assert [step(gl.ones(1)).item() for _ in range(4)] == [4] * 4
    assert host.stats().traces == 1


def test_einops_is_traced_only_until_its_caches_are_full(host):
    einops = pytest.importorskip("einops.array_api")
    jitted = gl.jit(lambda x: einops.rearrange(2 * x, "n -> n 1"))
    assert [jitted(gnp.ones(2)).tolist() for _ in range(6)] == [[[2], [2]]] * 6
    assert host.stats().traces <= 2


def test_a_mapped_file_is_read_at_each_call():
    with mmap.mmap(-1, 1) as memory:
        jitted = gl.jit(lambda x: x * memory[0])
        for memory[0] in (2, 3, 4):
            assert jitted(gl.ones(1)).item() == memory[0]


@pytest.mark.parametrize(
    "read",
    [
        lambda x: pickle.loads(pickle.dumps(x)).gain,
        lambda x: len(json.dumps(x, default=vars)),
        lambda x: len(repr(x)),
        lambda x: len(f"{x}"),
        lambda x: x == types.SimpleNamespace(gain=30),
    ],
)
def test_attributes_that_compiled_code_reads(read):
    settings = types.SimpleNamespace()
    jitted = gl.jit(lambda x: x * read(settings))
    for settings.gain in (2, 30, 400, 30):
        assert jitted(gl.ones(1)).item() == read(settings)


def test_a_draw_from_pytorchs_generator_is_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(ValueError, match=r"gl\.random"):
        gl.jit(lambda x: x + torch.rand(2).numpy())(gl.ones(2))


def test_a_cache_may_gain_entries_that_the_function_does_not_use(host):
    table = functools.lru_cache(lambda n: gl.arange(n))
    jitted = gl.jit(lambda x: x + table(2))
    for n in range(3, 9):
        assert jitted(gl.ones(2)).tolist() == [1, 2]
        table(n)
    table(2)[:] = 5
    assert (jitted(gl.ones(2)).tolist(), host.stats().traces) == ([6, 6], 2)


def test_a_cache_that_a_trace_fills_gets_real_values():
    model, table = Box(), functools.cache(lambda size: gl.full(size, model.gain))
    jitted = gl.jit(lambda x: x * table(x.size))
    for model.gain in (1, 2, 3):
        x = gl.ones(model.gain)
        assert jitted(x).tolist() == jitted(x).tolist() == [model.gain] * x.size
    assert table(3).tolist() == [3, 3, 3]


def test_items_of_an_argument_that_the_function_never_names_may_change(host):
    jitted = gl.jit(lambda batch: 2 * batch["x"])
    for k in range(4):
        assert jitted({"x": np.full(1, k), "path": f"{k}.png"}).tolist() == [2 * k]
    assert host.stats().traces == 1


def test_state_may_be_kept_by_the_ids_of_arguments(host):
    totals, tensors = defaultdict(int), [gl.zeros(1), gl.zeros(1)]

    @gl.jit
    def update(x, change):
        totals[id(x)] = totals[id(x)] + change
        x += totals[id(x)]

    for _ in range(10):
        update(tensors[0], gl.ones(1))
        update(tensors[1], gl.full(1, 2.0))
    assert ([x.item() for x in tensors], [*totals]) == ([55, 110], [*map(id, tensors)])
    assert host.stats().traces == 4  # for each tensor, without its total and with it
    assert "id" not in globals()


def test_a_function_that_keeps_retracing_warns_once_with_the_cause():
    model = Box()
    jitted = gl.jit(lambda x: x[: model.count].sum())
    with pytest.warns(UserWarning, match="Python needs the value of model.count") as caught:
        for model.count in range(40):
            assert jitted(gl.ones(40)).item() == model.count
    assert [x.filename for x in caught] == [__file__]


def test_a_profiler_carries_on_after_a_trace():
    def afterwards():
        pass

    with cProfile.Profile() as profile:
        gl.jit(lambda x: x + 1)(gl.ones(2))
        afterwards()
    assert afterwards.__code__ in [entry.code for entry in profile.getstats()]


def test_a_change_that_another_thread_makes_during_the_trace_is_not_replayed():
    model, started, changed = Box(dt=1.0), threading.Event(), threading.Event()

    def change():
        started.wait()
        model.dt = 2.0
        changed.set()

    @gl.jit
    def function(x):
        started.set()
        changed.wait()
        return x * model.dt

    thread = threading.Thread(target=change)
    thread.start()
    assert function(gl.ones(1)).item() == 2
    thread.join()
    model.dt = 3.0
    assert (function(gl.ones(1)).item(), model.dt) == (3, 3)


def test_a_module_that_the_function_imports_is_followed(tmp_path, monkeypatch):
    (tmp_path / "late_settings.py").write_text("GAIN = 2")
    monkeypatch.syspath_prepend(tmp_path)

    @gl.jit
    def function(x):
        from late_settings import GAIN

        return x * GAIN

    assert function(gl.ones(1)).item() == 2
    for gain in (3, 4):
        sys.modules["late_settings"].GAIN = gain
        assert function(gl.ones(1)).item() == gain
    del sys.modules["late_settings"]


def test_a_library_that_the_function_is_first_to_import_is_read_at_each_call(monkeypatch):
    monkeypatch.delitem(sys.modules, "decimal")

    @gl.jit
    def function(x):
        from decimal import getcontext

        return x * getcontext().prec

    with decimal.localcontext() as context:
        for context.prec in (2, 3, 4):
            assert function(gl.ones(1)).item() == context.prec


def test_a_captured_tensor_is_read_by_kept_work_and_by_each_call(any_backend):
    w = gl.asarray(np.arange(4, dtype="f4").reshape(2, 2))
    jitted = gl.jit(lambda x: x @ w + w.sum(0))
    assert [jitted(gl.full(2, k)).tolist() for k in (1.0, 2.0)] == [[4, 8], [6, 12]]


def test_the_environment_an_event_and_a_data_frame(monkeypatch, host):
    frame = pytest.importorskip("pandas").DataFrame({"gain": [1.0], "name": ["a"]})
    event = threading.Event()
    jitted = gl.jit(lambda: (os.getenv("JIT_GAIN"), event.is_set(), float(frame["gain"][0])))
    assert jitted() == jitted() == (None, False, 1)
    monkeypatch.setenv("JIT_GAIN", "2")
    assert jitted() == ("2", False, 1)
    event.set()
    assert jitted() == ("2", True, 1)
    frame.loc[0, "gain"] = 3
    assert (jitted(), host.stats().traces) == (("2", True, 3), 4)
