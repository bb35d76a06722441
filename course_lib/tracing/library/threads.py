"""A thread's place in the grid, block barriers and fences."""

import ast
import functools
from typing import Any

import numpy as np

from ..diagnostics import Refusal, would_not_compile
from ..scope import Code, Frame, Scope, constant
from ..threads import Batch, Lanes
from ..types import INT32, INT64, NONE, Number, Tuple, is_integer
from .registry import FUNCTIONS, function


def _per_axis(along: Any, scope: Scope, node: ast.Call, ndim: Code) -> Code:
    axes = ndim.literal
    if axes not in (1, 2, 3):
        raise Refusal("The number of axes must be the constant 1, 2 or 3.", "not_constant")
    if axes == 1:
        return Code(Number(INT64), lambda frame, lanes: along(lanes.batch, 0))
    type_ = Tuple((Number(INT64),) * axes)
    return Code(type_, lambda frame, lanes: tuple(along(lanes.batch, at) for at in range(axes)))


def _position(batch: Batch, axis: int) -> Any:
    return batch.block_index[axis] * np.int64(batch.geometry.block[axis]) + batch.thread_index[axis]


def _extent(batch: Batch, axis: int) -> Any:
    return np.int64(batch.geometry.grid[axis] * batch.geometry.block[axis])


FUNCTIONS["grid"] = functools.partial(_per_axis, _position)
FUNCTIONS["gridsize"] = functools.partial(_per_axis, _extent)


@function("syncthreads")
def _barrier(scope: Scope, node: ast.Call) -> Code:
    site = scope.machine.site(node, scope.place(node), "barrier")
    return Code(NONE, lambda frame, lanes: scope.machine.barrier(site, lanes))


def _voting_barrier(verdict: Any, scope: Scope, node: ast.Call, predicate: Code) -> Code:
    if not is_integer(predicate.type):
        raise would_not_compile(
            f"this barrier takes an integer, not {predicate.type}. Use int32()."
        )
    barrier, vote = _barrier(scope, node), predicate.converted(Number(INT32))

    def run(frame: Frame, lanes: Lanes) -> Any:
        yes = lanes.bits & (vote.run(frame, lanes) != 0)
        barrier.run(frame, lanes)
        votes, voters = (bits.sum(axis=1, keepdims=True) for bits in (yes, lanes.bits))
        return verdict(votes, voters).astype(INT32)

    return Code(Number(INT32), run)


FUNCTIONS["syncthreads_count"] = functools.partial(_voting_barrier, lambda votes, voters: votes)
FUNCTIONS["syncthreads_and"] = functools.partial(_voting_barrier, np.equal)
FUNCTIONS["syncthreads_or"] = functools.partial(_voting_barrier, lambda votes, voters: votes > 0)


@function("threadfence", "threadfence_block", "threadfence_system")
def _fence(scope: Scope, node: ast.Call) -> Code:
    """A fence orders one thread's own accesses. It makes nobody wait, so it cures no race."""
    return constant(NONE)


@function("nanosleep")
def _sleep(scope: Scope, node: ast.Call, nanoseconds: Code) -> Code:
    return Code(NONE, lambda frame, lanes: (nanoseconds.run(frame, lanes), None)[1])
