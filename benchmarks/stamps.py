"""Pairs of photographs that differ only in one digit of a small stamp."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.versions import FILTERS, Picture, exposed, scene_of, written

INKS = ("red", "#ff8000", "#ffa030", "#e04020", "yellow", "white", "black", "blue", "green")
TEXTS = ("'98 7 1{}", "1{}:42", "No. {}")
#: A saving that leaves less of the change than this many grey levels has erased it.
VISIBLE = 8


def _encoded(picture: Picture, format_name: str, **options: Any) -> bytes:
    picture.save(file := BytesIO(), format_name, **options)
    return file.getvalue()


def _pixels(content: bytes) -> np.ndarray:
    return np.asarray(Image.open(BytesIO(content)))


def stamped_pair(scene: Picture, chance: random.Random) -> dict[str, bytes]:
    """By file name: a good file, and a lossy one with another digit, which is often resized."""
    while True:
        at = chance.randrange(max(scene.width - 80, 1)), chance.randrange(scene.height - 20)
        ground = np.asarray(scene)[at[1] : at[1] + 14, at[0] : at[0] + 40].mean(axis=(0, 1))
        faint = ground + chance.choice([20, 30, 45]) * np.sign(128 - ground.mean())
        ink = chance.choice([*INKS, *[tuple(faint.clip(0, 255).astype(int).tolist())] * 3])
        text, size = chance.choice(TEXTS), chance.choice([11, 11, 14, 14, 18])
        digits = chance.choice(["83", "38", "56", "68", "08", "17", "98"])
        pictures = [written(scene.copy(), at, text.format(d), size, ink) for d in digits]

        best_format = chance.choice(["PNG", "JPEG", "JPEG"])
        first = partial(_encoded, format_name=best_format, quality=92, compress_level=1)
        best = first(pictures[0])
        if chance.random() < 0.6:  # Else the second never had the first one's compression.
            pictures = [Image.fromarray(_pixels(first(picture))) for picture in pictures]

        scale = chance.choice([1, 1, 1, 0.5, 0.75, chance.uniform(0.4, 0.95), 1.5])
        size_px = round(scene.width * scale), round(scene.height * scale)
        method, format_name = chance.choice(FILTERS), chance.choice(["JPEG"] * 6 + ["WEBP", "AVIF"])
        options = {
            "quality": chance.randint(50, 95),
            "subsampling": chance.choice(["4:4:4", "4:2:2", "4:2:0", "4:2:0"]),
            "speed": 10,
        }
        same, other = (
            _encoded(p.resize(size_px, method), format_name, **options) for p in pictures
        )
        if np.abs(_pixels(same).astype(int) - _pixels(other)).max() >= VISIBLE:
            return {f"a.{best_format.lower()}": best, f"b.{format_name.lower()}": other}


def stamps(folder: Path, photographs: Sequence[Path], seed: int) -> Iterator[Callable[[], None]]:
    """Jobs that each write one pair."""

    def write(number: int) -> None:
        chance = random.Random(f"{seed} {number}")
        scene = exposed(scene_of(photographs[number], 320), chance, chance.choice([0, 1.5, 3]))
        for name, content in stamped_pair(scene, chance).items():
            (folder / f"{number}-{name}").write_bytes(content)

    folder.mkdir(parents=True)
    return (partial(write, number) for number in range(len(photographs)))
