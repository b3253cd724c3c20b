"""Everything about a run's data that can be checked before anything compiles."""

import logging
import os
from dataclasses import dataclass
from typing import Any, get_args

import jax

from jaxsep.data.corpus import Corpus
from jaxsep.data.examples import Examples
from jaxsep.data.layouts import Split
from jaxsep.data.pipeline import Feed
from jaxsep.progress import Progress
from jaxsep.training.config import Config
from jaxsep.training.manifest import new_manifest
from jaxsep.weights.loading import load_model
from jaxsep.weights.trained import Description, digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    training: Examples
    validation: Examples
    feed: Feed
    manifest: dict[str, Any]


def prepare_data(config: Config, resuming: bool, progress: Progress) -> TrainingData:
    corpus = config.corpus(progress)
    training, validation, dataset = corpus.training, corpus.validation, corpus.datasets[0]
    log.info(
        "%d training and %d validation segments from %d pieces (%s layout)%s",
        *(len(training), len(validation), len(dataset.pieces), dataset.layout),
        "" if validation else "; with none to validate on, there is no best checkpoint, plateau or early stop",
    )
    workers = config.data.workers
    if workers is None:
        workers = (
            0 if jax.default_backend() == "cpu" else min(16, 2 * jax.local_device_count(), (os.cpu_count() or 1) - 1)
        )
    feed = Feed(config.train.batch_size, jax.process_index(), jax.process_count(), workers)
    description = _describe(config, corpus, resuming)
    return TrainingData(training, validation, feed, new_manifest(config, description, corpus.datasets))


def _describe(config: Config, corpus: Corpus, resuming: bool) -> Description:
    compositions = {
        split: {digest(piece.composition) for dataset in corpus.datasets for piece in dataset.split(split)}
        for split in get_args(Split)
    }
    if config.train.init_from and not resuming:
        compositions["train"] |= set(load_model(config.train.init_from).description.compositions.get("train", ()))
    return Description.parse(
        {
            "model": config.model,
            "sample_rate": config.data.sample_rate,
            "segment": config.data.segment,
            "stems": None if config.pit else config.data.stems,
            "residual": any(ensemble.others for ensemble in corpus.training.pool.segments.ensembles),
            "compositions": {split: sorted(digests) for split, digests in compositions.items()},
        }
    )
