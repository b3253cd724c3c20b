"""Wiener filters (Uhlich et al., 2017), as element-wise arithmetic that XLA fuses into a few passes."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

Spectra = Complex[Array, "source channel frame bin"]
Mixture = Complex[Array, "channel frame bin"]
Power = Float[Array, "source frame bin"]
Covariance = Complex[Array, "source channel channel bin"]

_TINY = 1e-20


def power(spectra: Complex[Array, "..."]) -> Float[Array, "..."]:
    return spectra.real**2 + spectra.imag**2


def single_channel(estimates: Spectra, mixture: Mixture) -> Spectra:
    """Share each bin of each channel among the sources, in proportion to their estimated power."""
    weights = power(estimates) + _TINY
    return weights / weights.sum(0) * mixture


def multichannel(estimates: Spectra, mixture: Mixture) -> Spectra:
    """The filter for v = |S|^2 / channels and R = sum_t S S' / sum_t v, both taken from the estimates S."""
    v = power(estimates).mean(1)
    return spatial_filter(v, outer_sum(estimates) / (v.sum(1)[:, None, None] + _TINY), mixture)


def outer_sum(spectra: Spectra) -> Covariance:
    return (spectra[:, :, None] * spectra[:, None].conj()).sum(-2)


def spatial_filter(v: Power, covariance: Covariance, mixture: Mixture) -> Spectra:
    """S_i = v_i R_i (sum_j v_j R_j)^-1 X, the least-error estimate of Gaussian sources."""
    sources, channels = range(len(v)), range(len(mixture))
    total = [[sum(v[s] * covariance[s, a, b] for s in sources) for b in channels] for a in channels]
    y = solve(total, list(mixture))
    return jnp.stack([v * sum(covariance[:, a, b, None] * y[b] for b in channels) for a in channels], 1)


def solve(matrix: list[list[Any]], vector: list[Array]) -> list[Array]:
    """Solve many small Hermitian systems, given entry by entry. A faint ridge copes with dual mono."""
    size = len(vector)
    ridge = 1e-6 * sum(matrix[i][i].real for i in range(size)) + _TINY
    rows = [[entry + ridge * (i == j) for j, entry in enumerate(matrix[i])] + [vector[i]] for i in range(size)]
    for i in range(size):
        pivot = [entry * (1 / rows[i][i].real) for entry in rows[i]]
        rows = [
            pivot if j == i else [a - row[i] * b for a, b in zip(row, pivot, strict=True)] for j, row in enumerate(rows)
        ]
    return [row[-1] for row in rows]
