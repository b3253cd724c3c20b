"""`jaxsep separate`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from jaxsep.cli import options
from jaxsep.cli.console import explain, progress_bars
from jaxsep.errors import UserError


def separate(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Audio files, or folders of them.")],
    models: options.Models = None,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")] = Path("separated"),
    encoding: Annotated[
        Literal["wav", "wav16", "wav24", "flac"], Option("--format", help="Plain wav is float.")
    ] = "wav",
    overlap: Annotated[float, Option(min=0, max=0.95, help="The share of a chunk that the next repeats.")] = 0.25,
    weights: options.Weights = None,
    wiener: options.Wiener = None,
    accompaniment: Annotated[bool, Option("--accompaniment", help="Also write everything but the vocals.")] = False,
    step: options.Step = None,
) -> None:
    """Split recordings into DIR/<file stem>/<source>.wav."""
    from jaxsep.inference.files import destinations, separate_file
    from jaxsep.inference.separator import load

    folders, shares, failed = destinations(files, output), options.listed(weights, float) or None, False
    separator = load(*models or (), step=step, weights=shares, wiener=wiener, accompaniment=accompaniment)
    with progress_bars() as progress:
        for file, folder in folders.items():
            try:
                stems = separate_file(
                    separator,
                    file,
                    folder,
                    encoding=encoding,
                    overlap=overlap,
                    keep=list(folders),
                    progress=progress,
                )
            except (UserError, OSError) as error:
                logging.getLogger("jaxsep").error("%s", explain(error))
                failed = True
            else:
                print(*stems, sep="\n")
    if failed:
        raise Exit(1)
