"""Several real processes, and their failures."""

import re
import signal
import subprocess
import sys

import pytest
from jobs import Job, checkpoint, config_file, saving, steps
from support import FIXTURES, assert_same, relative_error, tiny_config

import jaxsep
from jaxsep import cluster
from jaxsep.evaluation import tables


def test_two_processes_equal_one_and_each_resumes_the_other(data, tmp_path):
    config = config_file(tiny_config(data), tmp_path)
    jaxsep.train(config, tmp_path / "one")
    jaxsep.train(config, tmp_path / "mixed", ["train.steps=1"])
    with Job("train", config, "train.steps=5", "-o", tmp_path / "mixed") as job:
        assert job.wait() == [0, 0], job.messages()
    jaxsep.train(config, tmp_path / "mixed")
    (mixed, progress), (one, expected) = (checkpoint(tmp_path / name, 6) for name in ("mixed", "one"))
    assert relative_error(mixed[0], one[0]) < 1e-4
    assert progress["standing"] == pytest.approx(expected["standing"], rel=1e-4)
    assert len(list((tmp_path / "mixed/logs").iterdir())) == 3  # one writer for each launch


def test_evaluation_is_shared_out_and_counts_every_example_once(data, tmp_path):
    model = FIXTURES / "convtasnet-v1.safetensors"
    with Job("eval", data, "-m", model, "--bss", "none", "-o", tmp_path / "two") as job:
        jaxsep.evaluate(data, tmp_path / "one", model=model, bss="none")
        assert job.wait() == [0, 0], job.messages()
    one, two = (tables.read_scores(tmp_path / name) for name in ("one", "two"))
    assert one[[*tables.EXAMPLE, "source"]].equals(two[[*tables.EXAMPLE, "source"]])
    assert relative_error(two.si_sdr.to_numpy(), one.si_sdr.to_numpy()) < 1e-3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_one_process_makes_all_save_and_stop(number, data, tmp_path):
    config = config_file(tiny_config(data, steps=10**6, checkpoint_every=10**6, patience=None), tmp_path)
    with Job("train", config, "-o", run := tmp_path / "run") as job:
        job.until(lambda: steps(run))
        job.processes[1].send_signal(number)
        assert job.wait() == [130, 130], job.messages()
        assert all(f"stopped at step {steps(run)[-1]}," in job.messages(process) for process in (0, 1))


def test_when_one_process_dies_the_other_stops_with_a_message(data, tmp_path):
    config = config_file(tiny_config(data, steps=10**6, patience=None), tmp_path)
    with Job("train", config, "-o", run := tmp_path / "run") as job:
        job.until(lambda: steps(run))
        job.processes[1].kill()
        assert job.wait()[0] != 0
        # A broken connection is noticed at once; a wait for the dead process ends when its heartbeats are missed.
        assert re.search("another process of the job has stopped|another task died", job.messages())


def test_a_refusal_reaches_every_process(data, tmp_path):
    config = config_file(tiny_config(data, steps=1), tmp_path)
    jaxsep.train(config, tmp_path / "run")
    with Job("train", config, "seed=1", "-o", tmp_path / "run") as job:
        assert job.wait() == [1, 1]
        assert all("seed was 0" in job.messages(process) for process in (0, 1))


def test_a_kill_during_a_save_loses_nothing_and_leaves_no_lock(data, tmp_path):
    config = config_file(tiny_config(data, steps=14, patience=None), tmp_path)
    with Job("train", config, "-o", run := tmp_path / "run", processes=1) as job:
        job.until(lambda: steps(run) and saving(run))
    jaxsep.train(config, run)
    jaxsep.train(config, tmp_path / "whole")
    assert steps(run) == steps(tmp_path / "whole") and not saving(run)
    assert_same(checkpoint(run, 14), checkpoint(tmp_path / "whole", 14))


def test_a_full_disk_leaves_earlier_checkpoints_whole(data, tmp_path):
    config = config_file(tiny_config(data, {"name": "filters", "taps": 9}, steps=2), tmp_path)
    jaxsep.train(config, run := tmp_path / "run")
    before = checkpoint(run, 2)
    script = """if True:
        import resource, sys, support, jaxsep
        def fill_disk(task, done, *_):
            resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
        try:
            jaxsep.train(*sys.argv[1:], ["train.steps=6"], progress=fill_disk)
        except jaxsep.UserError as error:
            print(error)
    """
    result = subprocess.run(
        [sys.executable, "-c", script, config, run], cwd=FIXTURES.parent, capture_output=True, text=True, timeout=180
    )
    assert "if the disk is full" in result.stdout, result.stderr
    assert steps(run) == [2]
    assert_same(checkpoint(run, 2), before)
    assert jaxsep.train(config, run, ["train.steps=4"]).step == 4


@pytest.mark.parametrize(
    ("environment", "arguments", "method"),
    [
        ({}, (), "not called"),
        ({"SLURM_STEP_NUM_TASKS": "1"}, (), "not called"),
        ({"SLURM_STEP_NUM_TASKS": "8"}, (), "slurm"),
        ({}, ("tpu",), None),
    ],
)
def test_a_cluster_is_sought_only_when_there_is_one(environment, arguments, method, monkeypatch):
    seen = {"cluster_detection_method": "not called"}
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **options: seen.update(options))
    monkeypatch.delenv("SLURM_STEP_NUM_TASKS", raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    cluster.join(*arguments)
    assert seen["cluster_detection_method"] == method
