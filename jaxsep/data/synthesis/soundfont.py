"""SoundFonts as banks of notes, which FluidSynth renders once into the cache."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import mido
import soundfile

from jaxsep.data.synthesis.instruments import Instrument
from jaxsep.data.synthesis.sampler import Bank
from jaxsep.errors import UserError
from jaxsep.storage import atomic, cache_folder, scratch_file

_RATE, _HELD, _SLOT = 44_100, 3, 4
"""Each note is held for 3 s of its 4."""
_NAMES = "C", "Cs", "D", "Ds", "E", "F", "Fs", "G", "Gs", "A", "As", "B"


def check_soundfont(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(12)[8:] != b"sfbk":
            raise UserError(f"{path} is not a SoundFont (.sf2 or .sf3)")
    if not shutil.which("fluidsynth"):
        raise UserError("SoundFonts need the fluidsynth program; install it, as with `apt install fluidsynth`")


def soundfont_bank(path: Path, instrument: Instrument, program: int) -> Bank:
    """Every second note of the instrument's range, on one General MIDI program."""
    key = hashlib.sha256(f"{path.resolve()} {path.stat().st_mtime_ns}".encode(errors="replace")).hexdigest()[:16]
    folder = cache_folder("soundfonts") / key / f"{instrument.name}-{program}"
    files = {
        pitch: folder / f"{_NAMES[pitch % 12]}{pitch // 12 - 1}.wav"
        for pitch in range(instrument.low, instrument.high + 2, 2)
    }
    if not all(file.exists() for file in files.values()):
        _render(path, program, files)
    return Bank(instrument.name, tuple((file, pitch) for pitch, file in files.items()))


def _render(soundfont: Path, program: int, files: dict[int, Path]) -> None:
    second = 960  # ticks, at MIDI's default tempo
    track = mido.MidiTrack([mido.Message("program_change", program=program)])
    for pitch in files:
        track.append(mido.Message("note_on", note=pitch, velocity=90))
        track.append(mido.Message("note_off", note=pitch, time=_HELD * second))
        track.append(mido.Message("control_change", control=120, time=(_SLOT - _HELD) * second))  # all sound off
    with scratch_file(cache_folder("soundfonts")) as score, scratch_file(cache_folder("soundfonts")) as wave:
        mido.MidiFile(tracks=[track]).save(score)
        options = "-n", "-i", "-q", "-R", "0", "-C", "0", "-r", str(_RATE), "-T", "wav", "-O", "float"
        result = subprocess.run(["fluidsynth", *options, "-F", wave, soundfont.resolve(), score], capture_output=True)
        if result.returncode or b"ailed to load" in result.stderr:  # it would go on with its default SoundFont
            raise UserError(f"FluidSynth cannot play {soundfont}; check that the file is whole")
        samples = soundfile.read(wave, dtype="float32")[0].mean(1)
    for slot, file in enumerate(files.values()):
        with atomic(file) as scratch:
            soundfile.write(scratch, samples[slot * _SLOT * _RATE :][: _HELD * _RATE], _RATE, "FLOAT", format="WAV")
