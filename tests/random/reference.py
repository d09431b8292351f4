"""The stream as docs/reference/random.md defines it, in Python's integers."""

from math import cos, log, pi, sin, sqrt

WORD = 2**32


def philox(counter, key):
    (x0, x1, x2, x3), (k0, k1) = counter, key
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * x0, WORD), divmod(0xCD9E8D57 * x2, WORD)
        x0, x1, x2, x3 = high1 ^ x1 ^ k0, low1, high0 ^ x3 ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % WORD, (k1 + 0xBB67AE85) % WORD
    return [x0, x1, x2, x3]


def fraction(seed, draw, index, parts):
    """The integer whose digits in base 2^32 are an element's first words."""
    total = 0
    for part in range(parts):
        block = philox((index // 4, part, draw % WORD, draw // WORD), (seed % WORD, seed // WORD))
        total = total * WORD + block[index % 4]
    return total


def uniforms(seed, draw, count, bits):
    return [(fraction(seed, draw, i, 2) >> 64 - bits) / 2**bits for i in range(count)]


def integer(seed, draw, index, low, high):
    parts = 2 if high - low <= WORD else 3
    return low + (high - low) * fraction(seed, draw, index, parts) // WORD**parts


def normals(seed, draw, count, parts):
    def normal(index):
        radial, angular = (fraction(seed, draw, at, parts) for at in (index & ~1, index | 1))
        radius = sqrt(-2 * log((radial + 0.5) / WORD**parts))
        return radius * (sin if index % 2 else cos)(2 * pi * angular / WORD**parts)

    return [normal(index) for index in range(count)]
