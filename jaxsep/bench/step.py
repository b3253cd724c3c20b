"""The time and memory of a forward pass and of a training step, alone or beside Asteroid."""

import logging
import time
from functools import partial
from importlib.util import find_spec
from typing import Any

import jax

from jaxsep.bench.flops import forward_flops, peak_flops
from jaxsep.bench.measuring import best_of, isolated, resident_memory
from jaxsep.bench.peer import Peer
from jaxsep.bench.workload import Workload, describe_device, device_peak_bytes
from jaxsep.errors import UserError
from jaxsep.training.config import Config
from jaxsep.weights.asteroid import asteroid_model

Figures = dict[str, Any]
log = logging.getLogger(__name__)
_COMPARED = {"forward": "forward_seconds", "training": "training_seconds", "memory": "peak_bytes"}


def measure_training(config: Config, runs: int, trace: str | None = None) -> Figures:
    """Peak memory is the device's or, on a CPU, that of the whole process."""
    jax.config.update("jax_enable_compilation_cache", False)
    work, start = Workload(config), time.perf_counter()
    step = work.compile_step()
    compile_seconds, state, batch = time.perf_counter() - start, work.state(), work.batch()

    def train() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, batch))

    with resident_memory() as resident:
        training_seconds = best_of(runs, train)
    if trace:
        with jax.profiler.trace(trace, create_perfetto_trace=True):
            train()
    return {
        "compile_seconds": compile_seconds,
        "training_seconds": training_seconds,
        "peak_bytes": device_peak_bytes() or resident.peak,
    }


def measure(config: Config, runs: int, trace: str | None = None) -> Figures:
    figures, work = measure_training(config, runs, trace), Workload(config)
    module, variables, mixture = work.recipe.module, work.state().variables, work.batch()["mixture"]
    forward = jax.jit(module.apply)
    flops, peak = (
        3 * config.train.batch_size * forward_flops(config.model, config.data.segment),
        peak_flops(module.plan),
    )
    return (
        figures
        | describe_device()
        | {
            "forward_seconds": best_of(runs, lambda: jax.block_until_ready(forward(variables, mixture))),
            "precision": module.plan.precision,
            "parameters": sum(leaf.size for leaf in jax.tree.leaves(variables["params"])),
            "training_flops": flops,
            "device_peak_flops": peak,
            "share_of_peak": flops / figures["training_seconds"] / peak,
        }
    )


def benchmark(
    config: Config,
    runs: int = 3,
    against_asteroid: bool = False,
    torch_compile: bool | None = None,
    trace: str | None = None,
    timeout: float | None = None,
) -> Figures:
    """Each toolkit runs in a process of its own. Ratios above 1 are in jaxsep's favour.

    PyTorch uses the same device and precision. Each of its figures is the better of eager mode and, if
    that is tried (by default, on an accelerator), `torch.compile`.
    """
    if against_asteroid and not (find_spec("asteroid") and find_spec("torch")):
        raise UserError("Asteroid is not installed; docs/performance.md has the commands")
    model = asteroid_model(config.model) if against_asteroid else None
    ours = isolated(partial(measure, config, runs, trace), timeout)
    result = {
        "model": config.model.name,
        "batch": config.train.batch_size,
        "samples": config.data.segment,
        "jaxsep": ours,
    }
    if model:
        shape = config.train.batch_size, config.model.sources, config.data.segment
        peer = Peer(
            *model,
            shape,
            "cuda" if ours["backend"] == "gpu" else "cpu",
            ours["precision"] == "bfloat16",
            runs,
        )
        theirs = result["asteroid"] = isolated(peer.measure, timeout)
        if ours["backend"] == "gpu" if torch_compile is None else torch_compile:
            try:
                theirs["compiled"] = compiled = isolated(partial(peer.measure, compiled=True), timeout)
                theirs |= {key: min(theirs[key], compiled[key]) for key in _COMPARED.values()}
            except UserError as error:
                log.warning("With torch.compile, %s; the figures are for eager mode", error)
        result["ratios"] = {name: theirs[key] / ours[key] for name, key in _COMPARED.items()}
    for toolkit in (ours, theirs) if model else (ours,):
        toolkit["audio_seconds_per_second"] = (
            config.train.batch_size * config.data.seconds / toolkit["training_seconds"]
        )
    return result
