"""`jaxsep train`."""

import logging
from typing import Annotated

from typer import Exit, Option

from jaxsep.cli import options
from jaxsep.cli.console import progress_bars


def train(
    config: options.Config,
    output: Annotated[str, Option("--output", "-o", metavar="RUN", help="The run folder, local or gs://.")],
    overrides: options.Overrides = None,
    cluster: options.Cluster = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
) -> None:
    """Train a model. The same command resumes."""
    with options.job(cluster, coordinator, processes, process_id), progress_bars() as progress:
        from jaxsep.training import loop
        from jaxsep.training.stopping import Interrupted

        try:
            outcome = loop.train(config, output, overrides or (), progress=progress)
        except Interrupted as interruption:
            logging.getLogger("jaxsep").warning("%s", interruption)
            outcome = None
    if outcome is None:
        raise Exit(130)
    notes = [f"{output}: {'stopped early' if outcome.stopped_early else 'finished'} at step {outcome.step}"]
    if outcome.best_validation_loss is not None:
        notes.append(f"best validation loss {outcome.best_validation_loss:.3f}")
    if outcome.skipped_steps:
        notes.append(f"{outcome.skipped_steps} non-finite steps skipped")
    print(", ".join(notes))
