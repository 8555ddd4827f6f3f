"""The plan of a real Fourier transform, and its arithmetic."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mcutool.ir.graph import Array
from mcutool.ir.program import Struct
from mcutool.ir.program.struct import FloatTable, Int32Table


class ComplexParts(NamedTuple):
    """NumPy's own complex product may fuse its multiplications and additions."""

    re: Array
    im: Array

    def plus(self, other: "ComplexParts") -> "ComplexParts":
        return ComplexParts(self.re + other.re, self.im + other.im)

    def minus(self, other: "ComplexParts") -> "ComplexParts":
        return ComplexParts(self.re - other.re, self.im - other.im)

    def times(self, other: "ComplexParts") -> "ComplexParts":
        re, im = self
        return ComplexParts(re * other.re - im * other.im, re * other.im + im * other.re)


class Fft(Struct):
    length: int
    """Of the real signal."""
    points: int
    """Of the complex transform: half the length, if that is even."""
    radices: Int32Table
    roots: FloatTable
    """exp(-2 pi i k / length) for each k, as pairs."""

    @staticmethod
    @functools.cache
    def of(length: int) -> "Fft":
        points = length if length % 2 else length // 2
        angles = -2 * np.pi * np.arange(length) / length
        # Rounding makes the zeros on the axes exact.
        roots = np.stack([np.cos(angles), np.sin(angles)], axis=1).round(14).astype(np.float32)
        radices = np.array([*_factors(points)] or [1], np.int32)
        return Fft(length=length, points=points, radices=radices, roots=roots)

    @property
    def cycles(self) -> int:
        return self.points * sum(22 if r == 4 else 20 + 24 * r for r in self.radices.tolist())

    def transform(self, frames: Array) -> ComplexParts:
        """From float32 rows of `length` samples to rows of `length // 2 + 1` bins."""
        points, bins = self.points, np.arange(self.length // 2 + 1)
        is_packed = points < self.length
        values = (
            ComplexParts(frames[:, ::2], frames[:, 1::2])
            if is_packed
            else ComplexParts(frames, 0 * frames)
        )
        stride = 1
        for radix in self.radices.tolist() if points > 1 else ():
            values, stride = self._pass(values, stride, radix), stride * radix
        a, b = (
            ComplexParts(values.re[:, at], values.im[:, at])
            for at in (bins % points, -bins % points)
        )
        if not is_packed:
            return a
        odd = ComplexParts(a.im + b.im, b.re - a.re).times(self._root(bins))
        total = ComplexParts(a.re + b.re, a.im - b.im).plus(odd)
        return ComplexParts(total.re / 2, total.im / 2)

    def _root(self, power: Array | int) -> ComplexParts:
        return ComplexParts(self.roots[power, 0], self.roots[power, 1])

    def _pass(self, values: ComplexParts, stride: int, radix: int) -> ComplexParts:
        part, turn, count = self.points // radix, self.length // self.points, len(values.re)
        re, im = (each.reshape(count, radix, -1, stride) for each in values)
        terms = [ComplexParts(re[:, j], im[:, j]) for j in range(radix)]
        if radix == 4:
            a, b, c, d = terms
            even, odd, rest = a.plus(c), b.plus(d), a.minus(c)
            turned = ComplexParts(b.im - d.im, d.re - b.re)
            sums = [even.plus(odd), rest.plus(turned), even.minus(odd), rest.minus(turned)]
        else:
            sums = [terms[0]] * radix
            for k, j in np.ndindex(radix, radix - 1):
                root = self._root((j + 1) * k % radix * part * turn)
                sums[k] = sums[k].plus(terms[j + 1].times(root))
        firsts = np.arange(0, part, stride)[:, None]
        results = [each.times(self._root(k * firsts * turn)) for k, each in enumerate(sums)]
        return ComplexParts(
            *(np.stack(side, 2).reshape(count, -1) for side in zip(*results, strict=True))
        )


def _factors(count: int) -> Iterator[int]:
    for radix in (4, 2, *range(3, count + 1, 2)):
        while count % radix == 0:
            count //= radix
            yield radix
