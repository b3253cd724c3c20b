import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from support import noise, relative_error, tone

from jaxsep.signal.framing import frame, overlap_add
from jaxsep.signal.harmonics import PitchAxis
from jaxsep.signal.pitch import frame_pitches
from jaxsep.signal.stft import istft, stft, tight_istft, tight_stft


@given(size=st.integers(1, 12), hop=st.integers(1, 12), extra=st.integers(0, 30))
def test_frames_are_windows_and_overlap_add_is_their_transpose(size, hop, extra):
    x = noise(2, size + extra)
    windows = np.lib.stride_tricks.sliding_window_view(x, size, -1)[:, ::hop]
    frames, added = jax.jit(lambda x, w: (frame(x, size, hop), overlap_add(w, hop)))(
        x, y := noise(*windows.shape, seed=1)
    )
    np.testing.assert_array_equal(frames, windows)
    assert np.vdot(added, x[:, : added.shape[-1]]) == pytest.approx(np.vdot(y, windows), abs=1e-6)


@pytest.mark.parametrize(("length", "size", "hop"), [(1, 64, 16), (807, 64, 32), (1000, 96, 32)])
def test_stft_equals_scipys_and_inverts(length, size, hop):
    x = noise(length)
    spectra = jax.jit(stft, static_argnums=(1, 2))(x, size, hop)
    expected = signal.ShortTimeFFT.from_window("hann", 1, size, size - hop, phase_shift=None).stft(
        np.pad(x, (0, size)), p0=0, p1=len(spectra)
    )
    assert relative_error(spectra, expected.T) < 1e-5
    assert relative_error(jax.jit(istft, static_argnums=(1, 2))(spectra, hop, length), x) < 1e-5


def test_the_tight_stft_inverts_away_from_the_ends():
    x = noise(1024)
    back = jax.jit(lambda x: tight_istft(tight_stft(x, 80, 64, 16), 64, 16))(x)
    assert relative_error(back[64:-64], x[64:-64]) < 1e-5


@pytest.mark.parametrize("pitch", [30, 45, 69, 84])
def test_pitch_of_a_tone_without_its_fundamental(pitch):
    hertz = 440 * 2 ** ((pitch - 69) / 12)
    pitches, weights = jax.jit(frame_pitches, static_argnums=1)(
        tone(hertz, 1, 44_100, harmonics=5) - tone(hertz, 1, 44_100), 44_100
    )
    np.testing.assert_allclose(pitches, pitch, atol=0.4)
    assert (weights > 0.05).all()


def test_a_harmonic_series_peaks_at_multiples():
    axis = PitchAxis(low=45, steps=4, fft=1600, sample_rate=16_000)  # from 110 Hz, in bins of 10 Hz
    series = axis.series(np.eye(60)[48], np.array([1.0, 0.0, 0.5]))
    peaks, heights = signal.find_peaks(series @ axis.peaks(0.9, 0), height=0.01)
    np.testing.assert_array_equal(peaks, [22, 66])
    np.testing.assert_allclose(heights["peak_heights"], [1, 0.5], atol=0.03)
