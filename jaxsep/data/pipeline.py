"""Batches, through Grain.

Example number n is a function of the seed and n alone, and step s takes the next `batch_size` numbers. So the
step is the whole data position, and any number of processes or workers read the same global batches.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import grain
import numpy as np

from jaxsep.data.examples import Example, Examples


@dataclass(frozen=True)
class Feed:
    """This process's share of each global batch."""

    batch_size: int
    process: int = 0
    processes: int = 1
    workers: int = 0

    def training(self, examples: Examples, seed: int, first_step: int, last_step: int) -> Any:
        """A context that gives the batches of steps `first_step` to `last_step - 1`."""
        stream = grain.MapDataset.range(len(examples)).seed(seed).shuffle().repeat().random_map(examples)
        return self._batches(stream[first_step * self.batch_size : last_step * self.batch_size], self.workers)

    def validation(self, examples: Examples) -> Any:
        """A context that gives every example once, with weight 1. Copies of weight 0 fill the last batch."""
        count = len(examples)
        stream = grain.MapDataset.range(count + -count % self.batch_size)
        return self._batches(stream.map(_Weighted(examples)), workers=0, threads=max(1, self.workers))

    @contextmanager
    def _batches(self, stream: grain.MapDataset, workers: int, threads: int = 1) -> Iterator[Iterator[Any]]:
        batches = stream[self.process :: self.processes].batch(self.batch_size // self.processes)
        prefetched = batches.to_iter_dataset(grain.ReadOptions(threads, prefetch_buffer_size=2 * threads))
        if workers:
            options = grain.MultiprocessingOptions(workers, per_worker_buffer_size=2)
            prefetched = prefetched.mp_prefetch(options, worker_init_fn=_serve_parent)
        with closing(iter(prefetched)) as iterator:
            yield iterator


def _serve_parent(*_: int) -> None:
    """A worker leaves signals to the trainer, which still has a step to finish, and ends when the trainer does."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=lambda: parent.join() or os._exit(1), daemon=True).start()  # type: ignore[func-returns-value]


@dataclass(frozen=True)
class _Weighted:
    examples: Examples

    def __call__(self, index: int) -> tuple[Example, np.float32]:
        example = self.examples(index % len(self.examples), np.random.default_rng(index))
        return example, np.float32(index < len(self.examples))
