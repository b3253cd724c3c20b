"""A trained model, ready for audio as it comes: any length, level, sample rate and number of channels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxsep.compilation import enable_cache
from jaxsep.data.audio import Audio, check_finite, resample
from jaxsep.data.limits import check_format
from jaxsep.errors import UserError
from jaxsep.inference import chunks
from jaxsep.inference.chunks import Chunk
from jaxsep.inference.consistency import fit_gains, keep_silence, share_remainder
from jaxsep.inference.tracking import Order, Stems, Tracker, match
from jaxsep.models import build
from jaxsep.models.base import Mixture, Sources, Variables, level_gain
from jaxsep.nn.plan import Plan
from jaxsep.storage import PathLike
from jaxsep.weights.loading import load_model
from jaxsep.weights.trained import TrainedModel

OVERLAP = 0.25


def load(model: PathLike = "duet", *, step: int | None = None) -> "Separator":
    """Load a bundled model by name, a weight file, or a run folder (its best checkpoint, unless `step` says)."""
    enable_cache()
    return Separator(load_model(model, step))


@dataclass(frozen=True)
class Stream:
    """Stems as they are separated. Which part is the highest is known only once the blocks run out."""

    blocks: Iterator[Stems]
    outputs: tuple[str, ...]
    tracker: Tracker | None

    def rows(self) -> dict[str, int]:
        """The row of each named stem in the blocks."""
        order: Order = self.tracker.highest_first() if self.tracker else np.arange(0)
        return dict(zip(self.outputs, [*order.tolist(), *range(len(order), len(self.outputs))], strict=True))


class Separator:
    """Attributes:
    module: The pure Flax module, [batch, channel, time] -> [batch, source, channel, time].
    variables: Its variables.
    description: Its config, sample rate and stem names.
    """

    def __init__(self, model: TrainedModel, plan: Plan | None = None) -> None:
        self.description = model.description
        self.module = build(model.description.model, plan)
        self.variables: Variables = jax.tree.map(jnp.asarray, model.variables)
        mesh = Mesh(np.array(jax.local_devices()), "batch")
        self._batch = mesh.size * (1 if self.module.plan.backend == "cpu" else 8)
        self._replicas = jax.device_put(self.variables, NamedSharding(mesh, P()))
        self._run = jax.jit(
            jax.shard_map(
                self._estimate, mesh=mesh, in_specs=(P(), P("batch")), out_specs=P("batch"), check_vma=False
            )
        )

    @property
    def sample_rate(self) -> int:
        return self.description.sample_rate

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of the stems."""
        return self.description.outputs

    def separate(
        self, audio: ArrayLike, sample_rate: int, *, overlap: float = OVERLAP
    ) -> dict[str, np.ndarray]:
        """Split (time,) or (time, channel) audio into float32 stems of the same shape, which sum to it.

        `overlap` is the share of each chunk that the next one covers again.
        """
        samples = np.asarray(audio)
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi":
            raise UserError(
                f"audio is (time,) or (time, channel) of real numbers, not {samples.shape} of {samples.dtype}"
            )
        columns = (samples if samples.ndim == 2 else samples[:, None]).astype(np.float32, copy=False)
        check_format("the audio", sample_rate, columns.shape[1])
        check_finite("the audio", columns)
        stream = self.stream([columns], sample_rate, overlap=overlap)
        stems, filled = np.zeros((len(self.sources), *columns.shape), np.float32), 0
        for block in stream.blocks:
            stems[:, filled : (filled := filled + block.shape[-1])] = block.swapaxes(1, 2)
        return {name: stems[row].reshape(samples.shape) for name, row in stream.rows().items()}

    def stream(self, blocks: Iterable[Audio], sample_rate: int, *, overlap: float = OVERLAP) -> Stream:
        """Separate [time, channel] blocks as they come, in memory that does not grow with their number."""
        if not 0 <= overlap < 1:
            raise UserError(
                f"an overlap of {overlap} is not a share of a chunk; use 0 or more, and less than 1"
            )
        rate = round(sample_rate)
        size = max(1, round(self.description.segment * rate / self.sample_rate))
        hop = max(1, size - round(overlap * size))
        tracker = (
            None if self.description.stems else Tracker(self.description.model.sources, size - hop, rate)
        )
        mixtures = chunks.split((block.T for block in blocks), size, hop)
        return Stream(
            chunks.join(self._separate_chunks(mixtures, rate, tracker), size, hop), self.sources, tracker
        )

    def _separate_chunks(
        self, mixtures: Iterator[Chunk], rate: int, tracker: Tracker | None
    ) -> Iterator[Chunk]:
        while group := list(islice(mixtures, self._batch)):
            views = np.stack([self._views(chunk.samples, anchor=tracker is not None) for chunk in group])
            estimates = self._at_rate(views.reshape(-1, *views.shape[2:]), rate)
            for chunk, of_chunk in zip(group, np.split(estimates, len(group)), strict=True):
                if tracker:
                    anchor = tracker.follow(of_chunk[0])
                    of_chunk = [match(anchor, view) for view in of_chunk[1:]] or [anchor]
                stems = np.concatenate(of_chunk, 1)[:, : len(chunk.samples)]
                yield Chunk(self._complete(stems, chunk.samples, rate), chunk.last)

    def _views(
        self, mixture: Float[np.ndarray, "channel time"], anchor: bool
    ) -> Float[np.ndarray, "view channel time"]:
        """The channels in groups that the model takes. If there are several, their sum can go first, as an anchor.

        A part that is panned to one side is heard in the anchor, so all channels agree on where it belongs.
        """
        width = self.description.model.channels
        views = np.pad(mixture, ((0, -len(mixture) % width), (0, 0)), "edge").reshape(
            -1, width, mixture.shape[-1]
        )
        if not anchor or len(views) == 1:
            return views
        flat = views.reshape(len(views), -1)
        opposed = flat @ flat[np.square(flat).sum(-1).argmax()] < 0  # these would cancel
        return np.concatenate([np.where(opposed[:, None, None], -views, views).sum(0, keepdims=True), views])

    def _at_rate(self, views: np.ndarray, rate: int) -> Float[np.ndarray, "view source channel time"]:
        """Run the model on audio of another sample rate, in batches of one size so that it compiles once."""
        heard = _resampled(views, rate, self.sample_rate, self.description.segment)
        heard = np.pad(heard, ((0, -len(heard) % self._batch), (0, 0), (0, 0)))
        batches = [self._run(self._replicas, batch) for batch in np.split(heard, len(heard) // self._batch)]
        return _resampled(np.concatenate(batches)[: len(views)], self.sample_rate, rate, views.shape[-1])

    def _estimate(self, variables: Variables, mixture: Mixture) -> Sources:
        gain = level_gain(mixture)
        estimates = self.module.apply(variables, mixture * gain)
        return jax.vmap(fit_gains)(estimates, mixture * gain) / gain[:, None]

    def _complete(self, stems: Stems, mixture: np.ndarray, rate: int) -> Stems:
        if not self.description.residual:
            return np.asarray(share_remainder(stems, mixture, rate, self.sample_rate))
        stems = np.asarray(keep_silence(stems, mixture))
        return np.concatenate([stems, (mixture - stems.sum(0))[None]])


def _resampled(x: Float[np.ndarray, "... time"], rate: int, new_rate: int, length: int) -> np.ndarray:
    return resample(x.reshape(-1, x.shape[-1]).T, rate, new_rate, length).T.reshape(*x.shape[:-1], length)
