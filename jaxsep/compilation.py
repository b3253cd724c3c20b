"""The persistent compilation cache."""

import jax

from jaxsep.storage import cache_folder


def enable_cache() -> None:
    """Keep compiled programs between runs, unless the user has set JAX's cache up already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("xla")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
