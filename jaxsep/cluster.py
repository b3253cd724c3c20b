"""Several processes as one job, on JAX's distributed runtime."""

import json
import os
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxsep.errors import UserError

T = TypeVar("T")
Cluster = Literal["tpu", "slurm"]


def join(
    cluster: Cluster | None = None,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
) -> None:
    """Connect to the job's other processes, before any other use of JAX.

    Given nothing, and outside a Slurm step of several tasks, this probes nothing and opens no port.
    """
    if cluster is None and coordinator is None and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        cluster = "slurm"
    explicit = coordinator, processes, process_id
    if cluster:
        jax.distributed.initialize(*explicit, cluster_detection_method="slurm" if cluster == "slurm" else None)
    elif any(setting is not None for setting in explicit):
        if coordinator is None or processes is None or process_id not in range(processes):
            raise UserError("give --coordinator HOST:PORT, --processes N and a --process-id from 0 to N - 1 together")
        loopback = coordinator.startswith(("127.", "localhost:", "[::1]:"))
        jax.distributed.initialize(
            *explicit,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator if loopback else None,
            heartbeat_timeout_seconds=20 if loopback else 100,
        )


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(value: Any) -> list[Any]:
    """Every process's `value`, which is JSON data, in the order of the processes."""
    if jax.process_count() == 1:
        return [value]
    text = json.dumps(value).encode()
    longest = int(multihost_utils.process_allgather(np.int32(len(text))).max())
    rows = multihost_utils.process_allgather(np.frombuffer(text.ljust(longest), np.uint8))
    return [json.loads(row.tobytes()) for row in rows]


def together(task: Callable[[], T]) -> T:
    """Run `task` on every process. If it refuses on any, it refuses on all, so that none is left waiting."""
    try:
        result = task()
    except (UserError, OSError) as error:
        gather(str(error))
        raise
    if refusals := [f"process {number}: {text}" for number, text in enumerate(gather(None)) if text]:
        raise UserError(refusals[0])
    return result
