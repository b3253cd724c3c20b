"""gs:// paths, with a local folder standing in for the bucket."""

import time

import numpy as np
import pytest
from support import FIXTURES, assert_same

import jaxsep
from jaxsep.data.dataset import open_dataset, pack_dataset
from jaxsep.storage import locate
from jaxsep.training.lock import lease
from jaxsep.weights.loading import load_model


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    pytest.importorskip("gcsfs")
    local = pytest.importorskip("fsspec.implementations.local")

    class StandIn(local.LocalFileSystem):
        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(str(path).replace("gs://", f"{tmp_path}/"))

        def info(self, path, **options):
            found = super().info(path, **options)
            return found | {"mtime": int(found["mtime"])}

    monkeypatch.setenv("EPATH_USE_TF", "0")
    monkeypatch.setattr("etils.epath.backend._FileSystemSpecBackend.fs", lambda *_: StandIn(auto_mkdir=True))
    (tmp_path / "bucket").mkdir()
    return tmp_path / "bucket"


def test_data_is_read_from_a_bucket_and_packed_into_one(bucket, data):
    (bucket / "data").symlink_to(data)
    remote, local = open_dataset("gs://bucket/data"), open_dataset(data)
    windows = [dataset.read(dataset.pieces[1].parts[2].main, 0.3, 8000, 500, 1) for dataset in (remote, local)]
    np.testing.assert_array_equal(*windows)
    pack_dataset(data, "gs://bucket/packed")
    assert remote.fingerprint() == open_dataset("gs://bucket/packed").fingerprint() == local.fingerprint()


def test_a_weight_file_is_read_from_a_bucket(bucket):
    (bucket / "m.safetensors").symlink_to(original := FIXTURES / "dptnet-v1.safetensors")
    assert_same(load_model("gs://bucket/m.safetensors").variables, load_model(original).variables)


def test_a_live_lease_refuses_a_second_job_and_a_dead_one_expires(bucket):
    run = locate("gs://bucket/run")
    with lease(run, 0.6), pytest.raises(jaxsep.UserError, match="another job"), lease(run, 3):
        pass
    (bucket / "run/leases/killed").write_text("7")
    start = time.monotonic()
    with lease(run, 0.3):
        assert time.monotonic() - start >= 0.3
        assert not (bucket / "run/leases/killed").exists()
    assert not list((bucket / "run/leases").iterdir())
