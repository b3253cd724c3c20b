"""`jaxsep bench`."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from jaxsep.cli import options
from jaxsep.cli.console import print_json, print_table, progress_bars
from jaxsep.cli.options import listed
from jaxsep.errors import UserError

app = Typer(help="Measure speed and memory.", no_args_is_help=True)
_ONE_EXAMPLE = "train.batch_size=1", "train.accumulate=1"


def _show(rows: Sequence[dict[str, Any]], as_json: bool, columns: Sequence[str] = ()) -> None:
    if as_json:
        print_json(rows)
        return
    keys = columns or list(rows[0])
    print_table(
        [key.replace("bytes", "GB").replace("_", " ") for key in keys],
        [[row[key] / 1e9 if key.endswith("bytes") else row.get(key) for key in keys] for row in rows],
    )


@app.command()
def step(
    config: options.Config,
    overrides: options.Overrides = None,
    against: Annotated[Literal["asteroid"] | None, Option(help="Run the same shapes in PyTorch too.")] = None,
    torch_compile: Annotated[bool | None, Option(help="Also try torch.compile. By default, on a GPU.")] = None,
    runs: Annotated[int, Option(min=1, help="Each time is the best of this many.")] = 3,
    trace: Annotated[str | None, Option(metavar="DIR", help="Write a profiler trace of one training step.")] = None,
    as_json: options.Json = False,
) -> None:
    """Time a forward pass and a training step on one device, for one example unless train.batch_size is given."""
    from jaxsep.bench.step import benchmark
    from jaxsep.training.config_files import load_config

    result = benchmark(
        load_config(config, [*_ONE_EXAMPLE, *(overrides or ())]), runs, bool(against), torch_compile, trace
    )
    if as_json:
        print_json(result)
    else:
        _show_step(result)


def _show_step(result: dict[str, Any]) -> None:
    ours = result["jaxsep"]
    print(
        "{model}, {batch} x {samples} samples, on {device} ({backend}) in {precision}, JAX {jax}".format_map(
            result | ours
        )
    )
    columns = (
        "toolkit",
        "compile_seconds",
        "forward_seconds",
        "training_seconds",
        "audio_seconds_per_second",
        "peak_bytes",
    )
    _show(
        [{"toolkit": name} | result[name] for name in ("jaxsep", "asteroid") if name in result],
        False,
        columns,
    )
    print(f"Training uses {ours['share_of_peak']:.0%} of a peak of {ours['device_peak_flops'] / 1e9:.0f} GFLOP/s.")
    if "ratios" in result:
        print(
            "Against Asteroid: forward {forward:.2f}x, training {training:.2f}x, memory {memory:.2f}x.".format_map(
                result["ratios"]
            )
        )


@app.command()
def memory(
    config: Annotated[str, Argument(help="A YAML file, a shipped config, or `thesis` for its Tables 4 to 6.")],
    overrides: options.Overrides = None,
    strides: Annotated[str | None, Option(help="Such as 1,2,4,8,16.")] = None,
    kernels: Annotated[str | None, Option(help="One for each stride. By default the kernel is held fixed.")] = None,
    seconds: Annotated[str | None, Option(help="Segment lengths, such as 2,5,10.")] = None,
    repeats: Annotated[str | None, Option(help="Such as 2,4,8.")] = None,
    precisions: Annotated[str | None, Option(help="Such as float32,bfloat16.")] = None,
    remat: Annotated[str | None, Option(help="Such as on,off.")] = None,
    measure: Annotated[bool, Option("--measure", help="Also run each row, and measure its peak.")] = False,
    fit: Annotated[str | None, Option(help="Give the largest batch within this memory, such as 80GB.")] = None,
    plot: Annotated[Path | None, Option(help="Draw memory against stride, as .png, .svg or .pdf.")] = None,
    as_json: options.Json = False,
) -> None:
    """Training memory on one device, from the compiler, for one example unless train.batch_size is given."""
    from jaxsep.bench import memory as sizing
    from jaxsep.compilation import enable_cache
    from jaxsep.training.config_files import load_config

    settings, switch = (
        [*_ONE_EXAMPLE, *(overrides or ())],
        {"on": True, "true": True, "off": False, "false": False},
    )
    lists = listed(strides, int), listed(kernels, int), listed(seconds, float), listed(repeats, int)
    sweep = sizing.Sweep(*lists, listed(precisions, str), listed(remat, switch.__getitem__))
    if config == "thesis" and any(vars(sweep).values()):
        raise UserError("the thesis' rows are fixed; to sweep, name a config such as dptnet")
    configs = list(
        sizing.thesis_configs(settings) if config == "thesis" else sweep.configs(load_config(config, settings))
    )
    enable_cache()
    with progress_bars() as progress:
        rows = sizing.benchmark(configs, measure, _bytes(fit) if fit else None, progress)
    if not as_json:
        print("For the {backend} back end ({device}), JAX {jax}".format_map(rows[0]))
    _show(rows, as_json, [key for key in rows[0] if key not in ("backend", "device", "jax")])
    if plot:
        sizing.plot(rows, plot)
        logging.getLogger("jaxsep").info("The plot is in %s", plot)


def _bytes(size: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([MGT])(I?)B?)?", size.upper())):
        raise UserError(f"cannot read the size '{size}'; write it as 80GB or 16GiB")
    return float(float(match[1]) * (1024 if match[3] else 1000) ** (2 + "MGT".index(match[2] or "G")))


@app.command()
def data(
    config: options.Config,
    overrides: options.Overrides = None,
    workers: Annotated[str, Option(help="Worker counts to try, such as 0,2,4.")] = "0",
    seconds: Annotated[float, Option(min=0.1, help="How long to measure each.")] = 5.0,
    as_json: options.Json = False,
) -> None:
    """Audio seconds per second out of the input pipeline."""
    from jaxsep.bench.throughput import pipeline
    from jaxsep.training.config_files import load_config

    with progress_bars() as progress:
        rows = pipeline(load_config(config, overrides or ()), listed(workers, int), seconds, progress)
    _show(rows, as_json)


@app.command()
def separate(
    file: Annotated[Path | None, Argument(help="By default, a generated chord at 44.1 kHz.")] = None,
    model: Annotated[str, Option("--model", "-m", help=options.MODEL_HELP)] = "duet",
    seconds: Annotated[float, Option(min=1, help="The length of the generated chord.")] = 60.0,
    as_json: options.Json = False,
) -> None:
    """How many times faster than real time `jaxsep separate` runs, start-up included."""
    from jaxsep.bench.throughput import separation

    _show(separation(model, file, seconds), as_json)


@app.command()
def suite(
    overrides: options.Overrides = None,
    configs: Annotated[str, Option(help="The first is also swept.")] = "dptnet,dprnn,convtasnet,dcunet",
    asteroid: Annotated[bool, Option(help="Compare with Asteroid.")] = True,
    minutes: Annotated[float, Option(min=0, help="Whatever has not run by then is reported as such.")] = 8.5,
) -> None:
    """The whole accelerator comparison, as one line of JSON for each result. The batch is 2 unless given."""
    from jaxsep.bench.suite import run_suite
    from jaxsep.training.config_files import load_config

    loaded = [
        load_config(name, [*_ONE_EXAMPLE, "train.batch_size=2", *(overrides or ())]) for name in listed(configs, str)
    ]
    for result in run_suite(loaded, 60 * minutes, asteroid):
        print(json.dumps(result), flush=True)
