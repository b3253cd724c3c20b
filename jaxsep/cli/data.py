"""Commands that make data sets: `jaxsep synth` and `jaxsep pack`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from jaxsep.cli import options
from jaxsep.cli.console import progress_bars
from jaxsep.errors import UserError


def synth(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")],
    pieces: Annotated[int, Option(help="How many pieces to generate.")] = 20,
    parts: Annotated[int, Option(help="How many, unless --instrument names them.")] = 4,
    instruments: Annotated[
        list[str] | None, Option("--instrument", help="Who plays each part, from the highest down. Repeatable.")
    ] = None,
    seconds: float = 30.0,
    sample_rate: int = 44_100,
    microphones: Annotated[int, Option(help="From 1 to 3: close, then ever more distant.")] = 3,
    seed: int = 0,
    midi: Annotated[
        list[Path] | None, Option(exists=True, help="Render this MIDI file, or folder. Repeatable.")
    ] = None,
    soundfont: Annotated[list[Path] | None, Option(help="A General MIDI SoundFont to draw from. Repeatable.")] = None,
    notes: Annotated[
        list[Path] | None, Option(help="Recorded notes to draw from, as violin/A4.wav. Repeatable.")
    ] = None,
    synthesiser_share: Annotated[float, Option(help="How often the built-in sound is drawn beside those.")] = 0.3,
    workers: Annotated[int | None, Option(min=1, help="Processes. By default, one a core.")] = None,
) -> None:
    """Render a bleed-free ensemble data set, in EnsembleSet's layout."""
    from jaxsep.data.synthesis.render import Synthesis, render

    scores = [
        file for path in midi or () for file in (sorted(path.rglob("[!.]*.[mM][iI][dD]*")) if path.is_dir() else [path])
    ]
    if midi and not scores:
        raise UserError(f"{midi[0]} holds no .mid files")
    settings = Synthesis.parse(
        {"seed": seed, "pieces": pieces, "parts": parts, "seconds": seconds, "sample_rate": sample_rate}
        | {"instruments": instruments or (), "microphones": microphones, "synthesiser_share": synthesiser_share}
        | {"midi": scores, "soundfonts": soundfont or (), "notes": notes or ()}
    )
    with progress_bars() as progress:
        render(settings, output, workers or os.cpu_count() or 1, progress)
    print(output)


def pack(
    data: options.Data,
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="A new folder, local or gs://.")],
    layout: options.Layout = None,
) -> None:
    """Write a data set as ArrayRecord shards with its index, for training from a bucket."""
    from jaxsep.data.dataset import pack_dataset

    with progress_bars() as progress:
        pack_dataset(data, output, layout, progress)
    print(output)
