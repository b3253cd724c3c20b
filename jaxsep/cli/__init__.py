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


def _restart_with_huge_pages() -> None:
    """On a CPU, each step maps its temporaries afresh, and small pages can cost a third of its time.

    glibc reads this setting only as a process starts.
    """
    if sys.platform == "linux" and "GLIBC_TUNABLES" not in os.environ:
        os.execve(
            sys.executable,
            [sys.executable, *sys.orig_argv[1:]],
            os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},
        )


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None and {"train", "demo"} & set(sys.argv[1:]):
        _restart_with_huge_pages()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    log = logging.getLogger("jaxsep")
    log.handlers, log.propagate = [StandardError()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="jaxsep")
    except (UserError, OSError) as error:
        log.error("%s", explain(error))
        raise SystemExit(1) from None
