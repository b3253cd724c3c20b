"""Cutting a stream into overlapping chunks, and joining what is made of them. Memory is that of one chunk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

Signal = Float[np.ndarray, "... time"]


@dataclass(frozen=True)
class Chunk:
    samples: Signal
    last: int | None = None
    """In the final chunk, how many samples belong to the stream."""


def split(blocks: Iterable[Signal], size: int, hop: int) -> Iterator[Chunk]:
    """Chunks of `size` samples. The last is filled by mirroring, which unlike silence keeps its statistics."""
    pending = None
    for block in blocks:
        pending = block if pending is None else np.concatenate([pending, block], -1)
        while pending.shape[-1] > size:
            yield Chunk(pending[..., :size])
            pending = pending[..., hop:]
    if pending is not None and (left := pending.shape[-1]):
        yield Chunk(np.pad(pending, [(0, 0)] * (pending.ndim - 1) + [(0, size - left)], "symmetric"), left)


def join(chunks: Iterable[Chunk], size: int, hop: int) -> Iterator[Signal]:
    """Cross-fade the chunks into a stream. Dividing by the summed weights gives unit gain at any overlap."""
    from_edge = np.minimum(np.arange(size), np.arange(size)[::-1]) + 1
    window = np.minimum(from_edge / (size - hop + 1), 1).astype(np.float32)
    total = weight = np.zeros(size, np.float32)
    for chunk in chunks:
        total, weight = total + window * chunk.samples, weight + window
        done = chunk.last or hop
        yield total[..., :done] / weight[:done]
        total, weight = (np.concatenate([x[..., hop:], np.zeros_like(x[..., :hop])], -1) for x in (total, weight))
