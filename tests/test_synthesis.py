import shutil
from itertools import pairwise
from pathlib import Path

import jax
import mido
import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import signal
from support import tone, write

from jaxsep.data.dataset import open_dataset
from jaxsep.data.synthesis.composer import compose
from jaxsep.data.synthesis.instruments import draw_players
from jaxsep.evaluation import context
from jaxsep.signal.pitch import frame_pitches

SOUNDFONT = Path("/usr/share/sounds/sf2/TimGM6mb.sf2")
QUICK = "--sample-rate", 16_000, "--workers", 1


def test_generated_lines_are_single_in_range_and_sometimes_cross_or_meet():
    flags = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        players, pitches = draw_players(rng, [70, 64]), np.full((2, 250), np.nan)
        for player, line, track in zip(players, compose(rng, players, 10), pitches, strict=True):
            assert all(player.low <= note.pitch <= player.high for note in line)
            assert all(one.start < one.end <= other.start + 1e-9 for one, other in pairwise(line))
            for note in line:
                track[round(25 * note.start) : round(25 * note.end)] = note.pitch
        flags.append(context.describe(pitches, "ab"))
    shares = pd.DataFrame(flags).mean()
    assert 0.1 < shares["crossover"] < 0.9 and 0.1 < shares["pitch_overlap"] < 0.95


def test_a_set_is_seeded_resumable_and_in_ensemblesets_layout(cli, tmp_path):
    def synth(name, pieces, seed=0):
        return cli(
            "synth", "-o", tmp_path / name, "--pieces", pieces, "--seconds", 2, "--parts", 3, "--seed", seed, *QUICK
        )[0]

    assert [synth("a", 2), synth("b", 1), synth("b", 2), synth("b", 2, seed=1)] == [0, 0, 0, 1]
    a, b = open_dataset(tmp_path / "a"), open_dataset(tmp_path / "b")
    assert (a.layout, a.fingerprint()) == ("ensembleset", b.fingerprint())
    assert [len(part.renders) for part in a.pieces[0].parts] == [3, 3, 3]


def test_instruments_can_be_named(cli, tmp_path):
    synth = "synth", "-o", tmp_path, "--pieces", 1, "--seconds", 2, *QUICK, "--instrument", "Viola", "--instrument"
    assert "did you mean 'cello'" in cli(*synth, "chello")[2]
    assert cli(*synth, "cello")[0] == 0
    assert sorted(file.stem for file in tmp_path.glob("*/Close/*")) == ["Cello_2", "Viola_1"]


@pytest.mark.parametrize("sound", ["synthesiser", "notes", "soundfont"])
def test_a_midi_file_sounds_as_it_is_written(sound, cli, tmp_path):
    melody, messages = [67, 72, 69], [mido.MetaMessage("set_tempo", tempo=1_000_000)]
    for pitch in melody:
        messages += [
            mido.Message("note_on", note=pitch, velocity=90),
            mido.Message("note_on", note=pitch, velocity=0, time=480),
        ]
    mido.MidiFile(tracks=[mido.MidiTrack(messages)]).save(tmp_path / "tune.mid")
    write(tmp_path / "bank/G4.wav", tone(392, 0.6, 22_050, harmonics=4), 22_050)
    write(tmp_path / "bank/C4.wav", tone(523.3, 0.6, 22_050, harmonics=4), 22_050)  # named an octave too low
    if sound == "soundfont" and not (SOUNDFONT.exists() and shutil.which("fluidsynth")):
        pytest.skip("needs FluidSynth and a SoundFont")
    source = {"synthesiser": [], "notes": ["--notes", tmp_path / "bank"], "soundfont": ["--soundfont", SOUNDFONT]}[
        sound
    ]
    assert (
        cli(
            "synth", "-o", tmp_path / "out", "--midi", tmp_path / "tune.mid", "--synthesiser-share", 0, *source, *QUICK
        )[0]
        == 0
    )
    notes = pd.read_csv(tmp_path / "out/00000_tune/notes.csv")
    assert notes.pitch.tolist() == melody
    np.testing.assert_allclose(notes.start, [0, 1, 2], atol=0.1)
    samples = soundfile.read(next(tmp_path.glob("out/*/Close/*.flac")))[0][:48_000].reshape(3, -1)[:, 4000:13_000]
    pitches, _ = jax.jit(frame_pitches, static_argnums=1)(signal.resample_poly(samples, 8, 1, axis=1), 128_000)
    offsets = np.median(pitches, 1) - melody  # the ensemble's tuning, and the player's intonation
    assert abs(offsets.mean()) < 0.6 and np.abs(offsets - offsets.mean()).max() < 0.5
