"""Clocks, memory gauges and fresh processes. Nothing here imports JAX or PyTorch."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, TypeVar, cast

import psutil

from jaxsep.errors import UserError

T = TypeVar("T")


def seconds(task: Callable[[], object]) -> float:
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def best_of(runs: int, task: Callable[[], object]) -> float:
    """The shortest of several runs, after one that warms up."""
    task()
    return min(seconds(task) for _ in range(runs))


@dataclass
class Resident:
    start: int
    peak: int


@contextmanager
def resident_memory(pid: int | None = None) -> Iterator[Resident]:
    """Watch a process's resident bytes during a block."""
    process, done = psutil.Process(pid), threading.Event()
    gauge = Resident(*[process.memory_info().rss] * 2)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while not done.wait(0.005):
                gauge.peak = max(gauge.peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield gauge
    finally:
        done.set()
        watcher.join()


def isolated(task: Callable[[], T], timeout: float | None = None) -> T:
    """Run a picklable task in a new process, so that it has the device and its peak memory to itself."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(task, sender), daemon=True)
    process.start()
    sender.close()
    try:
        if not receiver.poll(timeout):
            raise UserError(f"the measurement took over {timeout:.0f} s")
        result, failure = receiver.recv()
    except EOFError:
        raise UserError(
            "the measurement's process was killed, probably for lack of memory; try a smaller shape"
        ) from None
    finally:
        process.kill()
        process.join()
    if failure:
        raise UserError(f"the measurement failed: {failure}")
    return cast(T, result)


def _answer(task: Callable[[], Any], sender: Connection) -> None:
    try:
        sender.send((task(), None))
    except Exception as error:  # most often, the device is out of memory
        sender.send((None, f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.300}"))
