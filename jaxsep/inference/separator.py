"""Trained models, ready for audio as it comes: any length, level, sample rate and number of channels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxsep.compilation import enable_cache
from jaxsep.data.audio import Audio, check_finite
from jaxsep.data.limits import check_format
from jaxsep.errors import UserError
from jaxsep.inference import chunks
from jaxsep.inference.chunks import Chunk
from jaxsep.inference.consistency import keep_silence, share_remainder, wiener_filter
from jaxsep.inference.estimator import Estimator
from jaxsep.inference.tracking import Stems, Tracker, match
from jaxsep.models.base import Wiener
from jaxsep.nn.plan import Plan
from jaxsep.storage import PathLike
from jaxsep.weights.loading import load_model
from jaxsep.weights.trained import TrainedModel

OVERLAP = 0.25


def load(
    model: PathLike = "duet",
    *others: PathLike,
    step: int | None = None,
    weights: Sequence[float] | None = None,
    wiener: Wiener | None = None,
    accompaniment: bool = False,
) -> "Separator":
    """Load a bundled model by name, a weight file or a run folder; or several, to blend them.

    `step` chooses a run's checkpoint, which is otherwise its best. The rest is as for `Separator`.
    """
    enable_cache()
    models = [load_model(each, step) for each in (model, *others)]
    return Separator(*models, weights=weights, wiener=wiener, accompaniment=accompaniment)


@dataclass(frozen=True)
class Stream:
    """Stems as they are separated. Which part is the highest is known only once the blocks run out."""

    blocks: Iterator[Stems]
    names: tuple[str, ...]
    tracker: Tracker | None

    def rows(self) -> dict[str, int]:
        """The row of each named stem in the blocks."""
        order = self.tracker.highest_first().tolist() if self.tracker else []
        return dict(zip(self.names, [*order, *range(len(order), len(self.names))], strict=True))


class Separator:
    """Splits recordings into stems that sum to them.

    Args:
        models: One model, or several for the same stems, whose raw estimates are blended (Uhlich et al., 2017).
        weights: Each model's share of the blend. By default they are equal.
        wiener: A filter for the estimates: "none", "single" or "multi" (channel). By default, the model's own.
        accompaniment: Whether to add a stem of everything but the vocals.
        plan: How the models run. By default, as is best on this back end.

    Attributes:
        module: The first model's pure Flax module, [batch, channel, time] -> [batch, source, channel, time].
        variables: Its variables.
        sample_rate: The rate at which it works.
        sources: The names of the stems.
    """

    def __init__(
        self,
        *models: TrainedModel,
        weights: Sequence[float] | None = None,
        wiener: Wiener | None = None,
        accompaniment: bool = False,
        plan: Plan | None = None,
    ) -> None:
        if len({(model.description.outputs, model.description.model.channels) for model in models}) > 1:
            raise UserError("these models cannot be blended; they must give the same stems, and take as many channels")
        shares = np.ones(len(models)) if weights is None else np.asarray(weights, float)
        if shares.shape != (len(models),) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
            raise UserError(f"give one weight for each of the {len(models)} models, none of them negative")
        self._estimators, self._shares = [Estimator(model, plan) for model in models], (shares / shares.sum()).tolist()
        first = self._estimators[0]
        self.description, self.module, self.variables = first.description, first.module, first.variables
        self.sample_rate, self.sources = self.description.sample_rate, self.description.outputs
        self._wiener = wiener or self.description.model.wiener
        if accompaniment and "accompaniment" not in self.sources:
            if "vocals" not in self.sources:
                raise UserError(f"an accompaniment needs a model with a vocals stem, not {', '.join(self.sources)}")
            self.sources += ("accompaniment",)

    def separate(self, audio: ArrayLike, sample_rate: float, *, overlap: float = OVERLAP) -> dict[str, np.ndarray]:
        """Split (time,) or (time, channel) audio into float32 stems of the same shape.

        `overlap` is the share of each chunk that the next one covers again.
        """
        samples = np.asarray(audio)
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi":
            raise UserError(f"audio is (time,) or (time, channel) of real numbers, not {samples.shape} {samples.dtype}")
        columns = (samples if samples.ndim == 2 else samples[:, None]).astype(np.float32, copy=False)
        check_format("the audio", sample_rate, columns.shape[1])
        check_finite("the audio", columns)
        stream = self.stream([columns], round(sample_rate), overlap=overlap)
        stems, filled = np.zeros((len(self.sources), *columns.shape), np.float32), 0
        for block in stream.blocks:
            stems[:, filled : filled + block.shape[-1]] = block.swapaxes(1, 2)
            filled += block.shape[-1]
        return {name: stems[row].reshape(samples.shape) for name, row in stream.rows().items()}

    def stream(self, blocks: Iterable[Audio], sample_rate: int, *, overlap: float = OVERLAP) -> Stream:
        """Separate [time, channel] blocks as they come, in memory that does not grow with their number."""
        if not 0 <= overlap < 1:
            raise UserError(f"an overlap of {overlap} is not a share of a chunk; use 0 or more, and less than 1")
        size = max(1, round(self.description.seconds * sample_rate))
        hop = max(1, size - round(overlap * size))
        tracker = None if self.description.stems else Tracker(self.description.model.sources, size - hop, sample_rate)
        separated = self._separate(chunks.split((block.T for block in blocks), size, hop), sample_rate, tracker)
        return Stream(chunks.join(separated, size, hop), self.sources, tracker)

    def _separate(self, mixtures: Iterator[Chunk], rate: int, tracker: Tracker | None) -> Iterator[Chunk]:
        while group := list(islice(mixtures, self._estimators[0].batch)):
            views = [
                _views(_centred(chunk.samples), self.description.model.channels, tracker is not None) for chunk in group
            ]
            for chunk, of_views in zip(
                group, np.split(self._blend(np.concatenate(views), rate), len(group)), strict=True
            ):
                estimates = list(of_views)
                if tracker:
                    anchor = tracker.follow(estimates[0])
                    estimates = [match(anchor, view) for view in estimates[1:]] or [anchor]
                stems = np.concatenate(estimates, 1)[:, : len(chunk.samples)]
                yield Chunk(self._complete(stems, chunk.samples, rate), chunk.last)

    def _blend(self, views: np.ndarray, rate: int) -> Float[np.ndarray, "view source channel time"]:
        first, *others = (estimator(views, rate, self.description.seconds) for estimator in self._estimators)
        if not self.description.stems:
            others = [np.stack(list(map(match, first, other))) for other in others]
        return sum(
            (share * other for share, other in zip(self._shares[1:], others, strict=True)), self._shares[0] * first
        )

    def _complete(self, stems: Stems, mixture: Float[np.ndarray, "channel time"], rate: int) -> Stems:
        centred = _centred(mixture)
        if self.description.residual:
            stems = np.concatenate([stems, [centred - stems.sum(0)]])
        if self._wiener != "none":
            stems = wiener_filter(stems, centred, self._wiener, rate)
        stems = np.asarray(share_remainder(stems, centred, rate, self.sample_rate))
        stems = np.asarray(keep_silence(stems + (mixture - centred) / len(stems), mixture))
        if len(stems) < len(self.sources):
            stems = np.concatenate([stems, [mixture - stems[self.sources.index("vocals")]]])
        return stems


def _centred(mixture: Float[np.ndarray, "channel time"]) -> Float[np.ndarray, "channel time"]:
    """A recorder's DC offset belongs to no part. Models do not hear it, and the stems share it equally."""
    return mixture - mixture.mean(-1, keepdims=True)


def _views(
    mixture: Float[np.ndarray, "channel time"], width: int, anchor: bool
) -> Float[np.ndarray, "view width time"]:
    """The channels in groups that a model takes. If there are several, their sum can go first, as an anchor.

    A part that is panned to one side is heard in the anchor, so all channels agree on where it belongs.
    """
    views = np.pad(mixture, ((0, -len(mixture) % width), (0, 0)), "edge").reshape(-1, width, mixture.shape[-1])
    if not anchor or len(views) == 1:
        return views
    flat = views.reshape(len(views), -1)
    opposed = flat @ flat[np.square(flat).sum(-1).argmax()] < 0  # these would cancel
    return np.concatenate([np.where(opposed[:, None, None], -views, views).sum(0, keepdims=True), views])
