"""Kill a run at random moments, and check that it ends as an uninterrupted one does: python tests/drill.py [KILLS]"""

import random
import sys
import tempfile
import time
from pathlib import Path

from jobs import Job, checkpoint, config_file, saving, steps
from support import assert_same, tiny_config, write_ensembles


def drill(folder, kills):
    config = config_file(
        tiny_config(write_ensembles(folder / "data"), validate_every=7, checkpoint_every=3, patience=None), folder
    )
    run, rng, latest, during_saves = folder / "run", random.Random(0), 0, 0
    for kill in range(kills):
        with Job("train", config, "train.steps=1000000", "-o", run, processes=1) as job:
            if rng.random() < 0.2:
                time.sleep(rng.uniform(0, 5))  # while it starts or restores
            else:
                job.until(lambda since=latest: max(steps(run), default=0) > since)
                time.sleep(rng.uniform(0, 0.4))
        assert max(steps(run), default=0) >= latest and not (run / "damaged").exists()
        latest, during_saves = max(steps(run), default=0), during_saves + saving(run)
        print(f"kill {kill + 1}: checkpoint at step {latest}", flush=True)
    last = 7 * (latest // 7 + 2)
    for target in (run, folder / "whole"):
        with Job("train", config, f"train.steps={last}", "-o", target, processes=1) as job:
            assert job.wait() == [0], job.messages()
    assert steps(run) == steps(folder / "whole")
    for step in steps(run):
        assert_same(checkpoint(run, step), checkpoint(folder / "whole", step))
    print(f"{kills} kills, {during_saves} of them during a save: checkpoints {steps(run)} are the same, bit for bit")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        drill(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 50)
