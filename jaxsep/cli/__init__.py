"""The `jaxsep` command. Commands import what they need when they run, so that `--help` does without JAX."""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from jaxsep.cli import bench, data, demo, evaluate, measure, separate, train, weights
from jaxsep.cli.console import StandardError, explain
from jaxsep.errors import UserError

app = typer.Typer(
    help="Music source separation in JAX.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(separate.separate)
app.command()(train.train)
app.command("eval")(evaluate.evaluate)
app.command()(evaluate.report)
app.command()(weights.export)
app.command("import")(weights.import_)
app.command()(measure.loudness)
app.command("data")(measure.describe)
app.command()(data.synth)
app.command()(data.pack)
app.add_typer(bench.app, name="bench")


@app.callback()
def _options(
    plugin: Annotated[
        list[Path] | None,
        typer.Option(envvar="JAXSEP_PLUGINS", help="A Python file that registers your own models, losses or layouts."),
    ] = None,
) -> None:
    for file in plugin or ():
        sys.path.insert(0, str(file.resolve(strict=True).parent))
        import_module(file.stem)


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    log = logging.getLogger("jaxsep")
    log.handlers, log.propagate = [StandardError()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="jaxsep")
    except (UserError, OSError) as error:
        log.error("%s", explain(error))
        raise SystemExit(1) from None
