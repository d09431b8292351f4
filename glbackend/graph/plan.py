"""Cuts the pending graph into kernels.

Walking back from the results, an elementwise node joins the operand that reads it, unless
- it is wanted anywhere else, or through two different views;
- the operand has reached one of its budgets;
- only one of the two has a shader;
- it has a user's loop, which could use up the iterations that llvmpipe allows a whole shader;
- it is costly, and a broadcast would compute it many times over;
- it ends a long chain that an earlier kernel has already computed and thrown away.

Two kinds of work are repeated in each reader, and not stored: widening a product's narrow weights,
and a large array that is made from far less data, as a table of all distances is.

A launch costs more than a NumPy call, so a plan for shaders also fuses
- moves (rolls, pads, short concats, writes to slices), which `inlining` reads as index maps;
- a move of stored data under each of several paths, as when a stencil reads a padded array;
- cheap work on one array in each of its readers, if one of them is a reduction;
- elementwise results of one shape, as the outputs of one kernel;
- the work after a product or a reduction, which `epilogues` finds;
- reductions of the same short lines, which `launches` puts together, on a GPU with the elementwise
  work that alone reads them.
"""

from collections.abc import Iterable
from heapq import heappop, heappush
from math import prod
from typing import NamedTuple

from glbackend.core.driver_profile import WEBGL, DriverProfile
from glbackend.core.layout import Layout
from glbackend.graph import epilogues
from glbackend.graph.fusion import Budget, Group, StoredGroup, count_planes, is_recomputed
from glbackend.graph.inlining import Use, is_move, parts_of, through_views
from glbackend.graph.launches import PlannedKernel, statistics_step, with_statistics, with_sweeps
from glbackend.graph.launches import Step as Step
from glbackend.graph.loops import Loop, loop_of
from glbackend.graph.narrow_weights import decoding_nodes
from glbackend.graph.nodes import (
    Apply,
    Call,
    Constant,
    Gather,
    Iota,
    Node,
    Output,
    host_dtype,
    owner,
)
from glbackend.kernels.index_maps import Path
from glbackend.kernels.products import Matmul
from glbackend.kernels.reduce import Reduce

# A costly op may be repeated this often by a broadcast, or by a move of which it fills only a part.
# Recomputing it for each colour channel is cheaper than a launch and a fetch.
_FREE_REPEATS = 4
_MAX_READS = 32  # of one operand in a shader; each has its own address code to compile
_MAX_PATH = 10  # index maps between an operand and a move, each of which costs instructions
# Pads, rolls and writes are inlined while their count times their readers is at most this. More
# index arithmetic costs as much as a launch, and sooner on an array of `_LARGE` elements.
_MAX_REPEATED_MOVES, _MAX_REPEATED_LARGE_MOVES = 27, 18
_LARGE = 1 << 21
# An operand may spend this many instructions on ops that another kernel computes too, which is
# about what storing the value and fetching it again would cost.
_MAX_REPEATED_COST = 100
_MAX_REPEATS = 4  # readers that each compute a node, beyond which storing it once is cheaper
# An array of this many elements, with this many times the bytes that it is made from, is computed
# by each reader. Storing it would multiply the memory that the program needs.
_TOO_LARGE_TO_STORE, _EXPANSION = 1 << 25, 64
_SWEPT_DEPTH = 3  # ops from a total to a normalized vector: its scale, a gain and a shift
_SEARCHED_LAUNCHES = 8  # for one that can take another output; it keeps planning linear


class _Reader(NamedTuple):
    """An operand that reads a node, and the path through which it does."""

    group: Group
    path: Path | None  # None: it needs a texture


def plan(
    results: Iterable[Node],
    fuse: bool = True,
    for_shaders: bool = True,
    profile: DriverProfile = WEBGL,
    alone: Iterable[Node] = (),
) -> list[Step]:
    """Plan the steps that compute `results`, in running order. The graph is left unchanged.

    NumPy runs the steps that are `on_host`, and all steps of a plan that is not `for_shaders`,
    whose kernels a shader can run too. No value of a constant may change the plan.
    The default `profile` gives a plan that suits any driver. Results that are `alone` share their
    launch with no others.
    """
    roots = [node for node in map(owner, results) if node.buffer is None and node.size]
    apart = set(map(owner, alone))
    reads = _MAX_READS if for_shaders else Budget().reads
    launches = _Planner(roots, fuse, for_shaders, profile, apart, reads).walk()
    is_full = any(group.reads >= reads for launch in launches for group in launch.groups)
    if is_full and for_shaders and profile.piece_reads < reads:
        launches = _Planner(roots, fuse, for_shaders, profile, apart, profile.piece_reads).walk()
    batches = [[launch] for launch in launches]
    if fuse and for_shaders:
        batches = with_sweeps(with_statistics(launches, profile, apart), profile, {*roots, *apart})
    return [
        statistics_step(batch)
        if len(batch) > 1
        else batch[0].step(_is_on_host(batch[0].call or batch[0].outputs[0], profile))
        for batch in batches
    ]


class _Planner:
    """Walks the graph from its newest node to its oldest, and fuses or stores each."""

    def __init__(
        self,
        roots: list[Node],
        fuse: bool,
        for_shaders: bool,
        profile: DriverProfile,
        alone: set[Node],
        reads: int,
    ) -> None:
        self.alone = alone
        self.roots = set(roots)
        self.fuse = fuse
        self.for_shaders = fuse and for_shaders
        self.profile = profile
        self.budget = Budget(
            loops=profile.max_loops or Budget().ops, reads=reads, shares_positions=for_shaders
        )
        self.epilogues = (
            epilogues.find_epilogues(roots, profile.doubles) if self.for_shaders else {}
        )
        self.outputs: dict[Node, dict[int, Node]] = {}  # those wanted of each call with several
        self.readers: dict[Node, dict[_Reader, None]] = {}  # an ordered set for each node
        self.decoding: set[Node] = set()  # of the products placed so far
        self.waiting: list[tuple[int, Node]] = []  # a heap, with the newest on top
        self.launches: list[PlannedKernel] = []  # from the last to run

    def walk(self) -> list[PlannedKernel]:
        for root in self.roots:
            self._want(root)
        while self.waiting:
            self._place(heappop(self.waiting)[1])
        return self.launches[::-1]

    def _want(self, node: Node, reader: _Reader | None = None) -> None:
        """Queue `node` to be placed, and note its `reader`."""
        if node not in self.readers:
            self.readers[node] = {}
            heappush(self.waiting, (-node.serial, node))
        if reader is not None:
            self.readers[node][reader] = None

    def _place(self, node: Node) -> None:
        """Fuse `node` or have a kernel store it. All its readers have been placed."""
        if node in self.epilogues:
            self._launch_call(*self.epilogues[node])
        elif fused_in := self._fusing_readers(node):
            for group, path in fused_in:
                if len(fused_in) > 1 and type(node) is Apply:
                    group.repeated_cost += node.cost
                self._absorb(node, group, path)
        elif type(node) is Output:
            self.outputs.setdefault(node.inputs[0], {})[node.position] = node
            self._want(node.inputs[0])
        elif (loop := loop_of(node)) is not None:
            self._launch_loop(node, loop)
        elif type(node) is Call and not self._is_fusible(node):
            self._launch_call(node)
        else:
            self._store(node)

    def _launch_call(self, call: Node, *epilogue: Node) -> None:
        """Plan a call's kernel, with an operand for each input and the ops of its `epilogue`."""
        assert type(call) is Call
        number = len(self.launches)
        launch = PlannedKernel(call, [], [(call, *epilogue)[-1]], wanted=self.outputs.get(call, {}))
        self.launches.append(launch)
        self.decoding |= decoding_nodes(call)
        for source in call.inputs:
            launch.operands.append(
                Group(source.shape, self.budget, number, _is_on_host(call, self.profile))
            )
            self._give(launch.operands[-1], source)
            if type(call.operation) is Matmul and self._is_swept(source):
                self._want(owner(source), _Reader(launch.operands[-1], None))
        if epilogue:
            group = launch.epilogue = Group(epilogue[-1].shape, epilogues.BUDGET, number)
            group.results.append((epilogue[-1], ()))
            group.given[call] = 0
            uses = [use for node in reversed(epilogue) for use in group.absorb(node, ())]
            self._want_all([use for use in uses if use[0] not in (call, *epilogue)], group)

    def _is_swept(self, factor: Node) -> bool:
        """Tell whether `factor` is a normalized vector, which its reduction stores free."""
        node = owner(factor)
        if not (self.for_shaders and self.profile.compute and self.profile.shared_memory):
            return False
        nodes: list[Node] = [node] if node.size == factor.shape[-1] else []
        for _ in range(_SWEPT_DEPTH):
            pending = [x for x in nodes if type(x) is Apply and x.buffer is None]
            nodes = [through_views(x, ())[0] for reader in pending for x in reader.inputs]
            if any(x.size == 1 and x in self.epilogues for x in nodes):
                return True
        return False

    def _launch_loop(self, node: Node, whole: Loop) -> None:
        """Plan the wanted results of a loop.

        It reads its inputs at every step, so they are stored.
        """
        outputs, number = self.outputs[node], len(self.launches)
        loop, used, kept = whole.pruned(outputs)
        call = Call(loop, node.shape, node.dtype, tuple([node.inputs[at] for at in used]))
        wanted = {at: outputs[old] for at, old in enumerate(kept) if old in outputs}
        self.launches.append(launch := PlannedKernel(call, [], [call], wanted=wanted))
        last = len(used) - (loop.steps is None)
        for at, source in enumerate(map(owner, call.inputs)):
            if type(source) is Constant and not loop.scalars <= at < last:
                self._give(group := Group(source.shape, self.budget, number), source)
            else:
                group = StoredGroup(source.shape, self.budget, number)
                group.results.append((source, ()))
                group.frontier[source] = {()}
                if source.buffer is None:
                    self._want(source, _Reader(group, None))
            launch.operands.append(group)

    def _store(self, node: Node) -> None:
        """Make `node` an output of an elementwise kernel."""
        launch = self._launch_to_share(node)
        if launch is None:
            group = Group(
                node.shape, self.budget, len(self.launches), _is_on_host(node, self.profile)
            )
            self.launches.append(launch := PlannedKernel(None, [group], []))
        launch.outputs.append(node)
        (group,) = launch.operands
        if type(node) in (Apply, Gather, Call):
            group.results.append((node, ()))
            self._absorb(node, group, ())
        else:
            self._give(group, node)

    def _launch_to_share(self, node: Node) -> PlannedKernel | None:
        """Find an elementwise kernel that can also store `node`, in time for all its readers."""
        if not self.for_shaders or _is_on_host(node, self.profile) or self._runs_alone(node):
            return None
        readers = self.readers[node]
        first = max(
            [len(self.launches) - _SEARCHED_LAUNCHES, 0, *[x.group.launch for x in readers]]
        )
        for launch in self.launches[first:]:
            outputs = count_planes([*launch.outputs, node])
            if launch.call is not None or outputs > self.profile.kernel_outputs:
                continue
            (group,) = launch.operands
            paths = [reader.path for reader in readers if reader.group is group]
            if (
                group.shape == node.shape
                and not (group.on_host or self._runs_alone(launch.outputs[0]))
                and paths in ([], [()])
                and group.is_half_empty()
            ):
                return launch
        return None

    def _give(self, group: Group, node: Node) -> None:
        """Make `node`, which `group` does not compute itself, a result of `group`."""
        use = through_views(node, ())
        group.results.append(use)
        group.read(use)
        self._want_all([use], group)

    def _absorb(self, node: Node, group: Group, path: Path) -> None:
        """Fuse `node` into `group`, and queue its inputs."""
        uses = group.absorb(node, path)
        stored = []
        if type(node) is Gather:
            stored.append(uses[0][0])
        elif type(node) is Call:  # a move computes each part for all of its elements
            for part, (source, _) in zip(parts_of(node), uses, strict=True):
                if source.costly and part.source.size * _FREE_REPEATS < node.size:
                    stored.append(source)
        for source in stored:
            if source.buffer is None:
                self._want(source, _Reader(group, None))
        self._want_all(uses, group)

    def _want_all(self, uses: list[Use], group: Group) -> None:
        for node, path in uses:
            if node.buffer is None and type(node) is not Constant and type(node) is not Iota:
                self._want(node, _Reader(group, path))

    def _is_fusible(self, node: Node) -> bool:
        if type(node) is Call:
            return self.for_shaders and is_move(node) and not _is_on_host(node, self.profile)
        return type(node) in (Apply, Gather) and not self._runs_alone(node)

    def _runs_alone(self, node: Node) -> bool:
        return node in self.alone or (_loops_freely(node) and self.profile.loop_cap is not None)

    def _fusing_readers(self, node: Node) -> list[tuple[Group, Path]]:
        """List all of `node`'s readers if each is to compute it, or none if it is to be stored."""
        if not self.fuse or node in self.roots or not self._is_fusible(node):
            return []
        readers = [(group, path) for group, path in self.readers[node] if path is not None]
        if len(readers) < len(self.readers[node]):
            return []
        groups = [group for group, _ in readers]
        if node not in self.decoding or len(set(groups)) < len(groups):
            if is_recomputed(node):
                return []
            may_repeat = len(readers) == 1 or (_expands(node) and len(readers) <= _MAX_REPEATS)
            if not (may_repeat or (self.for_shaders and self._is_worth_repeating(node, readers))):
                return []
        on_host = _is_on_host(node, self.profile)
        fits = all(
            group.on_host == on_host and _fits(node, group, path, groups.count(group))
            for group, path in readers
        )
        return readers if fits else []

    def _is_worth_repeating(self, node: Node, readers: list[tuple[Group, Path]]) -> bool:
        """Tell whether computing `node` in each of its readers is cheaper than storing it."""
        if type(node) is Call:
            most = _MAX_REPEATED_MOVES if node.size < _LARGE else _MAX_REPEATED_LARGE_MOVES
            return self._moves_of_stored(node, most // len(readers)) > 0
        if type(node) is not Apply or len(readers) > _MAX_REPEATS:
            return False
        # Each reader fetches the one full-size input in place of this node, and nothing is written.
        uses = {through_views(source, ()) for source in node.inputs if type(source) is not Constant}
        calls = [self.launches[group.launch].call for group, _ in readers]
        return (
            sum(_repeats(path) == 1 for _, path in uses) == 1
            and any(call is not None and type(call.operation) is Reduce for call in calls)
            and all(not path for _, path in readers)
            and all(group.repeated_cost + node.cost <= _MAX_REPEATED_COST for group, _ in readers)
        )

    def _moves_of_stored(self, node: Node, most: int) -> int:
        """Count the moves that make `node` from stored values.

        Return 0 if there are more than `most`, or if it takes any other work.
        """
        moves, sources = 0, [node]
        while sources:
            source = sources.pop()
            if source is not node and self._is_stored_anyway(source):
                continue
            moves += 1
            if moves > most or not is_move(source):
                return 0
            sources += [through_views(part.source, ())[0] for part in parts_of(source)]
        return moves

    def _is_stored_anyway(self, node: Node) -> bool:
        if node.buffer is not None or not node.inputs or node in self.epilogues:
            return True
        return node in self.roots or (
            not is_move(node) and (node in self.readers or not self._is_fusible(node))
        )


def _fits(node: Node, group: Group, path: Path, paths: int) -> bool:
    return (
        group.has_room_for(node, paths)
        and not (node.costly and _repeats(path) > _FREE_REPEATS)
        and not (_loops_freely(node) and group.discards)  # a loop might not end on discarded values
        and (type(node) is not Call or len(path) < _MAX_PATH)
    )


def _expands(node: Node) -> bool:
    """Tell whether `node` is huge and made from little data, as a table of all distances is."""
    is_large = type(node) is Apply and node.size >= _TOO_LARGE_TO_STORE
    return is_large and node.pinned_bytes * _EXPANSION < node.nbytes


def _repeats(path: Path) -> int:
    """Count how many times the broadcasts of `path` read each element."""
    return prod(index_map.repeats for index_map in path if isinstance(index_map, Layout))


def _loops_freely(node: Node) -> bool:
    return type(node) is Apply and node.op.loops_freely


def _is_on_host(node: Node, profile: DriverProfile) -> bool:
    if loop_of(node) is not None:  # its body's kernels are placed one by one
        return False
    is_host_call = type(node) is Call and node.operation.on_host
    return is_host_call or host_dtype(node, profile.doubles) is not None
