"""Texture fetches in every mode. On a GPU, `python fetches.py OUTPUT.json` records their values."""

import itertools
import json
import sys
from pathlib import Path

from course_lib.hardware.sampler import ADDRESS_MODES, FILTERS
from course_lib.intrinsics import tex2d
from course_lib.textures import Texture

import numpy as np
from numba import cuda

MODES = [
    (address, filter_, normalised)
    for address, filter_, normalised in itertools.product(ADDRESS_MODES, FILTERS, (False, True))
    if normalised or address in ("clamp", "border")
]


@cuda.jit
def fetch(texture, x, y, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = tex2d(texture, x[i], y[i])


def trial(normalised, shape=(5, 7), count=96):
    """An image, and points in and around it: at random, on edges and centres, and not finite."""
    rng, sides = np.random.default_rng(0), np.array(shape[::-1])[:, None]
    points = rng.uniform(-1.5, 2.5, (2, count)) * sides
    points[:, : count // 4] = np.round(2 * points[:, : count // 4]) / 2
    points[0, -4:] = np.nan, np.inf, -np.inf, -1e-20
    x, y = (points / sides if normalised else points).astype(np.float32)
    return rng.random(shape, dtype=np.float32), x, y


def launched(texture, x, y):
    out = cuda.device_array_like(x)
    fetch[-(-x.size // 32), 32](texture.handle, cuda.to_device(x), cuda.to_device(y), out)
    return out.copy_to_host()


def record(output):
    lines = [f'"gpu": {json.dumps(cuda.get_current_device().name)}']
    for mode in MODES:
        image, x, y = trial(mode[2])
        with Texture(image, *mode) as texture:
            values = ", ".join(map(str, launched(texture, x, y)))
            lines.append(f'"{texture.sampler}": [{values}]')
    Path(output).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    record(sys.argv[1])
