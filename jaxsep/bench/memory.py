"""Training memory against filterbank stride and the other settings that drive it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsep.bench.measuring import isolated, resident_memory
from jaxsep.bench.workload import Workload, describe_device, device_peak_bytes
from jaxsep.errors import UserError
from jaxsep.progress import Progress, quiet
from jaxsep.storage import save_figure
from jaxsep.training.config import Config
from jaxsep.training.config_files import load_config

Row = dict[str, Any]

_THESIS = (
    ("convtasnet", 10, 5, 6, 16),
    *(("dptnet", *row, 16) for row in [(10, 5, 6), (8, 10, 2), (4, 5, 2), (2, 2, 2), (1, 2, 2)]),
    *(("dptnet", *row, 32) for row in [(3, 5, 6), (1, 2, 6), (2, 5, 4), (1, 2, 3)]),
    ("dptnet", 4, 131_072 / 44_100, 8, 20),
)
"""Tables 4 to 6: the model, stride, seconds, repeats, and the gigabytes that the thesis gives."""


def variant(config: Config, *, seconds: float | None = None, **changes: Any) -> Config:
    """The config with another stride, kernel, repeats, precision or remat, and the chunk that suits it."""
    changes = {key: value for key, value in changes.items() if value is not None}
    execution = {key: changes.pop(key) for key in ("precision", "remat") if key in changes}
    model, samples = (
        config.model.model_dump() | changes,
        round(seconds * config.data.sample_rate) if seconds else config.data.segment,
    )
    if "kernel" in model and "kernel" not in changes and model["kernel"] < model["stride"]:
        model["kernel"] = 2 * model["stride"]
    if "chunk" in model:  # equation 20 of the thesis
        model |= {"chunk": max(1, round(math.sqrt(2 * samples / model["stride"]))), "hop": None}
    return config.replace(
        model=model,
        data=config.data.replace(segment=samples),
        execution=config.execution.replace(**execution),
    )


@dataclass(frozen=True)
class Sweep:
    """Every combination is a row. An empty setting keeps the config's value."""

    strides: Sequence[int] = ()
    kernels: Sequence[int] = ()
    """One for each stride."""
    seconds: Sequence[float] = ()
    repeats: Sequence[int] = ()
    precisions: Sequence[str] = ()
    remat: Sequence[bool] = ()

    def configs(self, config: Config) -> Iterator[tuple[Config, Row]]:
        if self.kernels and len(self.kernels) != max(1, len(self.strides)):
            raise UserError("give one kernel for each stride")
        filterbanks = list(zip_longest(self.strides, self.kernels)) or [(None, None)]
        axes: list[Sequence[Any]] = [
            axis or [None] for axis in (self.seconds, self.repeats, self.precisions, self.remat)
        ]
        axes.append(filterbanks)
        for seconds, repeats, precision, remat, (stride, kernel) in product(*axes):
            yield (
                variant(
                    config,
                    seconds=seconds,
                    stride=stride,
                    kernel=kernel,
                    repeats=repeats,
                    precision=precision,
                    remat=remat,
                ),
                {},
            )


def thesis_configs(overrides: Sequence[str]) -> Iterator[tuple[Config, Row]]:
    for name, stride, seconds, repeats, gigabytes in _THESIS:
        config = load_config(name, ["model.sources=4", *overrides])
        yield (
            variant(config, seconds=seconds, stride=stride, repeats=repeats),
            {"thesis_bytes": gigabytes * 10**9},
        )


def predicted_bytes(config: Config) -> int:
    """The state, the batch and the step's temporaries, as the compiler lays them out."""
    sizes = Workload(config).compile_step().memory_analysis()
    return int(
        sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes + sizes.temp_size_in_bytes
    )


def largest_batch(config: Config, limit: float) -> int:
    """The most examples that fit on a device. Each guess is extrapolated from the last, then compiled."""
    passes = config.train.accumulate

    @cache
    def need(batch: int) -> int:
        return predicted_bytes(config.replace(train=config.train.replace(batch_size=batch * passes)))

    if need(1) > limit:
        return 0
    fits, fails, guess = 1, math.inf, 2
    while fails - fits > 1:
        fits, fails = (guess, fails) if need(guess) <= limit else (fits, guess)
        each = max(1, (need(guess) - need(1)) / (guess - 1))
        guess = int(np.clip(guess + (limit - need(guess)) // each, fits + 1, min(fails - 1, 256 * fits)))
    return fits * passes


def _measured_bytes(config: Config) -> int:
    """On a CPU, the arguments plus what the process gains during the step."""
    work = Workload(config)
    step, arguments = work.compile_step(), jax.block_until_ready((work.state(), work.batch()))
    held = sum(leaf.nbytes for leaf in jax.tree.leaves(arguments))
    with resident_memory() as resident:
        jax.block_until_ready(step(*arguments))
    return device_peak_bytes() or held + resident.peak - resident.start


def benchmark(
    configs: Sequence[tuple[Config, Row]],
    measure: bool = False,
    limit: float | None = None,
    progress: Progress = quiet,
) -> list[Row]:
    # Measurements go first, while this process has not yet claimed the device.
    measured = [
        {"measured_bytes": isolated(partial(_measured_bytes, config))} if measure else {} for config, _ in configs
    ]
    rows: list[Row] = []
    for (config, notes), found in zip(configs, measured, strict=True):
        progress("Compiling", len(rows), len(configs))
        plan = config.execution.plan()
        row = {"model": config.model.name} | {
            key: getattr(config.model, key, None) for key in ("stride", "kernel", "chunk", "repeats")
        }
        row |= {"seconds": round(config.data.seconds, 2), "batch": config.train.batch_size}
        row |= {"precision": plan.precision, "remat": plan.remat, "bytes": predicted_bytes(config)} | found | notes
        rows.append(row | ({"largest_batch": largest_batch(config, limit)} if limit else {}) | describe_device())
    progress("Compiling", len(rows), len(configs))
    return rows


def plot(rows: Sequence[Row], path: Path) -> None:
    """Memory against stride, with a line for each combination of the other settings."""
    import pandas as pd
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    table, figure = pd.DataFrame(rows).fillna({"repeats": 0}), Figure((7, 4.2), layout="constrained")
    axes, settings = figure.subplots(), ["model", "seconds", "repeats", "precision", "remat"]
    varied = [name for name in settings if table[name].nunique() > 1] or ["model"]
    for values, line in table.sort_values("stride").groupby(varied):
        label = ", ".join(f"{name} {value}" for name, value in zip(varied, values, strict=True))
        (drawn,) = axes.plot(line["stride"], line["bytes"] / 1e9, "o-", label=label)
        if "measured_bytes" in line:
            axes.plot(
                line["stride"],
                line["measured_bytes"] / 1e9,
                "x",
                color=drawn.get_color(),
                ms=10,
                label="measured",
            )
    axes.set(xscale="log", yscale="log", xlabel="Filterbank stride (samples)", ylabel="Training memory (GB)")
    axes.set_title(f"Batch of {rows[0]['batch']}, compiled for the {rows[0]['backend']} back end")
    axes.set_xticks(strides := sorted(set(table["stride"])), map(str, strides))
    axes.set_xticks([], minor=True)
    axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    save_figure(figure, path)
