"""The small ensemble that the demo and the quick start train on."""

from pathlib import Path

import filelock

from jaxsep.data.synthesis.render import Synthesis, render
from jaxsep.progress import Progress
from jaxsep.storage import cache_folder

_SETTINGS = Synthesis(seed=1, pieces=40, instruments=("flute", "cello"), seconds=10, sample_rate=16_000, microphones=1)


def builtin_folder(progress: Progress) -> Path:
    """Forty short duets, rendered into the cache on first use."""
    folder = cache_folder("builtin") / "duets-v1"
    with filelock.FileLock(f"{folder}.lock"):
        render(_SETTINGS, folder, progress=progress)
    return folder
