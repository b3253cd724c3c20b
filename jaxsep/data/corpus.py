"""From a `data` config to the examples of its training and validation splits."""

from dataclasses import dataclass

from jaxsep.data.activity import default_threshold
from jaxsep.data.config import Augmentation, DataConfig
from jaxsep.data.dataset import Dataset, open_dataset
from jaxsep.data.examples import Examples, Pool
from jaxsep.data.layouts import Split
from jaxsep.data.segments import Segments, ensembles
from jaxsep.errors import UserError, suggest
from jaxsep.progress import Progress, quiet


@dataclass(frozen=True)
class Corpus:
    training: Examples
    validation: Examples
    """These are not augmented, though they draw their microphones."""

    @property
    def datasets(self) -> list[Dataset]:
        """The main data set, then its supplements."""
        return [pool.dataset for pool in (self.training.pool, *self.training.supplements)]


def open_corpus(
    config: DataConfig, sources: int, channels: int, pit: bool, weak: bool = False, progress: Progress = quiet
) -> Corpus:
    if config.path is None:
        raise UserError("the config has no data; add data.path=FOLDER to the command")
    dataset = open_dataset(config.path, config, progress)
    if tagged := [piece.tags for piece in dataset.pieces if piece.tags is not None]:
        if not weak:
            raise UserError(f"{config.path} has tags but no stems; train on it with the `tagger` config")
        known = {tag for tags in tagged for tag in tags}
        for stem in config.stems or ():
            if stem.casefold() not in known:
                raise UserError(f"no clip has the tag '{stem}' of data.stems; {suggest(stem, known)}")
    main = _training_pool(dataset, config, sources)
    supplements = [
        _training_pool(open_dataset(extra.path, extra, progress), config, 1 if extra.solos else sources, extra.weight)
        for extra in config.also
    ]
    augment = config.augment.replace(shuffle=config.augment.shuffle and pit)
    plain = Augmentation(
        gain=0, pitch=0, shuffle=False, jitter=False, microphones=augment.microphones, absent=augment.absent * weak
    )
    return Corpus(
        Examples(main, config, augment, sources, channels, weak, supplements),
        Examples(
            Pool(dataset, _segments(dataset, "validation", config, sources)), config, plain, sources, channels, weak
        ),
    )


def _segments(dataset: Dataset, split: Split, config: DataConfig, sources: int) -> Segments:
    usual = default_threshold(1 if config.stems else sources)
    threshold = usual if config.min_activity is None else config.min_activity
    return Segments(ensembles(dataset.split(split), sources, config.stems), config.seconds, threshold)


def _training_pool(dataset: Dataset, config: DataConfig, sources: int, weight: float = 0.0) -> Pool:
    segments = _segments(dataset, "train", config, sources)
    if not dataset.split("train"):
        raise UserError(f"no piece of {dataset.root} is in the training split; list some in data.split.train")
    if not segments.ensembles:
        wanted = f"the stems {', '.join(config.stems)}" if config.stems else f"{sources} parts or more"
        raise UserError(f"no training piece in {dataset.root} has {wanted}; check model.sources and data.stems")
    if not segments:
        raise UserError(
            f"no segment of {dataset.root} has {sources} parts active together for over {segments.threshold:.0%} "
            "of the time; check that the files are not silent, or lower data.min_activity"
        )
    return Pool(dataset, segments, weight)
