"""Single lines from a MIDI file."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import mido
import numpy as np

from jaxsep.data.synthesis.composer import Note
from jaxsep.errors import UserError

_DRUMS = 9
MAX_SECONDS = 3600


def read_lines(path: Path) -> list[list[Note]]:
    """A line for each track and channel, the highest first. Of a chord, the top note is kept."""
    try:
        file = mido.MidiFile(path, clip=True)
        timed = [zip(np.cumsum([message.time for message in track]), track, strict=True) for track in file.tracks]
    except (OSError, EOFError, ValueError, IndexError, mido.KeySignatureError):
        raise UserError(f"{path} is damaged or is not a MIDI file") from None
    events = sorted(((tick, number, m) for number, track in enumerate(timed) for tick, m in track), key=lambda e: e[0])
    seconds, last_tick, tempo = 0.0, 0, 500_000
    sounding: dict[tuple[int, int, int], Note] = {}
    parts: dict[tuple[int, int], list[Note]] = defaultdict(list)
    for tick, track, message in events:
        seconds, last_tick = seconds + mido.tick2second(tick - last_tick, file.ticks_per_beat, tempo), tick
        if message.type == "set_tempo":
            tempo = message.tempo
        elif message.type in ("note_on", "note_off") and message.channel != _DRUMS:
            if seconds > MAX_SECONDS:
                raise UserError(f"{path} lasts over {MAX_SECONDS // 60} minutes; split it")
            key = track, message.channel, message.note
            if (note := sounding.pop(key, None)) and seconds > note.start:
                parts[key[:2]].append(replace(note, end=seconds))
            if message.type == "note_on" and message.velocity:
                sounding[key] = Note(seconds, seconds, message.note, message.velocity / 127)
    if not parts:
        raise UserError(f"{path} holds no pitched notes")
    return sorted(map(_single_line, parts.values()), key=lambda line: -np.mean([note.pitch for note in line]))


def _single_line(notes: list[Note]) -> list[Note]:
    line: list[Note] = []
    for note in sorted(notes, key=lambda note: note.start):
        if line and note.start - line[-1].start < 0.03:
            line[-1] = max(line[-1], note, key=lambda note: note.pitch)
            continue
        if line:
            line[-1] = replace(line[-1], end=min(line[-1].end, note.start))
        line.append(note)
    return line
