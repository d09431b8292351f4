"""Writes random programs, running each statement on NumPy to learn what the next may do."""

import random

import numpy as np

from glbackend.core.dtypes import ALL
from tests.fuzzer.running import CASES, LAYOUTS, numpy_scope, run_on_numpy

DTYPES = [*sorted(dtype.name for dtype in ALL), *["float32"] * 5, "float64"]
SIZES = [2, 3, 4, 5, 7, 8, 9, 12, 17, 33, 70]
SHIFTS = [":-2", "1:-1", "2:"]
PRODUCTS = ("multiply", "square", "abs", "sign")
SIGN_READERS = ("copysign", "signbit")


class Writer:
    """`structure` seeds what decides the shaders, and `variant` the sizes and values in them."""

    def __init__(self, structure, variant, backend, max_elements):
        self.form = random.Random(structure)
        self.sizes = random.Random(f"{structure}/{variant}")
        self.max_elements = max_elements
        self.scope = numpy_scope(backend)
        self.on_numpy = backend._engine.settings.mode == "cpu"
        device = backend._engine.device
        self.capacity = 1 << 30 if device is None else device.target.capacity
        self.program = []
        self.names = []

    def write(self, dtypes=DTYPES):
        self.new(
            self.form.choice(dtypes), self.shape(self.form.choice([0, 1, 2, 2, 2, 3, 3, 4, 6]))
        )
        steps = [self.op] * 5 + [self.view] * 3 + [self.move, self.reduce, self.store] * 2
        steps += [self.pad, self.join, self.stencil, self.boundaries, self.statistics, self.twins]
        steps += [self.order]
        for _ in range(self.form.randint(2, 6)):
            name = self.form.choice([self.names[-1]] * 4 + self.names)
            self.form.choice([*steps, self.product])(name, self.scope[name])
            if self.form.random() < 0.05:
                self.run(f"realize({name})")

    def add_heavy_step(self):
        """Now and then, end with a kernel that only large arrays reach."""
        x = self.scope[self.names[-1]]
        if x.size and x.dtype.kind in "iuf" and self.max_elements >= 600:
            heavy = [self.quantized, self.deviation, self.large_product]
            if step := self.form.choices([*heavy, None], [4, 3, 1, 24])[0]:
                step(f"small(xp.astype(small({self.names[-1]}), xp.float32))", x)

    def run(self, statement):
        self.program.append(statement)
        run_on_numpy(statement, self.scope)

    def define(self, expression):
        name = f"v{len(self.names)}"
        self.run(f"{name} = {expression}")
        self.names.append(name)
        value = self.scope[name]
        if "data(" not in expression:  # what the shrinker may put in its place
            self.program[-1] += f"  # fresh(data('{value.dtype}', {value.shape}, 0, 'C'))"
        return name

    def shape(self, rank):
        shape, room = [], self.max_elements
        for axis in range(rank):
            fitting = [size for size in SIZES if size << (rank - 1 - axis) <= room] or [1]
            shape.append(self.form.choices([None, 1, 0], [50, 6, 1])[0])
            if shape[-1] is None:
                shape[-1] = self.sizes.choice(fitting)
            room //= max(shape[-1], 1)
        self.form.shuffle(shape)
        return tuple(shape)

    def data(self, dtype, shape):
        seed, layout = self.sizes.randrange(10**6), self.sizes.choice(list(LAYOUTS))
        return f"fresh(data('{dtype}', {shape}, {seed}, '{layout}'))"

    def new(self, dtype, shape):
        return self.define(self.data(dtype, shape))

    def beside(self, name, x, dtype):
        """An expression of `dtype` that broadcasts to the shape of the variable `name`."""
        kind = self.form.choice(["scalar", "same", "flipped", "transposed", "broadcast", "data"])
        if kind == "scalar":
            return f"np.{np.dtype(dtype).name}({self.sizes.choice([0, 1, 2, 3, 100])})"
        if kind in ("same", "flipped") and dtype == x.dtype:
            return name if kind == "same" or not x.ndim else f"xp.flip({name})"
        if kind == "transposed":
            return f"{self.data(dtype, x.shape[::-1])}.T"
        kept = x.shape[self.form.randint(0, x.ndim) :] if kind == "broadcast" else x.shape
        return self.data(dtype, tuple(self.form.choice([size, size, 1]) for size in kept))

    def indices(self, size, shape):
        chosen = np.random.default_rng(self.sizes.randrange(10**6)).integers(-size, size, shape)
        dtype = self.form.choice(["int32", "int32", "int64"])
        return f"xp.asarray({chosen.tolist()}, dtype=xp.{dtype})"

    def key(self, x):
        parts = []
        for size in x.shape:
            kind = self.form.choice([":", ":", "::-1", "slice", "slice", "index"])
            start, step = self.sizes.randint(0, size // 3), self.form.choice([1, 1, 2, -1, -3])
            bounds = (
                f"{start}:{size - self.sizes.randint(0, size // 3)}" if step > 0 else f":{start}"
            )
            index = str(self.sizes.randrange(-size, size)) if size else ":"
            parts += ["None"] * (self.form.random() < 0.05)
            parts.append({"slice": f"{bounds}:{step}", "index": index}.get(kind, kind))
        return ", ".join([*parts, "..."])

    def op(self, name, x):
        fitting = [case for case in CASES.values() if case.dtype == x.dtype]
        if self.on_numpy and x.dtype.kind in "fc":  # whose last bit can depend on the strides
            inexact = PRODUCTS if x.dtype.kind == "c" else ()
            fitting = [x for x in fitting if not x.op.ulp and x.op.name not in inexact]
        chosen = self.form.choice(sorted({case.op.name for case in fitting}))
        case = self.form.choice([case for case in fitting if case.op.name == chosen])
        inputs = [self.beside(name, x, dtype) for dtype in case.input_dtypes]
        inputs[self.form.randrange(case.op.conditions, case.op.arity)] = name
        if chosen in SIGN_READERS and x.dtype.kind == "f":
            inputs = [f"no_nan({value})" for value in inputs]
        keywords = [
            f"{key}=np.{value!r}" if isinstance(value, np.dtype) else f"{key}={value!r}"
            for key, value in self.sizes.choice(case.keywords).items()
        ]
        self.define(f"op('{case}', {', '.join(inputs + keywords)})")

    def view(self, name, x):
        order = tuple(self.form.sample(range(x.ndim), x.ndim))
        choices = [f"{name}[{self.key(x)}]"] * 3 + [f"xp.permute_dims({name}, {order})"] * 2
        choices += [f"xp.reshape({name}, {tuple(x.shape[axis] for axis in order)})"]
        choices += [f"xp.reshape({name}, ({x.size},))", f"xp.broadcast_to({name}, {(2, *x.shape)})"]
        self.define(self.form.choice(choices))

    def move(self, name, x):
        if not x.ndim or not x.size:
            self.define(f"fresh(xp.stack([{name}, {name}]))")
            return
        axis = self.form.randrange(x.ndim)
        size, other = x.shape[axis], self.data(x.dtype, x.shape)
        along = (*x.shape[:axis], 2, *x.shape[axis + 1 :])
        choices = [
            f"xp.concat([{name}, {other}, xp.flip({name})], axis={axis})",
            f"xp.stack([{name}, {other}], axis={axis})",
            f"xp.roll({name}, {self.sizes.randint(-9, 9)}, axis={axis})",
            f"xp.repeat({name}, 2, axis={axis})",
            f"xp.tile({name}, (2,))",
            f"xp.take({name}, {self.indices(size, 3)}, axis={axis})",
            f"xp.take_along_axis({name}, {self.indices(size, along)}, axis={axis})",
            f"{name}[{':, ' * axis}{self.indices(size, (2, 2))}]",
            *[f"xp.tril({name}, k={self.sizes.randint(-2, 2)})"] * (x.ndim > 1),
        ]
        self.define(f"fresh({self.form.choice(choices)})")

    def reduce(self, name, x):
        axes = tuple(self.form.sample(range(x.ndim), self.form.randint(min(1, x.ndim), x.ndim)))
        over = f"axis={axes}, keepdims={self.form.random() < 0.5}"
        total = {"f": "float32", "u": "uint32"}.get(x.dtype.kind, "int32")
        if x.dtype.itemsize > 4:
            total = x.dtype.name
        elif self.form.random() < 0.2:
            total = total.replace("32", "64")
        whole, with_nan = f"small({name})", f"small({name}, keep_nan=True)"
        choices = [f"xp.sum({with_nan}, {over}, dtype=xp.{total}) + 0"] * 2
        choices += [f"xp.{function}({whole}, {over})" for function in ("any", "all")]
        choices += [f"xp.astype(xp.asarray(xp.count_nonzero({whole}, {over})), xp.int32)"]
        if x.dtype.kind in "iu":
            choices += [f"xp.prod({name} | 1, {over}, dtype=xp.{total})"]
        if x.ndim:
            choices += [f"xp.cumulative_sum({with_nan}, axis={axes[0]}, dtype=xp.{total}) + 0"]
        if x.ndim and x.size and x.dtype.kind != "c":
            choices += [f"xp.{function}({with_nan}, {over})" for function in ("min", "max")]
            choices += [f"xp.sort({with_nan}, axis={axes[0]}, stable=True)"]
            places = [f"xp.arg{end}({with_nan}, axis={axes[0]})" for end in ("min", "max")]
            places += [f"xp.argsort({with_nan}, axis={axes[0]}, stable=True)"]
            choices += [f"xp.astype(xp.asarray({place}), xp.int32)" for place in places]
        self.define(f"fresh({self.form.choice(choices)})")

    def order(self, name, x):
        """Selections and sums into bins, of lines that may be repeated to span many tiles."""
        if not x.size or x.dtype.kind == "c":
            return
        axis, lines = self.form.randrange(2), self.form.choice([1, 1, 2])
        length = self.form.choice([40, 1100, 4200, 33_000, 66_000]) + self.sizes.randrange(99)
        if lines * length * 16 > self.capacity:
            length = self.sizes.randrange(1, 40)
        shape = (length, lines) if axis == 0 else (lines, length)
        repeated = f"xp.tile(xp.reshape({name}, (-1,)), ({-(-lines * length // x.size)},))"
        long = f"xp.reshape({repeated}[:{lines * length}], {shape})"
        place, bins = self.sizes.randrange(length), self.sizes.choice(SIZES)
        choices = [
            f"top_k({long}, {min(self.sizes.choice([1, 9, 600]), length)}, {axis})",
            f"xp.sort({long}, axis={axis}, stable=True)[{':, ' * axis}::{length // 9 + 1}]",
            f"either_zero(partitioned({long}, {place}, {axis}))",
        ]
        if x.dtype.kind != "b":
            fractions = [self.sizes.random() for _ in range(self.form.choice([1, 5]))]
            choices += [f"either_zero(numpy.quantile({long}, {fractions}, {axis}, method='lower'))"]
        if x.dtype.kind in "iu" or x.dtype.itemsize > 2:
            base = self.data(x.dtype, (bins, lines) if axis == 0 else (lines, bins))
            at = f"xp.astype({self.data('uint16', (length,))}, xp.int32) % {bins}"
            choices += [f"added(small({base}), {at}, small({long}, keep_nan=True), {axis})"] * 2
        self.define(f"fresh({self.form.choice(choices)})")

    def along(self, x):
        """An axis of `x`, its size, and what comes before a subscript of that axis."""
        axis = self.form.randrange(x.ndim)
        return axis, x.shape[axis], ":, " * axis

    def pad(self, name, x):
        if not x.ndim or not x.size or x.size > self.max_elements:
            return
        mode = self.form.choice(["constant", "reflect", "edge", "wrap"])
        padded = x.shape[-self.form.randint(1, min(2, x.ndim)) :]
        widths = [[self.sizes.randint(0, min(size - 1, 4)) for _ in "ab"] for size in padded]
        self.define(f"fresh(pad({name}, {[[0, 0]] * (x.ndim - len(padded)) + widths}, '{mode}'))")

    def join(self, name, x):
        """A concat of slices of one array, which may or may not be a single index map."""
        if not x.ndim or not x.size:
            return
        axis, size, before = self.along(x)
        parts = []
        for _ in range(self.form.choice([2, 2, 3, 3, 4, 6])):
            start, step = self.sizes.randrange(size), self.form.choice([1, 1, 1, -1, 2])
            source = self.form.choice([name] * 5 + [f"xp.flip({name})"])
            parts.append(f"{source}[{before}{start}::{step}]")
        self.define(f"fresh(xp.concat([{', '.join(parts)}], axis={axis}))")

    def stencil(self, name, x):
        """Shifted reads of one array, written back or kept."""
        if not x.ndim or min(x.shape) < 3 or x.dtype.kind == "b":
            return
        if self.form.random() < 0.3:
            shifts = [(self.sizes.randint(-4, 4), self.along(x)[0]) for _ in range(3)]
            taps = [f"xp.roll(small({name}), {shift}, axis={axis})" for shift, axis in shifts]
            self.define(f"fresh({' + '.join(taps)})")
            return
        axes = range(x.ndim)[-self.form.randint(1, 2) :]
        keys = [", ".join(["...", *self.sizes.choices(SHIFTS, k=len(axes))]) for _ in range(4)]
        taps = [f"small({name}[{key}])" for key in keys[1:]]
        if x.flags.writeable and self.form.random() < 0.6:
            self.run(f"{name}[{keys[0]}] = {' + '.join(taps)}")
        else:
            self.define(f"fresh({' + '.join(taps)})")

    def boundaries(self, name, x):
        """Several writes in a row, of constants and of the array's own slices."""
        if not x.ndim or not x.size or not x.flags.writeable:
            return
        for _ in range(self.form.randint(1, 6)):
            _, size, before = self.along(x)
            target, source = (f"{name}[{before}{self.sizes.randrange(size)}, ...]" for _ in "ab")
            self.run(f"{target} = {self.form.choice([source, source, '1'])}")

    def statistics(self, name, x):
        """Reductions of the same lines, of which the later read the earlier."""
        if not x.ndim or not x.size or x.dtype.kind == "c" or x.dtype.itemsize < 4:
            return
        first = self.form.randrange(x.ndim)
        axes = tuple(range(first, self.form.randint(first + 1, x.ndim)))
        over, total = f"axis={axes}, keepdims=True", f"dtype=xp.{x.dtype}"
        value = self.define(f"fresh(small({name}, keep_nan=True))")
        lines = [f"xp.max({value}, {over})", f"xp.min({value}, {over}) * 2"]
        lines = self.define(f"fresh({self.form.choice(lines)})")
        for _ in range(self.form.randint(1, 2)):
            value = self.define(
                f"fresh(small({value} - {lines}, keep_nan=True))"
                if self.form.random() < 0.3
                else f"fresh({value} - {lines})"
            )
            summed = f"xp.sum(small({value}, keep_nan=True), {over}, {total})"
            after = self.form.choice(["0", lines, f"xp.flip({lines})"])
            lines = self.define(f"fresh(small({summed} + {after}, keep_nan=True))")
        self.define(f"fresh({value} + {lines})")

    def twins(self, name, x):
        """Several results of one shape, computed together."""
        for _ in range(self.form.randint(2, 3)):
            self.op(name, x)
        self.run(f"realize({', '.join(self.form.sample(self.names[-3:], 2))}, {self.names[-1]})")

    def product(self, name, x):
        if not x.ndim or x.dtype.kind == "b" or (x.dtype == np.float16 and x.shape[-1] > 500):
            return
        if x.ndim >= 2 and x.dtype.kind == "f" and self.form.random() < 0.4:
            self.attention(name, x)
            return
        columns = self.sizes.choice(SIZES[:6])
        if x.ndim >= 3 and x.size and x.dtype.itemsize >= 4 and self.form.random() < 0.5:
            images = f"xp.reshape(small({name}), (-1, *{x.shape[-3:]}))"
            taps = [self.sizes.randint(1, min(3, size)) for size in x.shape[-2:]]
            filters = f"small({self.data(x.dtype, (columns, x.shape[-3], *taps))})"
            self.define(f"fresh(conv2d({images}, {filters}, {self.sizes.randint(1, 2)}) + 0)")
            return
        right = self.form.choice([(x.shape[-1],), (columns, x.shape[-1]), (x.shape[-1], columns)])
        turn = "" if right[0] == x.shape[-1] else ".T"
        self.define(f"fresh(small({name}, True) @ small({self.data(x.dtype, right)}){turn} + 0)")

    def attention(self, name, x):
        """`name` is the queries, or the keys and values if they are few."""
        lines = self.sizes.choice(SIZES)
        batch = tuple(self.form.choice([size, size, 1]) for size in x.shape[:-2])
        other = f"small({self.data(x.dtype, (*batch, lines, x.shape[-1]))})"
        heads, scores = [f"small({name})", other, f"xp.flip({other})"], (x.shape[-2], lines)
        if x.shape[-2] <= max(SIZES) and self.form.random() < 0.5:
            heads, scores = [other, f"small({name})", f"small(-{name})"], scores[::-1]
        shape = (*batch, *[self.form.choice([size, size, 1]) for size in scores])
        masks = [self.data("bool", shape), f"small({self.data(x.dtype, shape[::-1])}).T * 256"]
        length = f"xp.astype({self.data('uint8', batch)}, xp.int32) % {scores[1] + 1}"
        options = [f"attn_mask={mask}" for mask in masks] + ["is_causal=True", "is_causal=False"]
        options = [self.form.choice(options), *[f"key_length={length}"] * self.form.randint(0, 1)]
        self.define(f"fresh(attention({', '.join(heads + options)}))")

    def cycled(self, values, x, shape):
        """Fill `shape` with the elements of `values`, which is shaped like `x`."""
        size = int(np.prod(shape))
        flat = f"xp.tile(xp.reshape({values}, (-1,)), ({-(-size // x.size)},))"
        return f"xp.reshape({flat}[:{size}], {shape})"

    def quantized(self, values, x):
        """A vector times 4-bit weights, with a scale for each block."""
        columns, blocks = self.sizes.choice(SIZES[4:]), self.sizes.choice(SIZES[:7])
        block = self.form.choice([6, 8, 32, 64])
        packed = self.new("uint8", (columns, blocks, block // 2))
        levels = f"xp.astype(xp.stack([{packed} & 15, {packed} >> 4], axis=-1), xp.float32)"
        scales = f"small({self.data('float32', (columns, blocks, 1, 1))})"
        weight = f"xp.reshape(({levels} - 8) * {scales}, ({columns}, -1)).T"
        self.define(f"fresh({self.cycled(values, x, (blocks * block,))} @ {weight} + 0)")

    def deviation(self, values, x):
        """A variance of long lines. Each value has its opposite nearby, so it is exact."""
        lines = self.sizes.choice([1, 2, 5])
        signs = "xp.asarray([[1.0], [-1.0]], dtype=xp.float32)"
        near = f"{self.cycled(values, x, (lines, 1, 1, 1, 2048))} * {signs}"
        far = f"{self.cycled(values, x, (lines, 2, 1, 1))} * {signs}"
        long = f"xp.reshape({near} + ({far})[..., None], ({lines}, -1))"
        self.define(f"fresh(xp.var({long}, axis=1))")

    def large_product(self, values, x):
        """Samples of a product that gets a GPU's largest tiles."""
        rows, columns = (self.sizes.choice([1407, 1408, 1532]) + 128 * at for at in (0, 1))
        inner = self.sizes.choice([60, 64, 68])
        right = f"small({self.data('float32', (inner, columns))})"
        self.define(f"fresh(({self.cycled(values, x, (rows, inner))} @ {right})[::-47, ::-43] + 0)")

    def store(self, name, x):
        if not x.flags.writeable:
            return
        kind = self.form.choice(["basic", "basic", "overlap", "update", "mask", "array"])
        place = f"{name}[{self.key(x)}]"
        if kind == "mask":
            self.run(f"{name}[{self.data('bool', x.shape)}] = 1")
        elif kind == "array" and x.ndim and len(x):
            value = self.data(x.dtype, (3, *x.shape[1:]))
            self.run(f"{name}[{self.indices(len(x), 3)}] = {value}")
        elif kind == "update" and x.dtype.kind in "iu":
            self.run(f"{place} += xp.flip({place})")
        elif kind == "overlap":
            self.run(f"{place} = xp.flip({place})")
        else:
            self.run(f"{place} = {self.beside(place, eval(place, self.scope), x.dtype)}")
