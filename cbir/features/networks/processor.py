"""Which dot-product instructions the processor has, and the limits that they set."""

from typing import NamedTuple

from cbir._util.kernels import processor_features

#: The byte that stands for zero, as the instructions take one factor without a sign.
ZERO_LEVEL = 128
#: Without VNNI, this many words of four bytes are added up in int16: the first two bytes of each in
#: one sum, and the last two in another.
RUN_WORDS = 8
#: The greatest lengths of the 16 weights and of the 16 inputs in such a sum. Their product fits 16
#: bits, so the sum does too, by the Cauchy-Schwarz inequality.
LONGEST_WEIGHTS, LONGEST_INPUTS = 128, 255
#: Rounding 16 numbers lengthens them by at most this.
ROUNDING = 2


class Instructions(NamedTuple):
    vector_words: int
    has_vnni: bool


def instructions() -> Instructions | None:
    """The best of the processor that Numba compiles for. None if it lacks AVX2, as Arm does."""
    offered = processor_features()
    if "avx512bw" in offered:
        return Instructions(16, "avx512vnni" in offered)
    return Instructions(8, "avxvnni" in offered) if {"avx2", "fma"} <= offered else None
