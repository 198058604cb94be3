"""Gather the calls of many threads into batches."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

Call = tuple[np.ndarray, Future[np.ndarray]]


class Batcher:
    """Applies a function of stacked arrays to single ones, a batch at a time.

    Calls that arrive while a batch runs make up the next, and one of the callers runs it. So a
    lone call never waits for company, and there is no thread to start or stop.
    """

    def __init__(self, run: Callable[[np.ndarray], np.ndarray], largest: int) -> None:
        self._run, self._largest = run, largest
        self._changed = threading.Condition()
        self._waiting: list[Call] = []
        self._is_running = False

    def __call__(self, item: np.ndarray) -> np.ndarray:
        answer: Future[np.ndarray] = Future()
        with self._changed:
            self._waiting.append((item, answer))
        while batch := self._take_turn(answer):
            self._answer(batch)
        return answer.result()

    def _take_turn(self, answer: Future[np.ndarray]) -> list[Call]:
        """The next batch to run, or none once this answer is there."""
        with self._changed:
            self._changed.wait_for(lambda: answer.done() or not self._is_running)
            if answer.done():
                return []
            batch, self._waiting = self._waiting[: self._largest], self._waiting[self._largest :]
            self._is_running = True
            return batch

    def _answer(self, batch: list[Call]) -> None:
        items, answers = zip(*batch, strict=True)
        try:
            results = list(zip(answers, self._run(np.stack(items)), strict=True))
        except BaseException as error:  # Even an interrupt must leave nobody waiting.
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, result in results:
                answer.set_result(result)
        finally:
            with self._changed:
                self._is_running = False
                self._changed.notify_all()
