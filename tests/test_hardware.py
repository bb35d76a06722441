"""The pure models, against published cases and against slow, obvious versions of themselves."""

import math
from collections import OrderedDict

from course_lib import hardware

import numpy as np
import pytest

LANE = np.arange(32)


@pytest.mark.parametrize("seed", range(5))
def test_sectors_and_wavefronts_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    warps = np.where(rng.random((50, 32)) < 0.8, rng.integers(0, 600, (50, 32)) * 4, -1)
    for warp, sectors, wavefronts in zip(
        warps, hardware.sectors(warps), hardware.wavefronts(warps), strict=True
    ):
        words = {address // 4 for address in warp if address >= 0}
        assert sectors == len({word // 8 for word in words})
        assert wavefronts == max(sum(word % 32 == bank for word in words) for bank in range(32))


@pytest.mark.parametrize("stride", range(1, 34))
def test_a_stride_conflicts_by_its_common_factor_with_32(stride):
    assert hardware.wavefronts(4 * stride * LANE) == math.gcd(stride, 32)


def test_16_byte_wavefronts_are_those_read_from_an_h100():
    patterns = [
        LANE,
        0 * LANE,
        LANE // 2,
        LANE // 4,
        LANE % 2,
        LANE % 4,
        LANE % 8,
        2 * LANE,
        8 * LANE,
    ]
    addresses = 16 * np.array(patterns)
    assert hardware.wavefronts(addresses, 16).tolist() == [4, 2, 2, 2, 2, 4, 4, 8, 32]
    assert hardware.wavefronts(addresses, 16, store=True).tolist() == [4, 4, 4, 4, 4, 4, 4, 8, 32]


@pytest.mark.parametrize("addresses", [np.arange(31), LANE / 2, 7])
def test_what_is_not_a_warp_is_refused(addresses):
    with pytest.raises(ValueError, match="32 whole-number addresses"):
        hardware.sectors(addresses)


def test_reuse_distance_counts_distinct_items():
    assert hardware.reuse_distances("ABCABBBBA").tolist() == [math.inf] * 3 + [2, 2, 0, 0, 0, 1]
    assert hardware.reuse_distances([]).size == 0


@pytest.mark.parametrize("seed", range(5))
def test_miss_rates_match_a_simulated_lru_cache(seed):
    items = np.random.default_rng(seed).zipf(1.3, 500) % 40
    capacities = [0, 1, 2, 7, 20, 40]
    rates = hardware.miss_rates(hardware.reuse_distances(items), capacities)
    for capacity, rate in zip(capacities, rates, strict=True):
        cache, misses = OrderedDict(), 0
        for item in items:
            misses += cache.pop(item, None) is None
            cache[item] = True
            if len(cache) > capacity:
                cache.popitem(last=False)
        assert rate == pytest.approx(misses / len(items))
