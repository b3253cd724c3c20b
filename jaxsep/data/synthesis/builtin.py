"""The small ensemble that the demo and the quick start train on."""

from pathlib import Path

import filelock

from jaxsep.data.synthesis.render import Synthesis, render
from jaxsep.progress import Progress
from jaxsep.storage import cache_folder

_SETTINGS = Synthesis(seed=1, pieces=20, parts=4, seconds=12, sample_rate=16_000, microphones=1)


def builtin_folder(progress: Progress) -> Path:
    """Twenty short quartets, rendered into the cache on first use."""
    folder = cache_folder("builtin") / "quartets-v1"
    with filelock.FileLock(f"{folder}.lock"):
        render(_SETTINGS, folder, progress=progress)
    return folder
