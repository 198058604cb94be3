"""How large a picture may be, and how much memory all decoding threads may hold together."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from cbir.errors import UnreadablePictureError

Size = tuple[int, int]

MAX_PIXELS = 1_000_000_000
#: Room for three 24-megapixel PNGs at once.
BUDGET_BYTES = 384 * 2**20
#: Ordinary JPEGs need less than this, and so never wait behind a huge scan.
UNGATED_BYTES = 8 * 2**20
#: The result exists in a few copies while it is assembled, coloured and turned.
RESULT_BYTES_PER_PIXEL = 12


class MemoryBudget:
    """Admits jobs in turn while they fit. A job larger than the whole budget runs alone."""

    def __init__(self, total_bytes: int) -> None:
        self._total_bytes = self._free_bytes = total_bytes
        self._freed = threading.Condition()
        # Whoever waits for room holds this, so that smaller jobs cannot overtake it for ever.
        self._turn = threading.Lock()

    @contextmanager
    def hold(self, needed_bytes: int) -> Iterator[None]:
        share = min(needed_bytes, self._total_bytes)
        with self._turn, self._freed:
            self._freed.wait_for(lambda: self._free_bytes >= share)
            self._free_bytes -= share
        try:
            yield
        finally:
            with self._freed:
                self._free_bytes += share
                self._freed.notify()


_budget = MemoryBudget(BUDGET_BYTES)


def reserve(working_bytes: int, target: Size) -> AbstractContextManager[None]:
    """Wait for room to decode a picture of the target size. Reservations must not nest."""
    needed_bytes = working_bytes + RESULT_BYTES_PER_PIXEL * target[0] * target[1]
    return nullcontext() if needed_bytes <= UNGATED_BYTES else _budget.hold(needed_bytes)


def check_size(size: Size) -> None:
    """Refuse the size that a header claims, before anything is allocated for it."""
    width, height = size
    if width * height > MAX_PIXELS:
        raise UnreadablePictureError(
            f"the picture is {width} x {height} pixels, "
            f"over the limit of {MAX_PIXELS / 1e9:g} gigapixel"
        )
    if width < 1 or height < 1:
        raise UnreadablePictureError("the picture has no pixels")
