"""CUDA's functions on the bits of an integer."""

import ast
from typing import Any

import numpy as np

from ..scope import Code, Scope
from ..types import UINT32, UINT64
from .registry import dtype_of, elementwise, function


def _unsigned(value: Any) -> Any:
    return value.view(f"u{value.itemsize}")


@function("popc")
def _count(scope: Scope, node: ast.Call, value: Code) -> Code:
    return elementwise(lambda x: np.bitwise_count(_unsigned(x)), dtype_of(value, "iu"), value)


@function("clz")
def _leading_zeros(scope: Scope, node: ast.Call, value: Code) -> Code:
    def compute(x: Any) -> Any:
        smeared = _unsigned(x)
        for shift in (1, 2, 4, 8, 16, 32):
            smeared = smeared | smeared >> shift
        return np.bitwise_count(~smeared)

    return elementwise(compute, dtype_of(value, "iu"), value)


@function("ffs")
def _first_set(scope: Scope, node: ast.Call, value: Code) -> Code:
    dtype_of(value, "iu")
    return elementwise(
        lambda x: np.bitwise_count(x ^ (x - 1)) * (x != 0), UINT32, value, via=UINT64
    )


@function("brev")
def _reversed(scope: Scope, node: ast.Call, value: Code) -> Code:
    dtype = UINT64 if dtype_of(value, "iu").itemsize == 8 else UINT32
    bits = 8 * dtype.itemsize

    def compute(x: Any) -> Any:
        return sum((x >> at & 1) << (bits - 1 - at) for at in range(bits))

    return elementwise(compute, dtype, value, via=dtype)
