"""Arguments and options that several commands share."""

import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Argument, Option

from jaxsep.errors import UserError

if TYPE_CHECKING:
    from jaxsep.data.selection import Selection

T = TypeVar("T")

MODEL_HELP = "A bundled name (duet, trio, quartet), a .safetensors file or a run folder."
Models = Annotated[
    list[str] | None, Option("--model", "-m", help=f"{MODEL_HELP} By default, duet. Repeat it to blend.")
]
Weights = Annotated[str | None, Option(help="Each model's share of the blend, such as 0.25,0.75.")]
Wiener = Annotated[Literal["none", "single", "multi"] | None, Option(help="A Wiener filter, if not the model's own.")]
Config = Annotated[str, Argument(help="A YAML file, or the name of a shipped config.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings, such as train.steps=1000.")]
Data = Annotated[str, Argument(help="A folder of pieces, such as <piece>/<part>.wav.")]
Step = Annotated[int | None, Option(help="The checkpoint of a run folder to use. By default, the best.")]
Json = Annotated[bool, Option("--json", help="Print JSON, not a table.")]

Pieces = Annotated[list[str] | None, Option("--piece", help="Only this piece. Repeatable; takes wildcards.")]
Exclude = Annotated[list[str] | None, Option(help="Not this piece. Repeatable; takes wildcards.")]
Instruments = Annotated[list[str] | None, Option("--instrument", help="Only parts on this instrument. Repeatable.")]
Groups = Annotated[
    list[str] | None, Option("--group", help="A stem of your own, as keys=piano,other_keys. Repeatable.")
]
Stems = Annotated[str | None, Option(help="Without a model: stems by name, as in vocals,bass,drums,other.")]
Layout = Annotated[str | None, Option(help="The folder's layout, if it is not recognised.")]

Cluster = Annotated[Literal["tpu", "slurm"] | None, Option(help="Find the job's other processes through this cluster.")]
Coordinator = Annotated[str | None, Option(help="HOST:PORT of process 0, for a job on several hosts.")]
Processes = Annotated[int | None, Option(min=1, help="How many processes the job has.")]
ProcessId = Annotated[int | None, Option(min=0, help="This process's number, from 0.")]


def listed(text: str | None, convert: Callable[[str], T]) -> list[T]:
    """The items of an option such as 1,2,4."""
    try:
        return [convert(item.strip()) for item in text.split(",")] if text else []
    except (ValueError, KeyError):
        raise UserError(f"cannot read the list '{text}'; --help shows an example") from None


def selection(
    pieces: Pieces, exclude: Exclude, instruments: Instruments, groups: Groups, layout: Layout
) -> "Selection":
    from jaxsep.data.selection import Selection

    filters = {"pieces": pieces or (), "exclude": exclude or (), "instruments": instruments or (), "layout": layout}
    members = {name: listed(parts or name, str) for name, _, parts in (group.partition("=") for group in groups or ())}
    return Selection.parse(filters | {"groups": members})


@contextmanager
def job(cluster: Cluster, coordinator: Coordinator, processes: Processes, process_id: ProcessId) -> Iterator[None]:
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
