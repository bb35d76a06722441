"""How the real compiler builds each function of `intrinsics.py`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic

_FLOAT, _LONG, _INT = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_FOUR = ir.VectorType(_FLOAT, 4)


def intrinsic_for(function: Callable[..., Any]) -> Any:
    made = intrinsic(globals()[function.__name__])
    made.__doc__ = function.__doc__
    return made


def _assemble(builder: Any, text: str, rules: str, result: Any, *args: Any, **options: bool) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in args])
    return builder.call(ir.InlineAsm(signature, text, rules, **options), args)


def clock(typing: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _assemble(builder, "mov.u64 $0, %clock64;", "=l,~{memory}", _LONG, side_effect=True)

    return types.int64(), build


def tex2d(typing: Any, texture: Any, x: Any, y: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        text = "tex.2d.v4.f32.f32 {$0, $1, $2, $3}, [$4, {$5, $6}];"
        colour = ir.LiteralStructType([_FLOAT] * 4)
        return builder.extract_value(
            _assemble(builder, text, "=f,=f,=f,=f,l,f,f", colour, *args), 0
        )

    if not isinstance(texture, types.Integer):
        raise TypeError("tex2d takes a texture's `handle`, and then x and y.")
    return types.float32(types.uint64, types.float32, types.float32), build


def _indices(array: Any, index: Any) -> Any:
    """The type that the index of a 16-byte access is converted to."""
    parts = index.types if isinstance(index, types.BaseTuple) else [index]
    if (
        getattr(array, "dtype", None) != types.float32
        or len(parts) != array.ndim
        or not all(isinstance(part, types.Integer) for part in parts)
    ):
        raise TypeError("A 16-byte access takes a float32 array, and one index for each axis.")
    return types.UniTuple(types.int64, len(parts)) if parts != [index] else types.int64


def _pointer_to_four(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    indices = [args[1]] if index_type == types.int64 else cgutils.unpack_tuple(builder, args[1])
    first = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(first, _FOUR.as_pointer())


def load4(typing: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four = builder.load(_pointer_to_four(context, builder, signature, args), align=16)
        values = [builder.extract_element(four, _INT(at)) for at in range(4)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.float32, 4)(array, _indices(array, index)), build


def store4(typing: Any, array: Any, index: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four = _FOUR(ir.Undefined)
        for at, value in enumerate(cgutils.unpack_tuple(builder, args[2])):
            four = builder.insert_element(four, value, _INT(at))
        builder.store(four, _pointer_to_four(context, builder, signature, args), align=16)
        return context.get_dummy_value()

    if not getattr(array, "mutable", True):
        raise TypeError("store4 cannot store to a read-only array.")
    return types.none(array, _indices(array, index), types.UniTuple(types.float32, 4)), build


def address_of(typing: Any, array: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, args[0]).data, _LONG)

    return types.int64(array), build


def follow(typing: Any, ring: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        text = "ld.global.ca.u64 $0, [$1];"
        return _assemble(builder, text, "=l,l,~{memory}", _LONG, args[1], side_effect=True)

    if getattr(ring, "dtype", None) != types.int64 or ring.ndim != 1:
        raise TypeError("follow takes a 1-D int64 array, and an address inside it.")
    return types.int64(ring, types.int64), build
