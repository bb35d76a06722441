"""Loads and stores that move 16 bytes in one instruction.

`load4` and `store4` are for float32 alone. The others take any integers or floats.
"""

import ast
import functools
from collections.abc import Callable

from course_lib.backend import device_arrays
from course_lib.backend.code_generation import (
    INT,
    LONG,
    Instruction,
    IrValues,
    TargetContext,
    cgutils,
    inline_ptx,
    types,
)
from course_lib.support.aliases import Argument, NumbaSignature, NumbaType
from course_lib.support.dtypes import kind_of
from course_lib.tracing.diagnostics import OutOfRangeIndex, UnlocatedKernelError, would_not_compile
from course_lib.tracing.frontend import indexing, unrolling
from course_lib.tracing.frontend.scope import Expression, Scope
from course_lib.tracing.frontend.types import FLOAT32, INT64, NONE, Array, Number, Tuple, is_integer
from course_lib.tracing.runtime.frames import CallFrame
from course_lib.tracing.runtime.memory import BaseArray, Site
from course_lib.tracing.runtime.threads import Lanes, PerThread
from course_lib.tracing.runtime.values import Value, View, each_view

import numpy as np
from llvmlite import ir

from .definition import intrinsic

Index = int | tuple[int, ...]

WIDE_BYTES = 16
_WIDE = np.dtype(f"V{WIDE_BYTES}")
_COUNTS = {2: "two", 4: "four", 8: "eight", 16: "sixteen"}
_TAKES = "16-byte access takes an array of integers or floats, and an index for each axis."
_ONLY_FLOAT32 = "load4 and store4 take a float32 array. For others, use load_wide and store_wide."


def _plain_load(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    return builder.load(pointer, align=WIDE_BYTES)


def _load_past_l1(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    text = "ld.global.nc.L1::no_allocate.v4.b32 {$0, $1, $2, $3}, [$4];"
    address, vector = builder.ptrtoint(pointer, LONG), ir.VectorType(INT, 4)(ir.Undefined)
    words = inline_ptx(builder, text, "=r,=r,=r,=r,l", ir.LiteralStructType([INT] * 4), address)
    for at in range(4):
        vector = builder.insert_element(vector, builder.extract_value(words, at), INT(at))
    return builder.bitcast(vector, pointer.type.pointee)


def _load_instruction(typing_context: object, array: NumbaType, index: NumbaType) -> Instruction:
    return _loading(_plain_load, array, index)


def _once_instruction(typing_context: object, array: NumbaType, index: NumbaType) -> Instruction:
    return _loading(_load_past_l1, array, index)


def _loading(load: Callable[..., ir.Value], array: NumbaType, index: NumbaType) -> Instruction:
    def build(
        context: TargetContext, builder: ir.IRBuilder, signature: NumbaSignature, args: IrValues
    ) -> ir.Value:
        vector = load(builder, _vector_pointer(context, builder, signature, args))
        values = [builder.extract_element(vector, INT(at)) for at in range(vector.type.count)]
        if (bits := array.dtype.bitwidth) < 32:  # several to a word, with the first lowest
            shifted = [builder.lshr(word, INT(by)) for word in values for by in range(0, 32, bits)]
            values = [builder.trunc(each, ir.IntType(bits)) for each in shifted]
        return context.make_tuple(builder, signature.return_type, values)

    position = _index_type(array, index)
    return _values_type(array)(array, position), build


def _load4_instruction(typing_context: object, array: NumbaType, index: NumbaType) -> Instruction:
    if getattr(array, "dtype", None) != types.float32:
        raise TypeError(_ONLY_FLOAT32)
    return _load_instruction(typing_context, array, index)


def _load_rule(scope: Scope, node: ast.Call, array: Expression, index: Expression) -> Expression:
    access, dtype = _traced_access(scope, node, array, index, "load")

    def load(
        site: Site, root: BaseArray, address: PerThread, lanes: Lanes
    ) -> tuple[PerThread, ...]:
        packed = scope.machine.load(site, root, address, _WIDE, lanes)
        return tuple(np.moveaxis(np.asarray(packed, order="C")[..., None].view(dtype), -1, 0))

    return Expression(_traced_values(dtype), lambda frame, lanes: access(frame, lanes, load))


def _once_rule(scope: Scope, node: ast.Call, array: Expression, index: Expression) -> Expression:
    load, roots = _load_rule(scope, node, array, index), getattr(array.type, "roots", ())

    def run(frame: CallFrame, lanes: Lanes) -> Value:
        for root in roots:  # only now have all the kernel's stores been seen
            if root.memory.space != "global" or root.memory.may_change:
                raise UnlocatedKernelError(
                    "load_once is for an argument that the kernel never stores to, which "
                    f"`{root.name}` is not. Use load_wide.",
                    "read_only",
                )
        return load.run(frame, lanes)

    return Expression(load.type, run)


def _for_float32(
    rule: Callable[..., Expression],
    scope: Scope,
    node: ast.Call,
    array: Expression,
    *rest: Expression,
    **named: Expression,
) -> Expression:
    if isinstance(array.type, Array) and array.type.dtype != FLOAT32:
        raise would_not_compile(_ONLY_FLOAT32)
    return rule(scope, node, array, *rest, **named)


@intrinsic(_load_instruction, _load_rule)
def load_wide(array: np.ndarray, index: Index) -> tuple[np.generic, ...]:
    """The 16 bytes from `index` on, in one load: 4 values of float32, 8 of float16, and so on.

    They must lie along a row, and start at a multiple of 16 bytes.
    """
    return tuple(_simulated_values(array, index))


@intrinsic(_once_instruction, _once_rule)
def load_once(array: np.ndarray, index: Index) -> tuple[np.generic, ...]:
    """`load_wide` for data that will not be needed again, and so need not be kept in L1.

    The array must be in global memory, and the kernel must not store to it.
    """
    return tuple(_simulated_values(array, index))


@intrinsic(_load4_instruction, functools.partial(_for_float32, _load_rule))
def load4(array: np.ndarray, index: Index) -> tuple[np.float32, ...]:
    """Four neighbouring float32 values from `index` on, in one 16-byte load.

    They must lie along a row, and start at a multiple of 16 bytes.
    """
    return tuple(_simulated_values(array, index, only_float32=True))


def _store_instruction(
    typing_context: object, array: NumbaType, index: NumbaType, values: NumbaType
) -> Instruction:
    def build(
        context: TargetContext, builder: ir.IRBuilder, signature: NumbaSignature, args: IrValues
    ) -> ir.Value:
        parts = cgutils.unpack_tuple(builder, args[2])
        if (bits := array.dtype.bitwidth) < 32:
            words = [INT(0)] * 4
            for at, part in enumerate(parts):
                word, by = divmod(at * bits, 32)
                placed = builder.shl(builder.zext(part, INT), INT(by))
                words[word] = builder.or_(words[word], placed)
            parts = words
        vector = _vector_type(context, array)(ir.Undefined)
        for at, part in enumerate(parts):
            vector = builder.insert_element(vector, part, INT(at))
        builder.store(vector, _vector_pointer(context, builder, signature, args), align=WIDE_BYTES)
        return context.get_dummy_value()

    if not getattr(array, "mutable", True):
        raise TypeError("A 16-byte store cannot store to a read-only array.")
    position = _index_type(array, index)
    return types.none(array, position, _values_type(array)), build


def _store4_instruction(
    typing_context: object, array: NumbaType, index: NumbaType, values: NumbaType
) -> Instruction:
    if getattr(array, "dtype", None) != types.float32:
        raise TypeError(_ONLY_FLOAT32)
    return _store_instruction(typing_context, array, index, values)


def _store_rule(
    scope: Scope, node: ast.Call, array: Expression, index: Expression, values: Expression
) -> Expression:
    access, dtype = _traced_access(scope, node, array, index, "store")
    wanted = _traced_values(dtype)
    count = len(wanted.items)
    if not isinstance(values.type, Tuple) or len(values.type.items) != count:
        raise would_not_compile(
            f"16 bytes of {dtype} take a tuple of {_COUNTS[count]} values, not {values.type}."
        )
    converted = values.converted(wanted).run

    def run(frame: CallFrame, lanes: Lanes) -> None:
        spread = np.broadcast_arrays(*converted(frame, lanes), lanes.bits)[:count]
        packed = np.stack(spread, axis=-1).view(_WIDE)[..., 0]

        def store(site: Site, root: BaseArray, address: PerThread, part: Lanes) -> None:
            scope.machine.store(site, root, address, packed, part)

        access(frame, lanes, store)

    return Expression(NONE, run)


@intrinsic(_store_instruction, _store_rule)
def store_wide(array: np.ndarray, index: Index, values: tuple[float, ...]) -> None:
    """Converts a tuple to the array's type and stores it at once, under `load_wide`'s rules."""
    _fill(_simulated_values(array, index), values)


@intrinsic(_store4_instruction, functools.partial(_for_float32, _store_rule))
def store4(array: np.ndarray, index: Index, values: tuple[float, ...]) -> None:
    """Stores a tuple of four values in one 16-byte store, under the rules of `load4`."""
    _fill(_simulated_values(array, index, only_float32=True), values)


def _index_type(array: NumbaType, index: NumbaType) -> NumbaType:
    """The type that the index of a 16-byte access is converted to."""
    parts = index.types if isinstance(index, types.BaseTuple) else [index]
    element = getattr(array, "dtype", None)
    if (
        not isinstance(element, types.Number)
        or isinstance(element, types.Complex)
        or len(parts) != array.ndim
        or not all(isinstance(part, types.Integer) for part in parts)
    ):
        raise TypeError(f"A {_TAKES}")
    return types.UniTuple(types.int64, len(parts)) if parts != [index] else types.int64


def _values_type(array: NumbaType) -> NumbaType:
    return types.UniTuple(array.dtype, 8 * WIDE_BYTES // array.dtype.bitwidth)


def _vector_type(context: TargetContext, array: NumbaType) -> ir.VectorType:
    """The compiler would split a vector of narrower items into several accesses."""
    if array.dtype.bitwidth < 32:
        return ir.VectorType(INT, 4)
    return ir.VectorType(context.get_data_type(array.dtype), _values_type(array).count)


def _vector_pointer(
    context: TargetContext, builder: ir.IRBuilder, signature: NumbaSignature, args: IrValues
) -> ir.Value:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    indices = [args[1]] if index_type == types.int64 else cgutils.unpack_tuple(builder, args[1])
    first = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(first, _vector_type(context, array_type).as_pointer())


def _traced_values(dtype: np.dtype) -> Tuple:
    return Tuple((Number(dtype),) * (WIDE_BYTES // dtype.itemsize))


def _traced_access(
    scope: Scope, node: ast.Call, array: Expression, index: Expression, operation: str
) -> tuple[Callable[[CallFrame, Lanes, Callable[..., Value]], Value], np.dtype]:
    """A function that checks a 16-byte access and calls `action` to make it, and the dtype."""
    whole, parts = array.type, getattr(index.type, "items", [index.type])
    fits = isinstance(whole, Array) and kind_of(whole.dtype) in "iuf" and whole.ndim == len(parts)
    if not isinstance(whole, Array) or not fits or not all(map(is_integer, parts)):
        raise would_not_compile(f"a {_TAKES}")
    scope.note_subscript(whole, node, unrolling.is_fixed(index.type))
    site = indexing.access_site(scope, node, whole, operation)
    wide = Tuple((Number(INT64),) * whole.ndim) if isinstance(index.type, Tuple) else Number(INT64)
    position, dtype = index.converted(wide).run, whole.dtype

    def run(frame: CallFrame, lanes: Lanes, action: Callable[..., Value]) -> Value:
        views, at = array.run(frame, lanes), position(frame, lanes)

        def access(view: View, part: Lanes) -> Value:
            address = _checked_address(view, at if isinstance(at, tuple) else (at,), dtype, part)
            return action(site, view.root, address, part)

        return each_view(views, lanes, access)

    return run, dtype


def _checked_address(
    view: View, index: tuple[PerThread, ...], dtype: np.dtype, lanes: Lanes
) -> PerThread:
    name, memory, values = view.root.name, view.root.memory, WIDE_BYTES // dtype.itemsize
    for axis, (at, size) in enumerate(zip(index, view.shape, strict=True)):
        count = values if axis == len(index) - 1 else 1
        if offenders := lanes.where((at < 0) | (at > size - count)):
            what = f"{_COUNTS[count]} elements from index" if count > 1 else "index"
            first, length = int(offenders.first(at)), int(offenders.first(size))
            raise UnlocatedKernelError(
                f"{offenders.first_name} uses {what} {first} on axis {axis} of `{name}`, "
                f"whose length is {length}. Guard the access, and move a ragged end one element at "
                "a time.",
                "out_of_bounds",
                OutOfRangeIndex(name, axis, first if first < 0 else max(first, length), length),
            )
    address = indexing.element(view, index).offset
    if memory.alignment < WIDE_BYTES:
        cure = "Declare it with alignment=16."
        raise UnlocatedKernelError(
            f"`{name}` may not start at a multiple of 16 bytes. {cure}", "misaligned"
        )
    if offenders := lanes.where((address % WIDE_BYTES != 0) | (view.strides[-1] != dtype.itemsize)):
        raise UnlocatedKernelError(
            f"{offenders.first_name} moves 16 bytes at byte {offenders.first(address)} of "
            f"`{name}`. The {_COUNTS[values]} values must be side by side, and start at a multiple "
            f"of 16 bytes: make the index and the length of a row multiples of {values}.",
            "misaligned",
        )
    return np.where(lanes.bits, address, 0)


def _simulated_values(array: Argument, index: Index, only_float32: bool = False) -> np.ndarray:
    whole = device_arrays.simulated_array(array)
    *rows, first = index if isinstance(index, tuple) else (index,)
    if only_float32 and whole.dtype != np.float32:
        raise TypeError(_ONLY_FLOAT32)
    if kind_of(whole.dtype) not in "iuf" or whole.ndim != len(rows) + 1:
        raise TypeError(f"A {_TAKES}")
    count = WIDE_BYTES // whole.itemsize
    values, what = whole[tuple(rows)][first : first + count], f"{_COUNTS[count]} elements"
    if min(*rows, first, 0) < 0 or values.size < count:
        raise IndexError(f"The {what} from {index} on are outside the shape {whole.shape}.")
    if values.strides != (whole.itemsize,) or device_arrays.offset_in_allocation(values) % 16:
        raise ValueError(f"The {what} at {index} are not one aligned run of 16 bytes.")
    return values


def _fill(place: np.ndarray, values: tuple[float, ...]) -> None:
    if len(values) != place.size:
        raise ValueError(f"16 bytes of {place.dtype} take {place.size} values, not {len(values)}.")
    place[:] = values
