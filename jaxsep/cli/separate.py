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
    model: Annotated[str, Option("--model", "-m", help=options.MODEL_HELP)] = "duet",
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")] = Path("separated"),
    encoding: Annotated[
        Literal["wav", "wav16", "wav24", "flac"], Option("--format", help="Plain wav is float.")
    ] = "wav",
    overlap: Annotated[
        float, Option(min=0, max=0.95, help="The share of a chunk that the next repeats.")
    ] = 0.25,
    step: options.Step = None,
) -> None:
    """Split recordings into DIR/<file stem>/<source>.wav."""
    from jaxsep.inference.files import destinations, separate_file
    from jaxsep.inference.separator import load

    folders, separator, failed = destinations(files, output), load(model, step=step), False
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
