"""Finds the elementwise work that can run in the launch of the product or reduction before it."""

from collections import defaultdict
from heapq import heappop, heappush

from glbackend.graph.fusion import Budget, count_planes, has_loop, is_recomputed
from glbackend.graph.nodes import Apply, Call, Constant, Node, Reshape, host_dtype, reachable

# A tiled product compiles its epilogue once for each texel of a tile, so it must be short and have
# no loop. Its inputs, which count the product's own result, leave texture units for two factors.
BUDGET = Budget(inputs=7, ops=24, cost=400, loops=0, rows=24, reads=8, shares_positions=True)


def find_epilogues(roots: list[Node], doubles: bool) -> dict[Node, list[Node]]:
    """Find each call's epilogue. Map its last op to a list of the call and all its ops."""
    nodes = reachable(roots)
    # A node on NumPy is in no chain, just as one that another chain has taken.
    taken = {node for node in nodes if host_dtype(node, doubles) is not None}
    calls = [node for node in nodes if _takes_epilogue(node) and node not in taken]
    if not calls:
        return {}
    readers: defaultdict[Node, set[Node]] = defaultdict(set)
    for node in nodes:
        for source in node.inputs:
            readers[source].add(node)
    results = set(roots)
    epilogues = {}
    # Where two products are added, the later one adds them.
    for call in sorted(calls, key=lambda node: -node.serial):
        chain = _chain_after(call, readers, results, taken)
        if len(chain) > 1:
            epilogues[chain[-1]] = chain
            taken.update(chain)
    return epilogues


def _takes_epilogue(node: Node) -> bool:
    return type(node) is Call and node.buffer is None and node.operation.takes_epilogue


def _chain_after(
    call: Node, readers: dict[Node, set[Node]], results: set[Node], taken: set[Node]
) -> list[Node]:
    """List `call` and the longest run of ops after it of which only the last has other readers."""
    chain, length, cost = [call], 1, 0
    seen, inputs = {call}, set[Node]()
    waiting: list[tuple[int, Node]] = []  # the chain's readers, as a heap with the oldest on top
    node = call
    while node not in results and not is_recomputed(node):
        for reader in readers[node] - seen:
            seen.add(reader)
            heappush(waiting, (reader.serial, reader))
        node = heappop(waiting)[1]
        if type(node) is Reshape:
            continue
        if type(node) is not Apply or node in taken:
            break
        cost += node.cost
        inputs.update(x for x in node.inputs if x not in seen and type(x) is not Constant)
        too_long = len(chain) > BUDGET.ops or cost > BUDGET.cost
        if (
            too_long
            or count_planes(inputs) >= BUDGET.inputs
            or has_loop(node)
            or node.op.loops_freely
        ):
            break
        chain.append(node)
        if not waiting:
            length = len(chain)
    return chain[:length]
