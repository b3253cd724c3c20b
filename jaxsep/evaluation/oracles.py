"""Separations made with the references in hand, as defined for SiSEC 2018 (Stöter, Liutkus and Ito)."""

from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsep.signal import wiener
from jaxsep.signal.stft import istft, stft
from jaxsep.signal.wiener import Mixture, Spectra

Oracle = Literal["ibm", "irm", "mwf", "mixture"]
_FFT, _HOP = 2048, 1024


def _binary_mask(references: Spectra, mixture: Mixture) -> Spectra:
    return jnp.where(jnp.abs(references) >= 0.5 * jnp.abs(mixture), mixture, 0)


def _multichannel_wiener(references: Spectra, mixture: Mixture) -> Spectra:
    """Each source's spatial covariance is constant in time, and its power is refined once against it."""
    channels, frames = range(len(mixture)), references.shape[-2]
    directions = references / jnp.sqrt(wiener.power(references).mean(1, keepdims=True) + 1e-20)
    covariance = wiener.outer_sum(directions) / frames
    whitened = wiener.solve(
        [[covariance[:, a, b, None] for b in channels] for a in channels],
        [references[:, c] for c in channels],
    )
    refined = jnp.mean(jnp.stack([(references[:, c].conj() * whitened[c]).real for c in channels]), 0)
    return wiener.spatial_filter(refined.clip(0), covariance, mixture)


_FILTERS = {"ibm": _binary_mask, "irm": wiener.single_channel, "mwf": _multichannel_wiener}


@partial(jax.jit, static_argnums=0)
def oracle_stems(
    kind: Oracle, references: Float[Array, "source channel time"], mixture: Float[Array, "channel time"]
) -> Float[Array, "source channel time"]:
    """ "mixture" is the lower baseline: an equal share of the mixture for each source."""
    if kind == "mixture":
        return jnp.broadcast_to(mixture / len(references), references.shape)
    return istft(_FILTERS[kind](stft(references, _FFT, _HOP), stft(mixture, _FFT, _HOP)), _HOP, mixture.shape[-1])
