"""Signals, files and models that several test modules use."""

import resource
from contextlib import contextmanager
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import soundfile

import jaxsep
from jaxsep.models.base import Model, ModelConfig
from jaxsep.weights.trained import Description, TrainedModel

RATE = 8000
FIXTURES = Path(__file__).with_name("fixtures")
SHARED = Path(__file__).parents[2] / "shared" / "data"
needs_recordings = pytest.mark.skipif(not SHARED.is_dir(), reason="real recordings are not at hand")

_DUAL_PATH = {"filters": 16, "kernel": 16, "stride": 8, "chunk": 12, "repeats": 1, "hidden": 8}
SMALL = {
    "convtasnet": {
        "filters": 16,
        "kernel": 16,
        "stride": 8,
        "blocks": 3,
        "repeats": 1,
        "bottleneck": 8,
        "hidden": 16,
        "skip": 8,
    },
    "dcunet": {"architecture": "mini", "fft": 64, "kernel": 64, "stride": 16},
    "dprnn": _DUAL_PATH | {"bottleneck": 8},
    "dptnet": _DUAL_PATH | {"heads": 2, "mask": "linear"},
    "harmonic": {
        "sample_rate": RATE,
        "fft": 256,
        "stride": 128,
        "width": 16,
        "blocks": 1,
        "refiner_width": 8,
        "refiner_blocks": 1,
    },
    "blstm": {"fft": 64, "stride": 32, "layers": 1, "hidden": 8},
    "fnn": {"fft": 64, "stride": 32, "layers": 2, "hidden": 16, "context": 1, "components": 40},
    "tagger": {"sample_rate": RATE, "fft": 64, "stride": 32, "mels": 12, "layers": 2, "width": 8},
    "sepformer": _DUAL_PATH | {"heads": 2, "layers": 2},
}
SMALL = {name: {"name": name} | settings for name, settings in SMALL.items()}


def tone(hertz, seconds, rate=RATE, level=0.2, harmonics=1):
    phase = 2 * np.pi * (np.cumsum(np.broadcast_to(hertz, round(seconds * rate))) - hertz) / rate
    return (level * sum(np.sin(k * phase) / k for k in range(1, harmonics + 1))).astype(np.float32)


def noise(*shape, seed=0):
    return (0.1 * np.random.default_rng(seed).standard_normal(shape)).astype(np.float32)


def write(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_ensembles(root, pieces=4, seconds=1.0):
    for piece in range(pieces):
        for part, hertz in (("flute", 1800), ("horn", 700), ("tuba", 150)):
            samples = tone(hertz * (1 + piece / 20), seconds) + noise(round(seconds * RATE), seed=hertz + piece) / 50
            write(root / f"piece{piece}" / f"{part}.wav", samples)
    return root


def relative_error(actual, expected):
    actual, expected = (np.concatenate([np.ravel(x) for x in jax.tree.leaves(tree)]) for tree in (actual, expected))
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def assert_same(tree, other):
    jax.tree.map(np.testing.assert_array_equal, tree, other)


def random_model(settings, seed=0, **fields):
    """A model with weights from NumPy, so that nothing compiles."""
    description = Description.parse({"model": settings, "sample_rate": RATE, "segment": 2000} | fields)
    rng = np.random.default_rng(seed)

    def draw(path, leaf):
        values = (
            rng.uniform(0.5, 1.5, leaf.shape)
            if path[-1].key in ("variance", "gain")
            else rng.normal(0, 0.2, leaf.shape)
        )
        return values.astype(np.float32)

    return TrainedModel(description, jax.tree.map_with_path(draw, description.variable_shapes()))


class FiltersConfig(ModelConfig):
    name: str = "filters"
    taps: int = 9


@jaxsep.register_model
class Filters(Model):
    """A user's own architecture, which compiles in no time: one filter for each source."""

    config: FiltersConfig

    @nn.compact
    def __call__(self, mixture):
        kernel = self.param("kernel", nn.initializers.normal(0.3), (self.config.sources, self.config.taps))
        shifted = jnp.stack([jnp.roll(mixture, tap - self.config.taps // 2, -1) for tap in range(self.config.taps)])
        return jnp.einsum("sk,kbct->bsct", kernel, shifted)


def tiny_config(data, model=None, **train):
    return {
        "model": model or {"name": "filters"},
        "data": {"path": str(data), "sample_rate": RATE, "segment": 1000},
        "optimizer": {"lr": 0.02, "plateau": 1},
        "train": {"steps": 6, "batch_size": 4, "checkpoint_every": 2, "validate_every": 2, "log_every": 2} | train,
    }


@contextmanager
def file_size_limit(size):
    """Writes past this size fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
