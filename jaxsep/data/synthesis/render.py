"""Writing a synthetic data set in EnsembleSet's layout: <piece>/<microphone>/<Instrument>_<n>.flac."""

import csv
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from pydantic import Field

from jaxsep.data.limits import SampleRate
from jaxsep.data.synthesis.composer import Note, compose
from jaxsep.data.synthesis.instruments import INSTRUMENTS, Instrument, cast, draw_players
from jaxsep.data.synthesis.midi import read_lines
from jaxsep.data.synthesis.performer import Performer
from jaxsep.data.synthesis.room import MICROPHONES, Room
from jaxsep.data.synthesis.sampler import Bank, Sampler, find_banks
from jaxsep.data.synthesis.soundfont import check_soundfont, soundfont_bank
from jaxsep.data.synthesis.synthesiser import Synthesiser
from jaxsep.errors import UserError
from jaxsep.progress import Progress, quiet
from jaxsep.schema import Count, Natural, Section, Share
from jaxsep.storage import write_whole


class Synthesis(Section):
    seed: Natural = 0
    pieces: Count = 20
    parts: Annotated[Count, Field(le=16)] = 4
    instruments: Annotated[tuple[str, ...], Field(max_length=16)] = ()
    """One for each part, from the highest down. By default, each piece draws its own."""
    seconds: Annotated[float, Field(ge=2, le=3600)] = 30.0
    sample_rate: Annotated[SampleRate, Field(ge=8000)] = 44_100
    microphones: Annotated[Count, Field(le=len(MICROPHONES))] = len(MICROPHONES)
    midi: tuple[Path, ...] = ()
    """Files to render, one piece each, in place of generated music."""
    soundfonts: tuple[Path, ...] = ()
    notes: tuple[Path, ...] = ()
    """Folders of recorded notes. A folder serves the instruments that its name mentions, or else any."""
    synthesiser_share: Share = 0.3
    """The chance that the built-in synthesiser plays a part for which there are recorded notes."""


def render(settings: Synthesis, folder: Path, workers: int = 1, progress: Progress = quiet) -> None:
    """Each piece depends only on the settings and its number. Repeating a call renders those that are missing."""
    for path in settings.soundfonts:
        check_soundfont(path)
    _banks(settings.notes)
    cast(settings.instruments)
    record, count = folder / "synthesis.json", len(settings.midi) or settings.pieces
    text = settings.model_dump_json(indent=2, exclude={"pieces"})
    if (record.read_text("utf-8") != text) if record.exists() else any(folder.glob("[!.]*")):
        raise UserError(f"{folder} holds other files, or pieces with other settings; choose a new folder")
    write_whole(record, text)
    with ExitStack() as stack:
        run: Callable[..., Iterable[None]] = map
        if workers > 1:
            pool = ProcessPoolExecutor(workers, get_context("spawn"))
            stack.callback(pool.shutdown, cancel_futures=True)
            run = pool.map
        for done, _ in enumerate(run(partial(_render_piece, settings, folder), range(count)), 1):
            progress("Rendering", done, count)


@cache
def _banks(folders: tuple[Path, ...]) -> list[Bank]:
    return [bank for folder in folders for bank in find_banks(folder)]


def _render_piece(settings: Synthesis, root: Path, number: int) -> None:
    target = root / (
        f"{number:05}_{settings.midi[number].stem}" if settings.midi else f"seed{settings.seed}_{number:05}"
    )
    if target.exists():
        return
    rng, rate = np.random.default_rng([settings.seed, number]), settings.sample_rate
    players = cast(settings.instruments)
    if settings.midi:
        lines = read_lines(settings.midi[number])
        if players and len(players) != len(lines):
            raise UserError(f"{settings.midi[number]} has {len(lines)} lines; name that many instruments, or none")
        players = players or draw_players(rng, [float(np.mean([note.pitch for note in line])) for line in lines])
        seconds = max(line[-1].end for line in lines) + 1
    else:
        top = rng.uniform(65, 76)
        bottom = top - rng.uniform(4, 10) * min(settings.parts - 1, 3)
        players = players or draw_players(rng, np.linspace(top, bottom, settings.parts).tolist())
        lines, seconds = compose(rng, players, settings.seconds), settings.seconds
    room, tuning = Room.draw(rng), rng.uniform(-0.5, 0.5)
    with tempfile.TemporaryDirectory(prefix=".", dir=root) as scratch:
        folder, rows = Path(scratch) / "piece", []
        for index, (player, line) in enumerate(zip(players, lines, strict=True), 1):
            part, sound = f"{player.name}_{index}", _draw_sound(rng, settings, player, line)
            dry = np.zeros(round(seconds * rate), np.float32)
            for tone in Performer.draw(rng, player, tuning).perform(rng, line):
                span = dry[round(tone.notes[0].start * rate) :]
                wave = sound.play(rng, tone)[: len(span)]
                span[: len(wave)] += wave
                rows += [
                    (part, f"{n.start:.3f}", f"{n.end:.3f}", n.pitch, f"{n.velocity:.2f}", tone.articulation)
                    for n in tone.notes
                ]
            dry *= 0.04 * 10 ** (rng.normal(0, 2) / 20) / (dry[dry != 0].std() if dry.any() else 1)
            for microphone in list(MICROPHONES)[: settings.microphones]:
                (folder / microphone).mkdir(parents=True, exist_ok=True)
                wet = room.record(rng, dry, microphone, rate)
                soundfile.write(folder / microphone / f"{part}.flac", wet / max(1, np.abs(wet).max()), rate)
        with (folder / "notes.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("part", "start", "end", "pitch", "velocity", "articulation"), *rows])
        folder.rename(target)


def _draw_sound(
    rng: np.random.Generator, settings: Synthesis, player: Instrument, line: Sequence[Note]
) -> Synthesiser | Sampler:
    def serves(bank: Bank) -> bool:
        named = [one for one in INSTRUMENTS if re.search(rf"(?<![a-z]){one.name}(?![a-z])", bank.name, re.I)]
        return (player in named if named else player.family != "voice") and bank.covers(note.pitch for note in line)

    sources: list[Path | Bank] = [*settings.soundfonts, *filter(serves, _banks(settings.notes))]
    # General MIDI's voices are whole choirs, so singers mostly keep the synthesiser and its vowels.
    share = settings.synthesiser_share ** (0.15 if player.family == "voice" else 1)
    if not sources or rng.random() < share:
        return Synthesiser(rng, player, settings.sample_rate)
    source = sources[rng.integers(len(sources))]
    program = player.programs[0] if rng.random() < 0.5 else int(rng.choice(player.programs))
    return Sampler(
        source if isinstance(source, Bank) else soundfont_bank(source, player, program), settings.sample_rate
    )
