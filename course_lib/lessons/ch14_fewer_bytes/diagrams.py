"""Chapter 14's pictures of how numbers are stored."""

from course_lib.show import style
from course_lib.show.picture import FigureFrame, boxes, drawing
from course_lib.show.style import Look
from course_lib.support.dtypes import BFLOAT16

import ml_dtypes
import numpy as np
from matplotlib.colors import to_rgba

from . import rounding

_CENTRED: Look = {"ha": "center", "va": "center"}
_LABEL = {"facecolor": "white", "edgecolor": "none", "pad": 1.2}
_FIELDS = {"sign": "#999999", "exponent": style.AMBER, "mantissa": style.L2}


@drawing
def float_formats() -> FigureFrame:
    """The fields of the three kinds of float, with what each can hold."""
    frame = FigureFrame(
        "In 16 bits, bfloat16 keeps the range, and float16 keeps more digits",
        "A diagram, with a box for each bit",
        "float32 has 8 bits of exponent and 23 of mantissa, bfloat16 has 8 and 7, and float16 has "
        "5 and 10.",
        2.3,
    )
    sheet = frame.sheet(48, 4.2)
    sheet.text(41, 0.45, "largest", color=style.MUTED, **_CENTRED)
    sheet.text(46, 0.45, "digits", color=style.MUTED, **_CENTRED)
    for row, dtype in enumerate(map(np.dtype, ("float32", BFLOAT16, "float16"))):
        facts, left, top = ml_dtypes.finfo(dtype), 5.5, 0.9 + 1.1 * row
        sheet.text(5, top + 0.35, dtype.name, ha="right", va="center", weight="bold")
        for (name, colour), bits in zip(_FIELDS.items(), (1, facts.nexp, facts.nmant), strict=True):
            cells = [(left + bit, top, 1, 0.7) for bit in range(bits)]
            boxes(sheet, cells, facecolor=to_rgba(colour, 0.55), edgecolor="white", linewidth=1)
            if bits > 1:
                sheet.text(left + bits / 2, top + 0.37, f"{bits} bits", bbox=_LABEL, **_CENTRED)
            if row == 0:
                sheet.text(left + bits / 2, 0.45, name, color=style.MUTED, **_CENTRED)
            left += bits
        largest = float(facts.max)
        text = f"{largest:,.0f}" if largest < 1e6 else f"{largest / 1e38:.1f} × $10^{{38}}$"
        sheet.text(41, top + 0.35, text, parse_math=True, **_CENTRED)
        sheet.text(46, top + 0.35, f"{(facts.nmant + 1) * np.log10(2):.1f}", **_CENTRED)
    return frame


@drawing
def groups(weights: np.ndarray, bits: int, group: int) -> FigureFrame:
    """A row of weights, and the values that each is rounded to."""
    near = rounding.rounded(weights[None], bits, group)[0]
    scales, top_code = rounding.scales_of(weights[None], bits, group)[0], 2 ** (bits - 1) - 1
    error, places = rounding.relative_error(near, weights), np.arange(len(weights))
    frame = FigureFrame(
        f"{bits} bits in groups of {group} cost {bits + 16 / group:.3g} bits a weight, "
        f"for an error of {error:.1%}",
        "Worked out from these weights, with root mean squares as the typical sizes",
        "Each group has its own evenly spaced values, which reach just to its largest weight.",
    )
    [axes] = frame.panels(right=0.15, top=0.7)
    thickness = min(0.5, 10 / top_code)  # many lines would run together
    for start in range(0, len(weights), group):
        levels = scales[start] * np.arange(-top_code, top_code + 1)
        axes.hlines(levels, start - 0.5, start + group - 0.5, color=style.L2, linewidth=thickness)
        axes.axvline(start - 0.5, color="#bbbbbb", linewidth=0.5)
    axes.plot([], [], color=style.L2, linewidth=1, label="the values that a group can hold")
    axes.plot(places, weights, "o", color=style.INK, markersize=1.8, label="a weight")
    axes.vlines(places, weights, near, color=style.ACCENT, linewidth=1, label="its rounding error")
    axes.set(xlim=(-0.5, len(weights) - 0.5), xlabel="position in the row", ylabel="weight")
    axes.set_xticks(range(0, len(weights), 64))
    axes.legend(ncols=3, frameon=False, loc="lower left", bbox_to_anchor=(0, 0.99))
    return frame


@drawing
def one_word(codes: np.ndarray, scale: float) -> FigureFrame:
    """Eight 4-bit codes on their way from a word in DRAM to weights in registers."""
    frame = FigureFrame(
        "Eight weights travel as 4 bytes, and become floats only in registers",
        "A diagram of one word. As in any written number, its lowest bits are on the right",
        f"A word holds the codes {', '.join(map(str, codes.astype(int)))}, which are unpacked and "
        f"multiplied by the scale {scale:g}.",
        2.5,
    )
    sheet = frame.sheet(11.6, 4.9)
    steps = (
        ("a word in DRAM", style.DRAM, [f"{int(code) & 15:04b}" for code in codes], 0),
        ("unpacked", style.REGISTERS, [f"{code + 0:.1f}" for code in codes], 0.07),
        (f"× the scale, {scale:g}", style.REGISTERS, [f"{c * scale + 0:.2f}" for c in codes], 0.07),
    )
    for row, (name, colour, texts, gap) in enumerate(steps):
        top = 0.8 + 1.45 * row
        sheet.text(2.1, top + 0.4, name, ha="right", va="center")
        sheet.text(
            10.5, top + 0.4, "32 bytes" if row else "4 bytes", va="center", color=style.MUTED
        )
        for n, text in enumerate(texts):
            left, look = 9.3 - n, {"facecolor": to_rgba(colour, 0.2), "edgecolor": colour}
            boxes(sheet, [(left + gap, top, 1 - 2 * gap, 0.8)], **look)
            sheet.text(left + 0.5, top + 0.42, text.replace("-", "−"), **_CENTRED)
            if row:
                arrow = {"arrowstyle": "-|>", "color": style.MUTED, "shrinkA": 0, "shrinkB": 0}
                sheet.annotate("", (left + 0.5, top), (left + 0.5, top - 0.65), arrowprops=arrow)
            else:
                sheet.text(left + 0.5, 0.45, f"code {n}", color=style.MUTED, **_CENTRED)
    return frame
