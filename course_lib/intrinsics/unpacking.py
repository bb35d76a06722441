"""`unpack_int8` and `unpack_int4`, which turn the small integers in a word into floats.

An SM's unit for conversions is slow, so these avoid it. The float 2²³ has a mantissa of zeros whose
last bit is worth 1. So putting a code in those bits adds the code to 2²³, and an ordinary
subtraction takes the 2²³ away again. Flipping the code's sign bit first makes it positive.
"""

import ast
import functools

from course_lib.backend.code_generation import (
    FLOAT,
    Instruction,
    IrValues,
    TargetContext,
    inline_ptx,
    types,
)
from course_lib.support.aliases import NumbaSignature, NumbaType
from course_lib.tracing.diagnostics import would_not_compile
from course_lib.tracing.frontend.scope import Expression, Scope
from course_lib.tracing.frontend.types import FLOAT32, INT64, Number, Tuple, is_integer

import numpy as np
from llvmlite import ir

from .definition import intrinsic

_TAKES = "takes one integer, whose low 32 bits hold the codes."


def _codes(word: np.ndarray | np.integer, bits: int) -> tuple[np.float32, ...]:
    sign = 1 << bits - 1
    fields = (word >> at & 2 * sign - 1 for at in range(0, 32, bits))
    return tuple(((field ^ sign) - sign).astype(FLOAT32) for field in fields)


def _hex(value: float) -> str:
    return f"{np.float32(value).view(np.uint32):08X}"


def _ptx_for_bytes() -> list[str]:
    """`prmt` builds a word from any four bytes of two others."""
    lines = ["xor.b32 word, word, 0x80808080;"]
    for n in range(4):
        lines.append(f"prmt.b32 placed, word, 0x{_hex(2**23)}, 0x765{n};")
        lines.append(f"sub.f32 ${n}, placed, 0f{_hex(2**23 + 128)};")
    return lines


def _ptx_for_nibbles() -> list[str]:
    """This `lop3` is `(a & b) ^ c`. A code that sits 4 bits higher goes into 2¹⁹, and so on."""
    lines = []
    for n in range(8):
        at = 4 * n % 16
        zero = _hex(2 ** (23 - at) + 8)
        lines += ["shr.u32 word, word, 16;"] * (n == 4)
        lines.append(f"lop3.b32 placed, word, {15 << at}, 0x{zero}, 0x6A;")
        lines.append(f"sub.f32 ${n}, placed, 0f{zero};")
    return lines


def _instruction(bits: int, word: NumbaType) -> Instruction:
    count, lines = 32 // bits, _ptx_for_bytes() if bits == 8 else _ptx_for_nibbles()

    def build(
        context: TargetContext, builder: ir.IRBuilder, signature: NumbaSignature, args: IrValues
    ) -> ir.Value:
        # As one piece of PTX it looks short to the compiler, which then unrolls loops around it.
        text = f"{{ .reg .b32 word, placed; mov.b32 word, ${count}; {' '.join(lines)} }}"
        floats = ir.LiteralStructType([FLOAT] * count)
        made = inline_ptx(builder, text, "=f," * count + "r", floats, args[0])
        values = [builder.extract_value(made, n) for n in range(count)]
        return context.make_tuple(builder, signature.return_type, values)

    if not isinstance(word, types.Integer):
        raise TypeError(f"unpack_int{bits} {_TAKES}")
    return types.UniTuple(types.float32, count)(types.int32), build


def _rule(bits: int, scope: Scope, node: ast.Call, word: Expression) -> Expression:
    if not is_integer(word.type):
        raise would_not_compile(f"unpack_int{bits} {_TAKES}")
    words = word.converted(Number(INT64)).run
    floats = Tuple((Number(FLOAT32),) * (32 // bits))
    return Expression(floats, lambda frame, lanes: _codes(words(frame, lanes), bits))


def _simulated(word: int, bits: int) -> tuple[np.float32, ...]:
    if not isinstance(word, int | np.integer):
        raise TypeError(f"unpack_int{bits} {_TAKES}")
    return _codes(np.int64(int(word) & 0xFFFFFFFF), bits)


@intrinsic(lambda typing_context, word: _instruction(8, word), functools.partial(_rule, 8))
def unpack_int8(word: int) -> tuple[np.float32, ...]:
    """The four signed bytes of a 32-bit word, lowest first, as float32 values from −128 to 127."""
    return _simulated(word, 8)


@intrinsic(lambda typing_context, word: _instruction(4, word), functools.partial(_rule, 4))
def unpack_int4(word: int) -> tuple[np.float32, ...]:
    """The eight signed 4-bit codes of a 32-bit word, lowest first, as float32 from −8 to 7."""
    return _simulated(word, 4)
