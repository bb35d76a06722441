"""`math`, `cmath`, NumPy's functions of one or two numbers, and `cuda.fp16`."""

import ast
import cmath
import functools
import math
import operator
from collections.abc import Callable

from course_lib.backend import numba_types
from course_lib.support.dtypes import BFLOAT16
from course_lib.support.table import many
from course_lib.tracing.diagnostics import would_not_compile
from course_lib.tracing.frontend.scope import Expression, Scope
from course_lib.tracing.frontend.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, Number, Tuple
from course_lib.tracing.runtime import limits
from course_lib.tracing.runtime.frames import CallFrame
from course_lib.tracing.runtime.threads import Lanes, PerThread
from course_lib.tracing.runtime.values import Value

import numpy as np

from .registry import FUNCTIONS, Compute, dtype_of, elementwise, function, with_flops_counted

_NUMPY_NAMES = {
    "acos": "arccos", "asin": "arcsin", "atan": "arctan", "atan2": "arctan2",
    "acosh": "arccosh", "asinh": "arcsinh", "atanh": "arctanh", "pow": "power",
}  # fmt: skip
_TRIGONOMETRY = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
_ALSO_IN_NUMPY = f"{_TRIGONOMETRY} degrees radians log log2 log10 atan2 hypot"
_MATH_ONLY = "sqrt exp ceil floor trunc fabs exp2 expm1 log1p copysign fmod nextafter pow"
_NUMPY_RULES = (
    "maximum minimum fmax fmin isnan conjugate divide greater greater_equal less less_equal equal "
    "not_equal logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor "
    "invert left_shift right_shift"
)
# These have no integer version, so a small integer becomes a float32.
_FLOATS_ONLY = "ufunc pow fmod fma cbrt ldexp frexp modf copysign nextafter remainder"
_FP16_MODULE = "sin cos ceil floor trunc rint sqrt abs exp exp2 log log2 log10"
_LIBDEVICE = "sin cos tanh sqrt exp exp2 log log2 pow fabs fmax fmin floor ceil"
_KEEP_FLOAT16 = "sin cos tanh ceil floor trunc fabs sqrt exp exp2 log log2 log10"


def _numpy(name: str) -> np.ufunc:
    return getattr(np, _NUMPY_NAMES.get(name, name))


def _python(compute: Compute) -> Compute:
    """A function that NumPy lacks, with a GPU's infinity or NaN where Python raises."""

    def safely(*values: float) -> float:
        try:
            return compute(*values)
        except OverflowError:
            return math.inf
        except ValueError:
            return math.inf if compute is math.lgamma else math.nan

    return np.vectorize(safely, otypes=[np.float64])


def _precision(name: str, values: tuple[Expression, ...]) -> np.dtype:
    dtypes = [dtype_of(value, "biuf") for value in values]
    if dtypes == [FLOAT16] and name in _KEEP_FLOAT16.split():
        return FLOAT16
    dtypes = [FLOAT32 if dtype == BFLOAT16 else dtype for dtype in dtypes]
    if name == "pow" and dtypes == [FLOAT32, INT32]:
        return FLOAT32
    has_float = name in _FLOATS_ONLY.split() or any(dtype.kind == "f" for dtype in dtypes)
    narrow = has_float and np.result_type(FLOAT32, *dtypes) == FLOAT32
    return FLOAT32 if narrow else FLOAT64


def _real(
    name: str, compute: Compute, arity: int, dtype: np.dtype | None = None
) -> Callable[..., Expression]:
    def call(scope: Scope, node: ast.Call, *values: Expression) -> Expression:
        if len(values) != arity:
            raise would_not_compile(f"`{ast.unparse(node.func)}` takes {many(arity, 'number')}.")

        def metered(*arguments: PerThread) -> PerThread:
            result = compute(*arguments)
            scope.machine.budget.steps += limits.MATH_STEPS
            if isinstance(compute, np.vectorize):  # a Python call for each thread
                scope.machine.budget.spend(10 + result.size / 10)
            return result

        return _counted(
            metered, 0, _precision(name, values) if dtype is None else dtype, scope, node, *values
        )

    return call


def _complex(compute: Compute, scope: Scope, node: ast.Call, z: Expression) -> Expression:
    dtype = dtype_of(z)
    via = np.result_type(dtype, np.complex64)
    return elementwise(compute, np.asarray(compute(via.type(0.5))).dtype, z, via=via)


def _test(compute: Compute, kinds: str, scope: Scope, node: ast.Call, x: Expression) -> Expression:
    dtype_of(x, kinds)
    return elementwise(compute, BOOL, x)


def _by_numpy(ufunc: np.ufunc, scope: Scope, node: ast.Call, *values: Expression) -> Expression:
    """A ufunc, with the types that Numba gives it."""
    dtypes = [dtype_of(value) for value in values]
    if FLOAT16 in dtypes or BFLOAT16 in dtypes:
        return elementwise(ufunc, ufunc.resolve_dtypes((*dtypes, None))[-1], *values)
    found = len(values) == ufunc.nin and numba_types.operator_types(ufunc, *dtypes)
    if not found or any(getattr(value.type, "is_enum", False) for value in values):
        given = " and ".join(str(value.type) for value in values)
        raise would_not_compile(f"there is no `np.{ufunc.__name__}` of {given}.")
    return elementwise(ufunc, found[0], *values, via=None if found[0] == BOOL else found[0])


def _maths_ufunc(ufunc: np.ufunc, scope: Scope, node: ast.Call, *values: Expression) -> Expression:
    if any(dtype_of(value).kind == "c" for value in values):
        return _by_numpy(ufunc, scope, node, *values)
    return _real("ufunc", ufunc, ufunc.nin)(scope, node, *values)


def _half(
    compute: Compute, result: np.dtype, scope: Scope, node: ast.Call, *values: Expression
) -> Expression:
    return elementwise(compute, result, *values, via=FLOAT16)


def _register() -> None:
    for name in f"{_ALSO_IN_NUMPY} {_MATH_ONLY}".split():
        FUNCTIONS[getattr(math, name)] = _real(name, _numpy(name), _numpy(name).nin)
    for name in f"{_ALSO_IN_NUMPY} deg2rad rad2deg".split():
        FUNCTIONS[_numpy(name)] = functools.partial(_maths_ufunc, _numpy(name))
    for name, arity in {"erf": 1, "erfc": 1, "gamma": 1, "lgamma": 1, "remainder": 2}.items():
        FUNCTIONS[getattr(math, name)] = _real(name, _python(getattr(math, name)), arity)
    for name in _NUMPY_RULES.split():
        FUNCTIONS[_numpy(name)] = functools.partial(_by_numpy, _numpy(name))
    device: dict[str, Compute] = {name: _numpy(name) for name in _LIBDEVICE.split()}
    device["rsqrt"] = lambda x: x**-0.5
    for name, compute in device.items():
        for key, dtype in ((name, FLOAT64), (f"{name}f", FLOAT32)):
            FUNCTIONS[f"libdevice.{key}"] = _real(name, compute, getattr(compute, "nin", 1), dtype)
    for name in ("sin", "cos", "exp", "log", "log2", "pow"):
        FUNCTIONS[f"libdevice.fast_{name}f"] = FUNCTIONS[f"libdevice.{name}f"]
    FUNCTIONS["cbrt"] = _real("cbrt", np.cbrt, 1)
    for name in f"{_TRIGONOMETRY} sqrt exp log log10".split():
        FUNCTIONS[getattr(cmath, name)] = functools.partial(_complex, _numpy(name))
    FUNCTIONS[cmath.phase] = functools.partial(_complex, np.angle)
    for name in ("isnan", "isinf", "isfinite"):
        for module, kinds in ((math, "biuf"), (cmath, "biufc")):
            FUNCTIONS[getattr(module, name)] = functools.partial(_test, _numpy(name), kinds)
    halves: dict[str, Compute] = {
        **{name: _numpy(name) for name in _FP16_MODULE.split()},
        **{"neg": np.negative, "rcp": np.reciprocal, "max": np.fmax, "min": np.fmin},
        **{
            "rsqrt": lambda x: x.astype(FLOAT32) ** -0.5,
            "exp10": lambda x: 10 ** x.astype(FLOAT32),
        },
    }
    for name, compute in halves.items():
        FUNCTIONS[f"fp16.h{name}"] = functools.partial(_half, compute, FLOAT16)
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        FUNCTIONS[f"fp16.h{name}"] = functools.partial(_half, getattr(operator, name), BOOL)
    for name, compute in {"add": np.add, "sub": np.subtract, "mul": np.multiply}.items():
        FUNCTIONS[f"fp16.h{name}"] = functools.partial(_counted, compute, 1, FLOAT16)
    FUNCTIONS["fp16.hdiv"] = functools.partial(_counted, np.divide, 1, FLOAT16)
    FUNCTIONS["fp16.hfma"] = functools.partial(_counted, _fused, 2, FLOAT16)


def _counted(
    compute: Compute, flops: int, dtype: np.dtype, scope: Scope, node: ast.Call, *values: Expression
) -> Expression:
    numbers = [value.converted(Number(dtype_of(value))) for value in values]  # not IntEnums
    code = elementwise(compute, dtype, *numbers, via=dtype)
    return with_flops_counted(scope, node, flops, code, *(value.type for value in values))


def _fused(a: PerThread, b: PerThread, c: PerThread) -> PerThread:
    return a.astype(FLOAT64) * b + c


@function("fma")
def _fma(scope: Scope, node: ast.Call, a: Expression, b: Expression, c: Expression) -> Expression:
    return _counted(_fused, 2, _precision("fma", (a, b, c)), scope, node, a, b, c)


@function("selp")
def _select(
    scope: Scope, node: ast.Call, test: Expression, a: Expression, b: Expression
) -> Expression:
    if dtype_of(a, "iuf") != dtype_of(b, "iuf"):
        raise would_not_compile(f"`selp` chooses within one type, not {a.type} and {b.type}.")
    return elementwise(np.where, dtype_of(a), test.converted(Number(BOOL)), a, b)


@function(cmath.rect)
def _rect(scope: Scope, node: ast.Call, r: Expression, phi: Expression) -> Expression:
    return elementwise(lambda r, phi: r * np.exp(1j * phi), np.dtype(complex), r, phi, via=FLOAT64)


@function(cmath.polar)
def _polar(scope: Scope, node: ast.Call, z: Expression) -> Expression:
    run = z.converted(Number(np.dtype(complex))).run

    def parts(frame: CallFrame, lanes: Lanes) -> Value:
        value = run(frame, lanes)
        return np.abs(value), np.angle(value)

    return Expression(Tuple((Number(FLOAT64),) * 2), parts)


@function(math.ldexp)
def _ldexp(scope: Scope, node: ast.Call, x: Expression, exponent: Expression) -> Expression:
    dtype = _precision("ldexp", (x,))
    return elementwise(
        np.ldexp, dtype, x.converted(Number(dtype)), exponent.converted(Number(INT32))
    )


@function(math.frexp)
def _frexp(scope: Scope, node: ast.Call, x: Expression) -> Expression:
    real = Number(_precision("frexp", (x,)))
    run = x.converted(real).run
    return Expression(
        Tuple((real, Number(INT32))), lambda frame, lanes: np.frexp(run(frame, lanes))
    )


@function(math.modf)
def _modf(scope: Scope, node: ast.Call, x: Expression) -> Expression:
    real = Number(_precision("modf", (x,)))
    run = x.converted(real).run
    return Expression(Tuple((real, real)), lambda frame, lanes: np.modf(run(frame, lanes)))


_register()
