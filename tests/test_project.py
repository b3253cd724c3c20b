"""The command line, the benchmarks, and the rules of the code base."""

import ast
import doctest
import importlib
import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jobs import config_file
from support import RATE, SMALL, noise, tiny_config, tone, write

import jaxsep
from jaxsep.bench.flops import forward_flops
from jaxsep.bench.memory import predicted_bytes, variant
from jaxsep.training.config import Config
from jaxsep.training.config_files import load_config

PACKAGE = Path(jaxsep.__file__).parent
LAYERS = ["signal", "nn", "data", "models", "losses", "weights", "training", "inference", "evaluation", "bench", "cli"]


def test_imports_run_one_way():
    for file in PACKAGE.glob("*/**/*.py"):
        allowed = LAYERS[: LAYERS.index(file.relative_to(PACKAGE).parts[0]) + 1]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxsep."):
                layer = node.module.split(".")[1]
                assert layer in allowed or layer not in LAYERS, f"{file} imports {node.module}"


def test_docstring_examples():
    files = [file.relative_to(PACKAGE.parent) for file in PACKAGE.rglob("*.py") if ">>>" in file.read_text()]
    results = [doctest.testmod(importlib.import_module(".".join(file.with_suffix("").parts))) for file in files]
    assert results and not any(result.failed for result in results)


def test_help_does_without_jax():
    script = "import sys; sys.modules['jax'] = sys.modules['numpy'] = None; from jaxsep.cli import main; main()"
    for arguments in (["--help"], ["train", "--help"], ["bench", "memory", "--help"]):
        assert b"Usage: jaxsep" in subprocess.check_output([sys.executable, "-c", script, *arguments])


def test_train_export_separate_and_score(cli, data, tmp_path):
    run, model = tmp_path / "run", tmp_path / "model.safetensors"
    config = config_file(tiny_config(data, steps=150, validate_every=150, checkpoint_every=150), tmp_path)
    assert (
        cli("train", config, "data.instruments=[flute, tuba]", "-o", run)[0] == cli("export", run, "-o", model)[0] == 0
    )
    flute, tuba = tone(1900, 1) + noise(RATE) / 50, tone(160, 1) + noise(RATE, seed=1) / 50
    for name, samples in {"flute": flute, "tuba": tuba, "mixture": flute + tuba}.items():
        write(tmp_path / "duet" / f"{name}.wav", samples)
    assert cli("separate", tmp_path / "duet/mixture.wav", "-m", model, "-o", tmp_path / "stems")[0] == 0
    for name, system in {"direct": ("-m", run), "files": ("--estimates", tmp_path / "stems")}.items():
        assert "by whole piece" in cli("eval", tmp_path / "duet", *system, "-o", tmp_path / name)[1]
    direct, files = (
        json.loads((tmp_path / name / "summary.json").read_text())["piece"] for name in ("direct", "files")
    )
    assert direct == pytest.approx(files, abs=0.01) and direct["si_sdr_improvement"] > 15


def test_the_demo(cli, tmp_path):
    code, out, _ = cli("demo", "-o", tmp_path, "train.steps=1", "model.hidden=4")
    assert code == 0 and "by whole piece" in out
    assert (tmp_path / "quickstart/source2.wav").exists()
    bundled = json.loads((tmp_path / "duet/eval/summary.json").read_text())
    assert bundled["segment"]["si_sdr_improvement"] > 8


@pytest.mark.parametrize(("name", "sources"), [("duet", 2), ("trio", 3), ("quartet", 4)])
def test_bundled_models(name, sources):
    assert (PACKAGE / f"weights/bundled/{name}.safetensors").stat().st_size < 5e6
    assert len(jaxsep.load(name).sources) == sources


@pytest.mark.parametrize(("name", "gmac"), [("dptnet", 262), ("dcunet", 144)])
def test_flops_agree_with_asteroids_count(name, gmac):
    config = load_config(name)
    assert forward_flops(config.model, config.data.segment) / 2e9 / config.data.seconds == pytest.approx(gmac, rel=0.03)


def test_the_memory_sweep_sets_chunk_and_kernel():
    assert [
        (model.chunk, model.kernel)
        for model in (variant(load_config("dptnet"), stride=stride).model for stride in (1, 4, 64))
    ] == [(512, 32), (256, 32), (64, 128)]


def test_bench_memory(cli, tmp_path):
    config = {"model": SMALL["convtasnet"] | {"hidden": 256}, "data": {"segment": 100_000}}
    arguments = "bench", "memory", config_file(config, tmp_path), "--json"
    rows = json.loads(cli(*arguments, "--strides", "4,8", "--plot", tmp_path / "plot.svg")[1])
    assert [row["stride"] for row in rows] == [4, 8] and rows[0]["bytes"] / rows[1]["bytes"] == pytest.approx(
        2, rel=0.1
    )
    assert b"Filterbank stride" in (tmp_path / "plot.svg").read_bytes()
    (row,) = json.loads(cli(*arguments, "--measure", "--fit", "500MB")[1])
    assert row["measured_bytes"] == pytest.approx(row["bytes"], rel=0.15)
    fits, fails = (
        predicted_bytes(Config.parse(config | {"train": {"batch_size": row["largest_batch"] + more}}))
        for more in (0, 1)
    )
    assert fits <= 5e8 < fails


def test_bench_data_and_separate(cli, data, tmp_path):
    (row,) = json.loads(cli("bench", "data", config_file(tiny_config(data), tmp_path), "--seconds", 0.1, "--json")[1])
    assert row["workers"] == 0 and row["audio_seconds_per_second"] > 0
    model = Path(__file__).with_name("fixtures") / "convtasnet-v1.safetensors"
    rows = json.loads(cli("bench", "separate", write(tmp_path / "a.wav", noise(RATE)), "-m", model, "--json")[1])
    assert [row["times_real_time"] * row["seconds"] for row in rows] == pytest.approx([1, 1])


def test_a_long_run_compiles_once(data, tmp_path):
    compiled, at_step = [], {}

    def listener(event, *_, **__):
        compiled.append(event.endswith("jaxpr_to_mlir_module_duration"))

    jax.monitoring.register_event_duration_secs_listener(listener)
    config = tiny_config(data, steps=60, validate_every=10, checkpoint_every=20, patience=None)
    jaxsep.train(config, tmp_path, progress=lambda task, done, *_: at_step.update({(task, done): np.sum(compiled)}))
    assert 0 < at_step["Training", 11] == at_step["Training", 60]
