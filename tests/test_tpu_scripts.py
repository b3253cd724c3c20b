"""The launch scripts, against a stand-in for gcloud that records its arguments."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(
    not (ROOT / ".git").exists() or not shutil.which("bash"), reason="needs bash and a checkout"
)

GCLOUD = """
import json, pathlib, subprocess, sys, time
folder, arguments = pathlib.Path(__file__).parent, sys.argv[1:]
with (folder / "calls").open("a") as calls:
    print(json.dumps(arguments), file=calls)
history = [json.loads(line)[3] for line in (folder / "calls").read_text().splitlines()]
preempted = (folder / "spot").exists() and history.count("create") == 1 and "scp" in history
command = arguments[-1].removeprefix("--command=")
if arguments[3] == "describe":
    print("SUSPENDED" if preempted else "PROVISIONING" if history[-2] == "create" else "ACTIVE")
elif arguments[3] == "ssh" and "pip install" not in command:
    sys.exit(255 if preempted else subprocess.run(["bash", "-c", command], cwd=folder).returncode)
"""


@pytest.fixture
def script(tmp_path):
    def executable(path, source):
        (path := tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!{sys.executable} -S\n{source}")
        path.chmod(0o755)

    executable("gcloud", GCLOUD)
    executable(
        "jaxsep-env/bin/jaxsep", "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit('bad' in sys.argv)"
    )
    (tmp_path / "jaxsep-source").mkdir()

    def run(name, *arguments, **settings):
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "TPU_NAME": "t", "ZONE": "z", "POLL_SECONDS": "0.05"}
        code = subprocess.run([ROOT / "tpu" / name, *arguments], env=environment | settings, timeout=120).returncode
        calls = tmp_path / "calls"
        return code, [json.loads(line) for line in calls.read_text().splitlines()] if calls.exists() else []

    return run


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_shellcheck():
    subprocess.run(["shellcheck", "-x", *sorted((ROOT / "tpu").iterdir())], cwd=ROOT, check=True)


def test_create_waits_for_the_slice(script):
    code, calls = script("create.sh", SPOT="1", ACCELERATOR="v6e-64", RUNTIME="v2-alpha-tpuv6e")
    flags = "--zone=z --node-id=t --accelerator-type=v6e-64 --runtime-version=v2-alpha-tpuv6e --spot"
    assert (code, " ".join(calls[0])) == (0, f"compute tpus queued-resources create t {flags}")
    assert [call[3] for call in calls[1:]] == ["describe", "describe"]


def test_a_preempted_run_restarts_with_its_arguments_intact_and_then_deletes_the_slice(script, tmp_path):
    (tmp_path / "spot").touch()
    arguments = ["pod", "data.pieces=[a b, 'c', $(touch ran)]", "-o", "gs://bucket/my run"]
    code, calls = script("supervise.sh", *arguments)
    assert (code, [call[3] for call in calls if call[3] in ("create", "scp", "delete")]) == (
        0,
        ["create", "scp", "delete"] * 2,
    )
    assert json.loads((tmp_path / "jaxsep.log").read_text()) == ["train", *arguments, "--cluster", "tpu"]


def test_a_failed_run_is_not_restarted(script):
    code, calls = script("supervise.sh", "bad", "-o", "gs://bucket/run")
    assert (code, [call[3] for call in calls if call[3] in ("create", "delete")]) == (1, ["create"])


def test_a_run_that_would_go_with_the_slice_is_refused(script):
    assert script("supervise.sh", "pod", "-o", "runs/local") == (2, [])
