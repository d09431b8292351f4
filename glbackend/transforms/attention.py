"""The gradient and vmap rules of attention. The gradient recomputes the scores, and stores none."""

from dataclasses import replace
from functools import partial

from glbackend.api.manipulation import broadcast_to
from glbackend.api.searching import where
from glbackend.array.tensor import Tensor
from glbackend.kernels.attention import Attention, Role
from glbackend.nn.attention import attend, with_stored_scores
from glbackend.transforms.backward import pull_back_through
from glbackend.transforms.cotangents import zero_outside
from glbackend.transforms.rules import (
    BatchedCall,
    Cotangents,
    RecordedCall,
    batched,
    pullback,
    reach,
)

_FACTORS: tuple[Role, ...] = ("own", "other", "values")


@pullback.register
def _attention_pullback(operation: Attention, step: RecordedCall, g: Tensor) -> Cotangents:
    given = dict(zip(operation.roles, step.operands, strict=True))
    is_softmax = "values" in given and "peak" not in given
    found = _softmax_cotangents(operation, given, step, g) if is_softmax else {}
    # That leaves a mask, and the operations of a gradient, for a second derivative.
    wanted = [x and role not in found for role, x in zip(operation.roles, step.wanted, strict=True)]
    if not any(wanted):
        return list(map(found.get, operation.roles))
    stored = partial(with_stored_scores, operation)
    rest = pull_back_through(lambda *x: [stored(*x)], replace(step, wanted=wanted), g)
    return [found.get(role, x) for role, x in zip(operation.roles, rest, strict=True)]


def _softmax_cotangents(
    operation: Attention, given: dict[Role, Tensor], step: RecordedCall, g: Tensor
) -> dict[Role, Tensor]:
    """Compute the cotangents of the query, the key and the value, each as one more attention.

    With weights w, a score's cotangent is w · (g · value - g · result).
    """
    query, key, value = (given[role] for role in _FACTORS)
    by_query = Attention((), operation.is_causal)
    by_key = replace(by_query, by_key=True)
    scoring: dict[Role, Tensor] = {role: x for role, x in given.items() if role != "values"}
    statistics = attend(scoring, by_query)
    total = statistics[..., 1:2]
    g = where(total == 0, 0, g / where(total == 0, 1, total))  # for the weights, which lack it
    baseline = (g * zero_outside(step.results[0], step.live[0])).sum(-1, keepdims=True)
    scoring["peak"] = statistics[..., :1]
    turned: dict[Role, Tensor] = {role: x.mT for role, x in scoring.items()}
    turned |= {"own": key, "other": query}
    slopes: dict[Role, Tensor] = {"own_slope": g, "other_slope": value, "baseline": baseline}
    turned_slopes: dict[Role, Tensor] = {"own_slope": value, "other_slope": g}
    calls: dict[Role, tuple[dict[Role, Tensor], Attention]] = {
        "own": ({**scoring, **slopes, "values": key}, by_query),
        "other": ({**turned, **turned_slopes, "baseline": baseline.mT, "values": query}, by_key),
        "values": ({**turned, "values": g}, by_key),
    }
    wanted = dict(zip(operation.roles, step.wanted, strict=True))
    return {role: attend(*call) for role, call in calls.items() if wanted[role]}


@reach.register
def _attention_reach(operation: Attention, step: RecordedCall, live: Tensor) -> Cotangents:
    masks: list[Tensor | None] = []
    for role, x in zip(operation.roles, step.operands, strict=True):
        axes = [at for at, size in enumerate(x.shape[:-2]) if size == 1]
        if role == "values":
            axes += [-2]
        elif role in ("other", "other_slope") or x.shape[-2] == 1:
            axes += [-2, -1]
        else:
            axes += [-1]
        masks.append(broadcast_to(live.any(tuple(axes), keepdims=True), x.shape))
    return masks


@batched.register
def _attention_batched(operation: Attention, batch: BatchedCall) -> list[Tensor]:
    pairs = zip(batch.operands, batch.mapped, strict=True)
    return batch.call(operation, *[x if is_mapped else x[None] for x, is_mapped in pairs])
