"""One job at a time in a run folder. A killed job leaves nothing that blocks its restart for long."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count

import filelock
from etils import epath

from jaxsep.errors import UserError
from jaxsep.storage import is_remote

LEASE_SECONDS = 60.0
log = logging.getLogger(__name__)


def exclusive(folder: epath.Path) -> AbstractContextManager[None]:
    return lease(folder) if is_remote(folder) else _file_lock(folder)


def _busy(folder: epath.Path) -> UserError:
    return UserError(f"another job is training in {folder}; stop it, or choose another folder")


@contextmanager
def _file_lock(folder: epath.Path) -> Iterator[None]:
    """The operating system releases this when the process ends, however it ends."""
    try:
        held = filelock.FileLock(str(folder / ".lock")).acquire(timeout=0)
    except filelock.Timeout:
        raise _busy(folder) from None
    with held:
        yield


@contextmanager
def lease(folder: epath.Path, seconds: float = LEASE_SECONDS) -> Iterator[None]:
    """A file that its holder keeps rewriting. One that stays the same for `seconds` has expired.

    Each job writes its own file before it looks for others, so two cannot both miss each other, and no
    clocks are compared.
    """
    (leases := folder / "leases").mkdir(parents=True, exist_ok=True)
    mine, released = leases / uuid.uuid4().hex, threading.Event()

    def renew() -> None:
        for beat in count(1):
            if released.wait(seconds / 6):
                return
            with suppress(OSError):  # the next beat tries again
                mine.write_text(str(beat))

    mine.write_text("0")
    renewal = threading.Thread(target=renew, daemon=True)
    renewal.start()
    try:
        for other in [file for file in leases.iterdir() if file.name != mine.name]:
            with suppress(FileNotFoundError):
                first, deadline = other.read_text(), time.monotonic() + seconds
                log.info("Waiting up to %.0f s for an earlier job's lease to expire", seconds)
                while time.monotonic() < deadline:
                    time.sleep(seconds / 12)
                    if other.read_text() != first:
                        raise _busy(folder)
                other.unlink()
        yield
    finally:
        released.set()
        renewal.join()
        mine.unlink(missing_ok=True)
