"""Turning SIGTERM and Ctrl-C into a stop at the end of a step, the same step on every process."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
from jax.experimental import multihost_utils


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after it had saved."""


@contextmanager
def stop_requests() -> Iterator[Callable[[int], bool]]:
    """Gives a function to call after every step. A second Ctrl-C stops at once, without saving."""
    distributed, requested = jax.distributed.is_initialized(), False

    def on_signal(*_: Any) -> None:
        nonlocal requested
        requested = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if distributed:  # the runtime handles SIGTERM itself, and tells the other processes
            os.kill(os.getpid(), signal.SIGTERM)

    handled = [signal.SIGINT] if distributed else [signal.SIGINT, signal.SIGTERM]
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, on_signal) for number in handled if in_main_thread}
    try:
        yield multihost_utils.reached_preemption_sync_point if distributed else lambda _: requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
