"""Seeded damage for the property tests. `CBIR_FUZZ=50` runs fifty times as many cases."""

import os
import re
import warnings
from contextlib import contextmanager

import numpy as np

from cbir.errors import CbirError

NUMBERS = [
    *("0", "-0", "1", "-1", "2", "0.5", "1e-9", "1e-320", "1e30", "1e308", "-1e308", "1e999"),
    *("nan", "inf", "-inf", "1_0", "0x10", "1,5", "٣", "²", "9" * 5000),
    *map(str, (9999, 2**31 - 1, 2**31, 2**62 - 1, 2**62, 2**63, -(2**63), 10**400)),
]
WORDS = [
    *(
        "",
        " ",
        "\0",
        "\n",
        "%",
        "_",
        "'",
        '"',
        ",",
        ";",
        "=",
        "[",
        "]",
        "/",
        "..",
        "~",
        "~x",
        "~\0",
    ),
    *("é", "写真", "\u2028", "\ufeff", "a" * 5000, "0" * 32, "true", "null", "<b>"),
]
JSON_VALUES = [
    *(None, True, 0, 1, -1, 1.0, 0.5, 10**30, float("nan"), float("inf"), "", "x", "\0", "\ud800"),
    *([], [0], [0, 0], [1.0], [True], [-1], ["x"], [[]], {}, {"x": 1}, {"": None}),
]


def cases(count):
    """A generator of random numbers for each case. A failed test's output ends with its seed."""
    for seed in range(count * int(os.environ.get("CBIR_FUZZ", 1))):
        print("seed", seed)
        yield np.random.default_rng(seed)


def pick(random, choices):
    return choices[random.integers(len(choices))]


def damaged(random, content):
    """Bytes changed, lost, repeated or cut off, more often near the start, where headers are."""
    data = bytearray(content)
    for _ in range(random.integers(1, 4)):
        start = int(len(data) * random.random() ** 3)
        end = start + int(random.integers(1, 5))
        match random.integers(6):
            case 0:
                del data[random.integers(len(data) + 1) :]
            case 1:
                del data[start:end]
            case 2:
                data[start:start] = data[start:end]
            case 3:
                data[start:end] = pick(random, [b"\0", b"\xff"]) * (end - start)
            case _:
                data[start:end] = random.bytes(end - start)
    return bytes(data)


def mistyped(random, text):
    """As bytes, with a number or a word replaced by an awkward one, or else `damaged`."""
    if random.random() < 0.2:
        return damaged(random, text.encode())
    pattern, choices = pick(random, [(r"-?[\d.]+", NUMBERS), (r"\w+|\W", WORDS)])
    start, end = pick(random, list(re.finditer(pattern, text))).span()
    return (text[:start] + pick(random, choices) + text[end:]).encode()


def altered(random, value):
    """A JSON value with one of its parts dropped, or replaced by one of any type."""
    if not (value and isinstance(value, dict | list)) or random.random() < 0.15:
        return pick(random, JSON_VALUES)
    copy = value.copy()
    key = pick(random, list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.15:
        del copy[key]
    else:
        copy[key] = altered(random, value[key])
    return copy


@contextmanager
def right_or_refused():
    """The block either ends without a NumPy warning, or raises one short line for the user."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            yield
    except CbirError as error:
        assert len(str(error).splitlines()) == 1
