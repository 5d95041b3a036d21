"""Random numbers that are a function of what they are for, not of the order of draws.

A key names one draw, such as (seed, "fading", step, device, site). Two policies under one seed
therefore meet the same tasks, fading and faults, whatever either did before.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from cosim_network.compiling import allocating, entry

Key = np.uint64


def key_of(*parts: object) -> Key:
    """The key of a stream or a device, such as `key_of(seed, "tasks")`, the same on every machine."""
    text = "\0".join(map(str, parts))
    return Key(int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little"))


def generator(*parts: object) -> np.random.Generator:
    """A NumPy generator of its own for the stream that `parts` name."""
    return np.random.default_rng(key_of(*parts))


@entry
def fold(key: Key, number: int | np.integer) -> Key:
    """A new key that depends on both arguments, by the SplitMix64 mixer."""
    bits = Key(key) + (Key(number) + Key(1)) * Key(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> Key(30))) * Key(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> Key(27))) * Key(0x94D049BB133111EB)
    return bits ^ (bits >> Key(31))


@entry
def uniform(key: Key, number: int | np.integer) -> float:
    """Draw `number` of the stream `key`, strictly between 0 and 1."""
    return (float(np.int64(fold(key, number) >> Key(12))) + 0.5) * 2.0**-52


@allocating
def uniforms(key: Key, numbers: NDArray[np.int64]) -> NDArray[np.float64]:
    """`uniform` for each of these numbers."""
    return np.array([uniform(key, number) for number in numbers])
