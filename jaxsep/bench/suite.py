"""The whole comparison on an accelerator within a time limit: correctness, Asteroid, then a sweep of the plan."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import optax

from jaxsep.bench import step
from jaxsep.bench.measuring import isolated
from jaxsep.bench.workload import Workload
from jaxsep.errors import UserError
from jaxsep.models import build
from jaxsep.nn.plan import Plan
from jaxsep.training.config import Config

Figures = dict[str, Any]
_SWEEP: tuple[dict[str, Any], ...] = (
    *({"tile": tile} for tile in (512, 16_384)),
    *({"unroll": unroll} for unroll in (1, 16)),
    {"remat": False},
    {"cudnn": False},
)


def check(config: Config) -> Figures:
    """The relative error of the tuned plan's outputs and gradients against plain float32, on a short clip."""
    data = config.data.replace(segment=min(config.data.segment, 16_384))
    work = Workload(config.replace(data=data, train=config.train.replace(batch_size=1, accumulate=1)))
    variables, batch, tuned = work.state().variables, work.batch(), config.execution.plan()

    def run(plan: Plan) -> tuple[Any, Any]:
        def energy(params: Any) -> tuple[Any, Any]:
            estimates = build(config.model, plan).apply(variables | {"params": params}, batch["mixture"])
            return optax.squared_error(estimates, batch["sources"]).mean(), estimates

        return jax.jit(jax.grad(energy, has_aux=True))(variables["params"])

    plain = replace(tuned, precision="float32", cudnn=False, unroll=1, remat=False)
    errors = (
        optax.tree.norm(optax.tree.sub(a, b)) / optax.tree.norm(b) for a, b in zip(run(tuned), run(plain), strict=True)
    )
    return dict(zip(("gradient_error", "output_error"), map(float, errors), strict=True))


def run_suite(configs: Sequence[Config], seconds: float, against_asteroid: bool = True) -> Iterator[Figures]:
    """One result at a time, the most important first. One that fails or finds no time left says so."""
    deadline = time.monotonic() + seconds

    def attempt(kind: str, config: Config, task: Callable[[float], Figures], processes: int = 1) -> Figures:
        label, allowed = (
            {"task": kind, "model": config.model.name},
            min(90, (deadline - time.monotonic()) / processes),
        )
        try:
            return label | (task(allowed) if allowed > 5 else {"error": "no time left"})
        except UserError as error:
            return label | {"error": str(error)}

    for config in configs:
        yield attempt("step", config, partial(step.benchmark, config, 3, against_asteroid, False, None), processes=2)
    for config in configs:
        yield attempt("check", config, partial(isolated, partial(check, config)))
    for change in _SWEEP:
        changed = configs[0].replace(execution=configs[0].execution.replace(**change))
        yield attempt("sweep", changed, partial(isolated, partial(step.measure_training, changed, 3))) | {
            "execution": change
        }
    for config in configs if against_asteroid else ():
        yield attempt(
            "step with torch.compile",
            config,
            partial(step.benchmark, config, 3, True, True, None),
            processes=3,
        )
