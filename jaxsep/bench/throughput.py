"""Audio seconds per second: out of the input pipeline, and through `jaxsep separate`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from jaxsep.bench.measuring import resident_memory, seconds
from jaxsep.data.audio import open_audio
from jaxsep.data.pipeline import Feed
from jaxsep.errors import UserError
from jaxsep.progress import Progress, quiet
from jaxsep.training.config import Config


def pipeline(
    config: Config, workers: Sequence[int], duration: float, progress: Progress = quiet
) -> list[dict[str, Any]]:
    """With all of the config's augmentation, once the workers have started and their buffers are drained."""
    examples = config.corpus(progress).training
    rows = []
    for count in workers:
        with Feed(config.train.batch_size, workers=count).training(examples, config.seed, 0, 10**9) as batches:
            list(islice(batches, 6 * max(1, count)))
            start, taken = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < duration:
                taken += len(next(batches)["mixture"])
        rows.append({"workers": count, "audio_seconds_per_second": taken * config.data.seconds / elapsed})
    return rows


def separation(model: str, file: Path | None, duration: float) -> list[dict[str, Any]]:
    """The whole command, from start-up to stems on disk, twice: the first run may have to compile."""
    with tempfile.TemporaryDirectory() as folder:
        if file is None:
            second = 0.1 * np.sin(2 * np.pi * np.outer(np.arange(44_100) / 44_100, [220, 330, 440, 660])).sum(1)
            with soundfile.SoundFile(file := Path(folder) / "chord.wav", "w", 44_100, 1) as sound:
                for _ in range(max(1, round(duration))):
                    sound.write(second)
        with open_audio(file) as sound:
            duration = sound.frames / sound.samplerate
        rows = []
        for run in ("first", "second"):
            command = [
                sys.executable,
                "-m",
                "jaxsep",
                "separate",
                f"--model={model}",
                "-o",
                f"{folder}/{run}",
                "--",
                str(file),
            ]
            with tempfile.TemporaryFile("w+") as messages:
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages)
                with resident_memory(process.pid) as resident:
                    elapsed = seconds(process.wait)
                if process.returncode:
                    messages.seek(0)
                    raise UserError(
                        (messages.read().splitlines() or ["the command was killed"])[-1].removeprefix("error: ")
                    )
            rows.append(
                {
                    "run": run,
                    "audio_seconds": duration,
                    "seconds": elapsed,
                    "times_real_time": duration / elapsed,
                    "peak_bytes": resident.peak,
                }
            )
    return rows
