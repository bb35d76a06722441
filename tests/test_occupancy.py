"""The occupancy calculator. test_reports.py compares it with a GPU's driver."""

from course_lib import hardware

import numpy as np
import pytest

# Blocks per SM from NVIDIA's cuda_occupancy.h, by (threads, registers, shared bytes).
CAPABILITIES = "7.5", "8.0", "8.6", "8.9", "9.0"
VECTORS = {
    (256, 32, 0): (4, 8, 6, 6, 8),
    (256, 33, 0): (4, 6, 6, 6, 6),
    (256, 128, 0): (2, 2, 2, 2, 2),
    (32, 32, 0): (16, 32, 16, 24, 32),
    (96, 40, 0): (10, 16, 16, 16, 16),
    (1024, 65, 0): (0, 0, 0, 0, 0),
    (256, 32, 32768): (2, 4, 3, 3, 6),
    (128, 32, 20000): (3, 7, 4, 4, 11),
}


@pytest.mark.parametrize("block", VECTORS)
def test_nvidias_vectors(block):
    assert tuple(hardware.occupancy(*block, gpu).blocks for gpu in CAPABILITIES) == VECTORS[block]


@pytest.mark.parametrize(
    ("block", "fraction", "limiters"),
    [
        ((256, 32, 0), 1, ("registers", "warp slots")),
        ((256, 64, 0), 0.5, ("registers",)),
        ((256, 16, 48 << 10), 0.5, ("shared memory",)),
        ((32, 16, 0), 0.5, ("block slots",)),
        ((1025, 16, 0), 0, ("warp slots",)),
        ((32, 256, 0), 0, ("registers",)),
    ],
)
def test_it_names_the_limiter(block, fraction, limiters):
    found = hardware.occupancy(*block, "H100")
    assert (found.fraction, found.limiters) == (fraction, limiters)


@pytest.mark.parametrize("gpu", hardware.GPUS)
def test_resident_blocks_fit_and_asking_for_more_never_helps(gpu):
    sm = hardware.GPUS[gpu]
    for block in np.random.default_rng(0).integers(1, (1025, 256, 60_000), (300, 3)):
        found, (threads, registers, shared) = hardware.occupancy(*block, gpu), block
        assert found.blocks * threads * registers <= 65_536
        assert found.blocks * shared <= sm.shared_bytes and found.warps <= sm.warps
        for more in np.diag([32, 8, 4096]):
            assert hardware.occupancy(*(block + more), gpu).blocks <= found.blocks


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [((0, 32), "threads is 0"), ((32, 1.5), "registers is 1.5"), ((32, 8, 0, "X1"), r"T4 \(7.5\)")],
)
def test_bad_input_is_named(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        hardware.occupancy(*arguments)
