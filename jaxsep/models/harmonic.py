"""A small separator of single lines that follows pitch.

It finds notes on a grid of frames and semitones, lets each voice pick one note a frame while it keeps a
state over time, draws that note's harmonic series as a mask, and corrects the mask's low bins with phase.
No parameter depends on the number of voices, so a model for one size of ensemble can start another.
"""

from typing import Annotated, Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex, Float
from pydantic import Field

from jaxsep.data.limits import SampleRate
from jaxsep.models.base import Mixture, Model, Sources, StftConfig, level_gain
from jaxsep.nn.linear import Dense
from jaxsep.nn.lstm import LSTM
from jaxsep.nn.plan import Plan
from jaxsep.schema import Count
from jaxsep.signal.framing import pad_axis
from jaxsep.signal.harmonics import PitchAxis
from jaxsep.signal.stft import istft, stft
from jaxsep.signal.wiener import power

Notes = Float[Array, "batch frame semitone feature"]
Voices = Float[Array, "batch voice frame feature"]

_LOWEST, _SEMITONES = 27, 68
_RATIOS = (*range(1, 17), 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1.5, 2.5, 3.5)
_SHARP_RATIOS = (*range(1, 7), 1 / 2, 1.5)
_STEPS = 4
"""A voice's pitch is chosen to this many steps a semitone."""
_KNOTS, _HARMONICS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 14, 22, 40), 40
"""The harmonics whose amplitudes are predicted. Those between are interpolated."""
_NOISE_BANDS, _REGISTERS, _POOLS, _PATCH = 6, 4, 4, 4


class HarmonicConfig(StftConfig):
    name: str = "harmonic"
    sample_rate: SampleRate = 16_000
    fft: Annotated[Count, Field(ge=256, multiple_of=32)] = 1536
    width: Annotated[Count, Field(multiple_of=8)] = 64
    blocks: Count = 4
    refiner_width: Annotated[Count, Field(multiple_of=8)] = 32
    refiner_blocks: Count = 2


class _Analysis(NamedTuple):
    spectra: Complex[Array, "batch frame bin"]
    """Scaled so that a sine of amplitude 1 peaks at 1."""
    offset: Float[Array, "batch frame bin"]
    """From each bin's centre to its instantaneous frequency, in bins."""


def _compress(magnitude: Array) -> Array:
    return jnp.log1p(500 * magnitude) / 2


def _normalise(x: Array) -> Array:
    return x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-4)


def _neighbours(x: Array, distance: int, axis: int) -> list[Array]:
    return [pad_axis(x, step, -step, axis) if distance < x.shape[axis] else 0 * x for step in (distance, -distance)]


def _others(x: Float[Array, "batch voice ..."]) -> Float[Array, "batch voice ..."]:
    """For each voice, the mean of the rest."""
    return (x.sum(1, keepdims=True) - x) / max(x.shape[1] - 1, 1)


class _Mlp(nn.Module):
    hidden: int
    features: int
    plan: Plan

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        x = Dense(self.hidden, self.plan, name="hidden")(jnp.concatenate(inputs, -1))
        return Dense(self.features, self.plan, use_bias=False, name="output")(nn.relu(x))


class _NoteBlock(nn.Module):
    """Each note looks along time, at its neighbours, at other pitches, and at how much lies below and above it."""

    dilation: int
    plan: Plan

    @nn.compact
    def __call__(self, x: Notes) -> Notes:
        plan, width, n = self.plan, x.shape[-1], _normalise(x)
        salience, related = jnp.split(Dense(_POOLS + 12, plan, name="probes")(n).swapaxes(2, 3), [_POOLS], 2)
        pools = nn.softmax(2 * salience)
        ranks = plan.einsum("btkp,pq->btkq", pools, np.tri(_SEMITONES).T * 2 - 1 - np.eye(_SEMITONES))
        across = jnp.concatenate([ranks, Dense(_SEMITONES, plan, use_bias=False, name="intervals")(related)], 2)
        summary = Dense(width, plan, name="summary")(lax.collapse(plan.einsum("btkp,btpc->btkc", pools, n), 2))
        context = (
            *_neighbours(n[..., : width // 2], self.dilation, 1),
            *_neighbours(n[..., -width // 8 :], 1, 2),
        )
        return x + summary[:, :, None] + _Mlp(2 * width, width, plan, name="mlp")(n, *context, across.swapaxes(2, 3))


class _Tracker(nn.Module):
    """A voice's state over time, from the notes that it has chosen so far and those of the other voices."""

    plan: Plan

    @nn.compact
    def __call__(self, state: Voices, notes: Notes, choice: Float[Array, "batch voice frame semitone"]) -> Voices:
        plan, width = self.plan, state.shape[-1]
        heard = jnp.concatenate([plan.einsum("bvtp,btpc->bvtc", choice, notes), 2 * choice], -1)
        state += _Mlp(2 * width, width, plan, name="listen")(heard, _others(heard), _normalise(state))
        n = _normalise(state)
        recalled = LSTM(width // 2, plan, name="lstm")(lax.collapse(n, 0, 2)).reshape(state.shape)
        whole = jnp.broadcast_to(n.mean(2, keepdims=True), n.shape)
        return state + _Mlp(2 * width, width, plan, name="think")(n, recalled, _others(recalled), whole)


class _Refiner(nn.Module):
    """Corrects each voice's mask in patches of bins, with a short complex filter along frequency."""

    config: HarmonicConfig
    plan: Plan

    @nn.compact
    def __call__(
        self, analysis: _Analysis, logits: Float[Array, "batch voice frame bin"]
    ) -> Complex[Array, "batch voice frame bin"]:
        c, plan, (spectra, offset) = self.config, self.plan, analysis
        magnitude, mask = jnp.abs(spectra), nn.softmax(logits, 1)
        upper, lower = _neighbours(spectra, 1, -1)
        twist = -spectra * lower.conj() / (magnitude * jnp.abs(lower) + 1e-8)
        shared = jnp.stack([_compress(magnitude), offset.clip(-2, 2) / 2, twist.real, twist.imag], -1)
        own = 2 * mask - 1, logits / 6, _compress(mask * magnitude[:, None])

        def patches(x: Array) -> Array:
            return x.reshape(*x.shape[:-2], -1, _PATCH * x.shape[-1])

        x = Dense(c.refiner_width, plan, name="mixture")(patches(shared))[:, None]
        x += Dense(c.refiner_width, plan, use_bias=False, name="voice")(
            jnp.concatenate([patches(f[..., None]) for f in own], -1)
        )
        half = c.refiner_width // 2
        for index in range(c.refiner_blocks):
            n = _normalise(x)
            context = (
                *_neighbours(n[..., :half], 1 + index % 2, 2),
                *_neighbours(n[..., half:], 1, 3),
                _others(n[..., :half]),
            )
            x += _Mlp(2 * c.refiner_width, c.refiner_width, plan, name=f"block{index}")(n, *context)
        changes = Dense(5 * _PATCH, plan, name="output")(_normalise(x)) * 0.1
        change, *taps = (part.reshape(logits.shape) for part in jnp.split(changes, 5, -1))
        inputs = spectra, 1j * spectra, upper + lower, upper - lower
        correction = sum(tap * x[:, None] for tap, x in zip(taps, inputs, strict=True))
        return (
            nn.softmax(logits + 8 * change, 1) * spectra[:, None] + correction - jnp.mean(correction, 1, keepdims=True)
        )


class Harmonic(Model):
    config: HarmonicConfig

    @nn.compact
    def __call__(self, mixture: Mixture) -> Sources:
        c, gain = self.config, level_gain(mixture) * 4 / self.config.fft
        x = (mixture * gain).squeeze(1)
        spectra, earlier = stft(jnp.stack([x, pad_axis(x, 1, -1, -1)]), c.fft, c.stride)
        turn = spectra * earlier.conj() * np.exp(-2j * np.pi * np.arange(c.fft // 2 + 1) / c.fft)
        analysis = _Analysis(spectra, lax.stop_gradient(jnp.angle(turn)) * c.fft / (2 * np.pi))
        logits = 2 * jnp.log(self._spectra(self._notes(analysis)))
        low = c.fft // 4
        refined = _Refiner(c, self.plan, name="refiner")(
            jax.tree.map(lambda x: x[..., :low], analysis), logits[..., :low]
        )
        sources = jnp.concatenate([refined, nn.softmax(logits[..., low:], 1) * spectra[:, None, :, low:]], -1)
        return (istft(sources, c.stride, x.shape[-1]) / gain)[:, :, None]

    def _notes(self, analysis: _Analysis) -> Notes:
        c, plan, low = self.config, self.plan, self.config.fft // 4
        axis, energy = PitchAxis(_LOWEST - 12, 3, c.fft, c.sample_rate), power(analysis.spectra)
        smooth = plan.einsum("btf,pf->btp", energy, axis.peaks(0.5, 0.008))
        sharp = jax.vmap(axis.reassign)(energy[..., :low], analysis.offset[..., :low] + np.arange(low))
        stacks = [
            axis.stack(_compress(jnp.sqrt(spectrum + 1e-12)), ratios, _LOWEST, _SEMITONES) - 0.5
            for spectrum, ratios in ((smooth, _RATIOS), (sharp, _SHARP_RATIOS))
        ]
        x = _Mlp(2 * c.width, c.width, plan, name="embed")(*stacks)
        x += self.param("pitches", nn.initializers.normal(0.02), (_SEMITONES * c.width,)).reshape(_SEMITONES, -1)
        for index in range(c.blocks):
            x = _NoteBlock((1, 2, 4, 1, 8)[index % 5], plan, name=f"block{index}")(x)
        return _normalise(x)

    def _spectra(self, notes: Notes) -> Float[Array, "batch voice frame bin"]:
        """Each voice's magnitude spectrum, as its pitch and timbre predict it."""
        c, plan = self.config, self.plan
        registers = _interpolation(np.linspace(0, 1, c.sources), np.linspace(0, 1, _REGISTERS))
        fine, leaning, keys = jnp.split(
            Dense(_STEPS + _REGISTERS + 16, plan, name="heads")(notes), [_STEPS, _STEPS + _REGISTERS], -1
        )
        tilt = np.outer(np.linspace(1, -1, c.sources), np.linspace(-1, 1, _SEMITONES))[:, None]
        logits = 3 * (jnp.einsum("btpr,vr->bvtp", leaning, registers) + fine.mean(-1)[:, None]) + 2 * tilt
        state = registers @ self.param("registers", nn.initializers.normal(0.3), (_REGISTERS * c.width,)).reshape(
            _REGISTERS, -1
        )
        state = jnp.broadcast_to(state[:, None], (*logits.shape[:3], c.width))

        state = _Tracker(plan, name="choose")(state, notes, nn.softmax(logits))
        query, prior = jnp.split(Dense(16 + _SEMITONES, plan, name="query")(_normalise(state)), [16], -1)
        choice = nn.softmax(logits + prior + plan.einsum("bvtk,btpk->bvtp", query, keys) / 2)
        state = _Tracker(plan, name="shape")(state, notes, choice)

        levels = Dense(len(_KNOTS) + _NOISE_BANDS, plan, name="timbre")(_normalise(state))
        levels, noise = jnp.split(6 * jnp.tanh(levels / 6), [len(_KNOTS)], -1)
        numbers = np.arange(1, _HARMONICS + 1)
        amplitudes = jnp.exp(levels @ _interpolation(numbers, _KNOTS).T) / numbers
        axis = PitchAxis(_LOWEST, _STEPS, c.fft, c.sample_rate)
        series = axis.series(lax.collapse(choice[..., None] * nn.softmax(2 * fine)[:, None], 3), amplitudes)
        octaves = np.log2(np.arange(c.fft // 2 + 1) + 8)
        bands = _interpolation(octaves, np.linspace(octaves[0], octaves[-1], _NOISE_BANDS)).T * 2 ** (-octaves / 2)
        shapes = np.concatenate([axis.peaks(0.9, 0.005) + 0.01 * axis.peaks(3, 0.03), 0.03 * bands])
        return plan.einsum("bvtp,pf->bvtf", jnp.concatenate([nn.relu(series), jnp.exp(noise)], -1), shapes)


def _interpolation(points: Any, knots: Any) -> Float[np.ndarray, "point knot"]:
    return np.stack([np.interp(points, knots, row) for row in np.eye(len(knots))], -1).astype(np.float32)
