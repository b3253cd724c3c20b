"""Runs: resuming, keeping checkpoints, stopping, and refusing."""

import json
import shutil
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jobs import checkpoint
from support import FIXTURES, RATE, SMALL, assert_same, tiny_config, write
from tensorboardX.proto.event_pb2 import Event

import jaxsep
from jaxsep.storage import locate
from jaxsep.training.lock import exclusive
from jaxsep.weights.loading import load_model
from jaxsep.weights.run_folder import RunFolder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def events(run):
    for file in sorted((run / "logs").iterdir()):
        records = file.read_bytes()
        while records:
            length = int.from_bytes(records[:8], "little")
            yield from Event.FromString(records[12 : 12 + length]).summary.value
            records = records[16 + length :]


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    jaxsep.train(tiny_config(data), run := tmp_path_factory.mktemp("finished"))
    return run


def test_a_resumed_run_equals_an_uninterrupted_one_bit_for_bit(data, tmp_path):
    config = tiny_config(data, SMALL["dptnet"])
    jaxsep.train(config, tmp_path / "whole")

    def interrupt(task, done, *_):
        if (task, done) == ("Training", 2):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt, match="stopped at step 3"):
        jaxsep.train(config, tmp_path / "resumed", progress=interrupt)
    jaxsep.train(config, tmp_path / "resumed")
    assert_same(checkpoint(tmp_path / "resumed", 6), checkpoint(tmp_path / "whole", 6))
    assert json.loads((tmp_path / "resumed/run.json").read_text())["resumed_from"] == [3]


def test_a_run_extended_from_a_copy_of_its_data_equals_a_longer_one(data, finished, tmp_path):
    jaxsep.train(tiny_config(data, steps=3), tmp_path / "run")
    jaxsep.train(tiny_config(shutil.copytree(data, tmp_path / "moved"), log_every=1), tmp_path / "run")
    assert_same(checkpoint(tmp_path / "run", 6), checkpoint(finished, 6))


def test_the_manifest_and_the_logs(finished):
    manifest = json.loads((finished / "run.json").read_text())
    assert (manifest["config"]["model"]["taps"], manifest["versions"]["jax"], manifest["resumed_from"]) == (
        9,
        jax.__version__,
        [],
    )
    assert [len(pieces) for pieces in manifest["split"].values()] == [3, 1, 0]
    kinds = {value.tag: value.WhichOneof("value") for value in events(finished)}
    assert [kinds[tag] for tag in ("train/loss", "audio/estimate1", "spectrogram/mixture")] == [
        "simple_value",
        "audio",
        "image",
    ]


def test_a_plateau_halves_the_rate_patience_stops_and_the_best_is_kept(data, tmp_path):
    def gets_worse(estimate, target, mixture):
        energy = jnp.square(estimate).mean()
        return energy - 2 * jax.lax.stop_gradient(energy)

    jaxsep.register_loss("gets_worse", gets_worse)
    config = tiny_config(data, steps=100, patience=3, keep=1) | {"loss": {"name": "gets_worse"}}
    outcomes = [jaxsep.train(config, tmp_path) for _ in range(2)]
    assert [(outcome.step, outcome.stopped_early) for outcome in outcomes] == [(8, True)] * 2
    rates = [value.simple_value for value in events(tmp_path) if value.tag == "train/learning_rate"]
    np.testing.assert_allclose(rates[-3:], [0.02, 0.01, 0.005])
    assert RunFolder(locate(tmp_path)).steps() == [2, 8]
    assert_same(load_model(tmp_path).variables, load_model(tmp_path / "checkpoints/2").variables)


def test_a_run_of_non_finite_steps_stops(data, tmp_path):
    jaxsep.register_loss("nan", lambda estimate, *_: jnp.nan * estimate.sum())
    with pytest.raises(jaxsep.UserError, match="not finite for the 4 steps"):
        jaxsep.train(tiny_config(data, max_skipped=3) | {"loss": {"name": "nan"}}, tmp_path)
    assert np.isfinite(load_model(tmp_path).variables["params"]["kernel"]).all()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.taps=5", "model.taps was 9 and is now 5"),
        ("seed=1", "seed was 0"),
        ("data.path={other}", "data's files"),
    ],
)
def test_a_changed_run_is_refused_and_untouched(override, message, data, finished, tmp_path):
    write(shutil.copytree(data, tmp_path / "other") / "piece0/horn.wav", np.ones(RATE) / 2)
    before = contents(finished)
    with pytest.raises(jaxsep.UserError, match=message):
        jaxsep.train(tiny_config(data), finished, [override.format(other=tmp_path / "other")])
    assert contents(finished) == before


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.batch_size=6", "4 devices.*such as 4 or 8"),
        ("data.path={folder}/typo", "no data folder"),
        ("data.path={folder}", "holds no parts"),
        ("data.path=null", "add data.path"),
        ("model.sources=4", "4 parts or more"),
        ("data.min_activity=1", "no segment"),
    ],
)
def test_mistakes_are_found_before_the_run_is_made(override, message, data, tmp_path):
    with pytest.raises(jaxsep.UserError, match=message):
        jaxsep.train(tiny_config(data), tmp_path / "run", [override.format(folder=tmp_path)])
    assert not (tmp_path / "run").exists()


def test_a_second_job_is_refused(data, finished):
    with exclusive(locate(finished)), pytest.raises(jaxsep.UserError, match="another job"):
        jaxsep.train(tiny_config(data), finished)


@pytest.mark.parametrize("item", ["variables", "optimizer", "progress"])
def test_a_damaged_checkpoint_is_named_kept_and_passed_over(item, data, finished, tmp_path, caplog):
    run = shutil.copytree(finished, tmp_path / "run")
    for file in filter(lambda path: path.is_file(), (run / "checkpoints/6" / item).rglob("*")):
        file.write_bytes(file.read_bytes()[:20])
    jaxsep.train(tiny_config(data), run)
    assert "checkpoints/6 is damaged" in caplog.text
    assert len(list(run.glob("damaged/6-*"))) == 1
    assert_same(checkpoint(run, 6), checkpoint(finished, 6))


def test_fine_tuning_starts_from_the_parent_and_outlives_it(data, finished, tmp_path):
    parent = shutil.copytree(finished, tmp_path / "parent")
    settings = [f"train.init_from={parent}", f"data.path={data}", "train.batch_size=4", "optimizer.lr=1e-6"]
    jaxsep.train("finetune", tmp_path / "run", [*settings, "train.steps=1"])
    shutil.rmtree(parent)
    assert jaxsep.train("finetune", tmp_path / "run", [*settings, "train.steps=2"]).step == 2
    tuned, original = load_model(tmp_path / "run"), load_model(finished)
    assert tuned.description == original.description
    assert 0 < np.abs(tuned.variables["params"]["kernel"] - original.variables["params"]["kernel"]).max() < 1e-5
    with pytest.raises(jaxsep.UserError, match="does not fit"):
        jaxsep.train(tiny_config(data, init_from=finished), tmp_path / "other", ["model.taps=3"])


def test_run_format_1_resumes(tmp_path):
    run = shutil.copytree(FIXTURES / "run-v1", tmp_path / "run")
    config = json.loads((run / "run.json").read_text())["config"]
    assert jaxsep.train(config, run, [f"data.path={FIXTURES / 'pack-v1'}", "train.steps=3"]).step == 3
    assert json.loads((run / "run.json").read_text())["resumed_from"] == [2]
