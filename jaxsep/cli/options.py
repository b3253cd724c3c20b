"""Arguments and options that several commands share."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from jaxsep.errors import UserError

if TYPE_CHECKING:
    from jaxsep.data.selection import Selection

MODEL_HELP = "A bundled name (duet, trio, quartet), a .safetensors file or a run folder."
Config = Annotated[str, Argument(help="A YAML file, or the name of a shipped config.")]
Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings, such as train.steps=1000.")
]
Data = Annotated[str, Argument(help="A folder of pieces, such as <piece>/<part>.wav.")]
Step = Annotated[int | None, Option(help="The checkpoint of a run folder to use. By default, the best.")]
Json = Annotated[bool, Option("--json", help="Print JSON, not a table.")]

Pieces = Annotated[list[str] | None, Option("--piece", help="Only this piece. Repeatable; takes wildcards.")]
Exclude = Annotated[list[str] | None, Option(help="Not this piece. Repeatable; takes wildcards.")]
Instruments = Annotated[
    list[str] | None, Option("--instrument", help="Only parts on this instrument. Repeatable.")
]
Layout = Annotated[str | None, Option(help="The folder's layout, if it is not recognised.")]

Cluster = Annotated[
    Literal["tpu", "slurm"] | None, Option(help="Find the job's other processes through this cluster.")
]
Coordinator = Annotated[str | None, Option(help="HOST:PORT of process 0, for a job on several hosts.")]
Processes = Annotated[int | None, Option(min=1, help="How many processes the job has.")]
ProcessId = Annotated[int | None, Option(min=0, help="This process's number, from 0.")]


def selection(pieces: Pieces, exclude: Exclude, instruments: Instruments, layout: Layout) -> "Selection":
    from jaxsep.data.selection import Selection

    return Selection.parse(
        {"pieces": pieces or (), "exclude": exclude or (), "instruments": instruments or (), "layout": layout}
    )


@contextmanager
def job(
    cluster: Cluster, coordinator: Coordinator, processes: Processes, process_id: ProcessId
) -> Iterator[None]:
    """Run as one process of a job. One that fails leaves at once, so that the others notice and stop too."""
    import jax

    from jaxsep.cluster import join

    join(cluster, coordinator, processes, process_id)
    try:
        yield
    except Exception as error:
        log, first_line = logging.getLogger("jaxsep"), str(error).partition("\n")[0]
        if isinstance(error, jax.errors.JaxRuntimeError) and "RESOURCE_EXHAUSTED" in first_line:
            error = UserError(
                "the device ran out of memory; raise train.accumulate, or size the run with `jaxsep bench memory`"
            )
        if jax.process_count() == 1:
            raise error
        if isinstance(error, UserError | OSError):
            log.error("%s", error)
        elif isinstance(error, jax.errors.JaxRuntimeError) or "Gloo" in first_line:
            log.error(
                "another process of the job has stopped or failed; start them all again to resume (%.300s)",
                first_line,
            )
        else:
            traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)  # an orderly exit would wait for the others at a barrier
