import os
import tempfile

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
# Tests compile far more than they compute.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxsep-tests-")
    os.environ["JAXSEP_CACHE"] = _cache.name

import logging

import hypothesis
import pytest
from support import write_ensembles

from jaxsep.cli import main
from jaxsep.compilation import enable_cache

enable_cache()
hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Four short trios in the plain layout. Tests leave it unchanged."""
    return write_ensembles(tmp_path_factory.mktemp("data"))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, and returns its exit code, output and messages."""

    def run(*arguments):
        monkeypatch.setattr(logging.getLogger("jaxsep"), "handlers", [])
        monkeypatch.setattr(logging.getLogger("jaxsep"), "propagate", True)
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
