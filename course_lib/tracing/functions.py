"""Compiles calls, and the kernel and device functions that they reach."""

import ast
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from .. import _numba, _source
from . import library
from .diagnostics import Refusal, not_traceable, would_not_compile
from .machine import Machine
from .names import CudaName, Method, known_value
from .scope import Code, Frame, Scope, Step, rule, tuple_of
from .statements import bind
from .threads import Lanes
from .types import NONE, Array, Clash, Number, Static, Tuple, Type, at_run_time, unify
from .values import Convert, converter, merge, unchanged


@dataclass(frozen=True)
class Function:
    result: Type
    call: Callable[[tuple[Any, ...], Lanes], Any]


@dataclass
class _Return:
    type: Type
    convert: Convert = unchanged


def source_of(machine: Machine, function: FunctionType) -> _source.Source:
    if function not in machine.sources:
        try:
            machine.sources[function] = _source.read(function)
        except _source.NoSourceError as error:
            raise Refusal(str(error)) from None
    return machine.sources[function]


def compile_function(scope: Scope, types: list[Type]) -> Function:
    """Compiles the function of a new scope for these argument types."""
    tree = scope.source.tree
    if tree.args.vararg or tree.args.kwarg or tree.args.kwonlyargs:
        raise not_traceable("a function with *args, **kwargs or keyword-only parameters")
    names = [argument.arg for argument in (*tree.args.posonlyargs, *tree.args.args)]
    declared_result, declared = _declared(scope, names, types)
    converts = [converter(*pair) for pair in zip(types, declared, strict=True)]
    binds = [bind(scope, *pair) for pair in zip(names, declared, strict=True)]
    body = scope.block(tree.body)
    results = [each.type for each in scope.returns] + ([NONE] if scope.reachable else [])
    result = at_run_time(functools.reduce(unify, results or [NONE]))
    if isinstance(result, Clash):
        raise not_traceable(f"{tree.name}, which returns {result.reason}")
    if isinstance(declared_result, Number) and isinstance(result, Number):
        result = declared_result
    for each in scope.returns:
        each.convert = converter(each.type, result)

    def call(values: tuple[Any, ...], lanes: Lanes) -> Any:
        frame = Frame(lanes)
        for assign, convert, value in zip(binds, converts, values, strict=True):
            assign(frame, lanes, convert(value))
        body(frame, lanes)
        return frame.result

    return Function(result, call)


def _declared(scope: Scope, names: list[str], types: list[Type]) -> tuple[Type, list[Type]]:
    """The result and argument types once a signature in the `jit` decorator has had its say."""
    signatures = _signatures(scope.source)
    if not signatures:
        return NONE, types
    fitting = [
        (_as_declared(result, NONE), list(map(_as_declared, arguments, types)))
        for result, *arguments in signatures
        if len(arguments) == len(types) and all(map(_fits, arguments, types))
    ]
    if not fitting:
        given = ", ".join(f"{name}: {type_}" for name, type_ in zip(names, types, strict=True))
        raise would_not_compile(f"the signature of {scope.source.tree.name} does not fit {given}.")
    return max(fitting, key=lambda fit: _exact(fit[1], types))


def _as_declared(declared: _numba.Declared, type_: Type) -> Type:
    return Number(declared.dtype) if declared.dtype is not None and declared.ndim is None else type_


def _exact(declared: list[Type], types: list[Type]) -> int:
    return sum(a == at_run_time(b) for a, b in zip(declared, types, strict=True))


def _fits(declared: _numba.Declared, type_: Type) -> bool:
    if declared.dtype is None:
        return True
    if isinstance(type_, Array):
        return (declared.dtype, declared.ndim) == (type_.dtype, type_.ndim)
    return declared.ndim is None or isinstance(type_, Tuple)


def _signatures(source: _source.Source) -> list[list[_numba.Declared]]:
    """Read from the decorator's text, because the simulator throws signatures away."""
    decorator = next(reversed(source.tree.decorator_list), None)
    if not isinstance(decorator, ast.Call) or not decorator.args:
        return []
    expression = compile(ast.Expression(decorator.args[0]), "<signature>", "eval")
    try:
        given = eval(expression, {name: source.lookup(name) for name in _roots(decorator.args[0])})
        return [_numba.declared_types(s) for s in (given if isinstance(given, list) else [given])]
    except Exception:
        raise not_traceable(f"{source.tree.name}, whose signature it cannot read") from None


def _roots(node: ast.expr) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


@rule(ast.Return)
def _return(scope: Scope, node: ast.Return) -> Step:
    value = scope.expression(node.value or ast.copy_location(ast.Constant(None), node))
    if scope.caller is None and value.type != NONE:
        raise would_not_compile("a kernel cannot return a value. Store it in an array instead.")
    exit_ = _Return(value.type)
    scope.returns.append(exit_)
    scope.leave()

    def run(frame: Frame, lanes: Lanes) -> None:
        frame.result = merge(lanes, exit_.convert(value.run(frame, lanes)), frame.result)
        frame.live = frame.live and frame.live.without(lanes)
        if scope.caller is None:
            scope.machine.unfinished = frame.live

    return run


@rule(ast.Call)
def _call(scope: Scope, node: ast.Call) -> Code:
    callee = scope.expression(node.func).type
    if not isinstance(callee, Static):
        raise would_not_compile(f"{callee} cannot be called.")
    target = callee.value
    arguments = [code for argument in node.args for code in _arguments(scope, argument)]
    keywords = {str(keyword.arg): scope.expression(keyword.value) for keyword in node.keywords}
    if function := _source.python_function(target):
        return _device_call(scope, function, arguments, keywords)
    if isinstance(target, type) and (fields := getattr(target, "_fields", None)):
        bound = _bound(target.__name__, inspect.signature(target), arguments, keywords)
        return tuple_of([bound.arguments[name] for name in fields], fields)
    if isinstance(target, Method):
        arguments, target = [target.owner, *arguments], ("method", target.name)
    elif (dtype := _numba.number_dtype(target)) is not None:
        return library.cast(scope, dtype, *arguments)
    rule_ = library.FUNCTIONS.get(target.path if isinstance(target, CudaName) else target)
    if rule_ is None:
        if (
            isinstance(target, FunctionType)
            and target.__module__ == scope.source.function.__module__
        ):
            raise would_not_compile(f"`{target.__name__}` needs `@cuda.jit(device=True)`.")
        raise not_traceable(f"`{ast.unparse(node.func)}`")
    _bound(ast.unparse(node.func), inspect.signature(rule_), [scope, node, *arguments], keywords)
    return rule_(scope, node, *arguments, **keywords)


def _arguments(scope: Scope, node: ast.expr) -> list[Code]:
    if not isinstance(node, ast.Starred):
        return [scope.expression(node)]
    whole = scope.expression(node.value)
    if not isinstance(whole.type, Tuple):
        raise would_not_compile(f"only a tuple can be spread with *, not {whole.type}.")
    held: list[Any] = []

    def item(at: int, frame: Frame, lanes: Lanes) -> Any:
        if at == 0:
            held[:] = whole.run(frame, lanes)
        return held[at]

    return [Code(t, functools.partial(item, at)) for at, t in enumerate(whole.type.items)]


def _bound(name: str, signature: inspect.Signature, arguments: list[Any], keywords: Any) -> Any:
    try:
        return signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise would_not_compile(f"the call to `{name}` is wrong ({error}).") from None


def _device_call(
    scope: Scope, function: FunctionType, arguments: list[Code], keywords: dict[str, Code]
) -> Code:
    machine = scope.machine
    caller: Scope | None = scope
    while caller:
        if caller.source.function is function:
            raise not_traceable(f"`{function.__name__}`, which calls itself")
        caller = caller.caller
    bound = _bound(function.__name__, inspect.signature(function), arguments, keywords)
    bound.apply_defaults()
    inner = Scope(machine, source_of(machine, function), scope)
    values = tuple_of(
        [v if isinstance(v, Code) else known_value(scope, v, n) for n, v in bound.arguments.items()]
    )
    assert isinstance(values.type, Tuple)
    compiled = compile_function(inner, [at_run_time(type_) for type_ in values.type.items])

    def run(frame: Frame, lanes: Lanes) -> Any:
        given, place = values.run(frame, lanes), machine.place
        result = compiled.call(given, lanes)
        machine.place = place
        return result

    return Code(compiled.result, run)
