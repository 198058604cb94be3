import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cbir.features.networks.batches import Batcher


def call_behind_one(run, largest, count):
    """The answers for 1 to `count`, which all arrive while 0 runs; and each batch's size."""
    sizes, started = [], threading.Event()

    def held(batch):
        sizes.append(len(batch))
        if started.is_set():
            return run(batch)
        started.set()
        while len(batcher._waiting) < count:
            time.sleep(0.001)
        return batch

    batcher = Batcher(held, largest)
    with ThreadPoolExecutor(count + 1) as pool:
        pool.submit(batcher, np.array(0))
        started.wait()
        answers = [pool.submit(batcher, np.array(n + 1)) for n in range(count)]
    return answers, sizes


def test_calls_that_arrive_during_a_batch_share_the_next_ones():
    answers, sizes = call_behind_one(np.negative, largest=4, count=6)
    assert [answer.result() for answer in answers] == [-1, -2, -3, -4, -5, -6]
    assert sizes == [1, 4, 2]


@pytest.mark.parametrize("failure", [MemoryError, KeyboardInterrupt])
def test_an_error_reaches_every_caller_in_its_batch_and_no_other(failure):
    def run(batch):
        if len(batch) == 4:
            raise failure
        return batch

    answers, _ = call_behind_one(run, largest=4, count=6)
    errors = [type(answer.exception()) for answer in answers if answer.exception()]
    assert errors == [failure] * 4


def test_racing_callers_each_get_their_own_answer():
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(Batcher(np.negative, largest=3), np.arange(2000)))
    assert answers == list(range(0, -2000, -1))
