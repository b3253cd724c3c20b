"""Real `jaxsep` processes on loopback, for the tests and the drill."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from jaxsep.storage import locate
from jaxsep.weights.run_folder import RunFolder


class Job:
    """One command on some processes, with four devices in all. It is killed on leaving the `with` block."""

    def __init__(self, *arguments, processes=2):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            cluster = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--processes", processes, "--process-id"]
        command = [sys.executable, "-m", "jaxsep", "--plugin", Path(__file__).with_name("support.py"), *arguments]
        environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(4 // processes)}
        self.logs = [tempfile.TemporaryFile("w+") for _ in range(processes)]  # noqa: SIM115 - closed in __exit__
        self.processes = [
            subprocess.Popen(
                [str(word) for word in command + ([*cluster, number] if processes > 1 else [])],
                env=environment,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
            for number, log in enumerate(self.logs)
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process, log in zip(self.processes, self.logs, strict=True):
            process.kill()
            process.wait()
            log.close()

    def messages(self, number=0):
        return os.pread(self.logs[number].fileno(), 10**6, 0).decode()

    def wait(self):
        return [process.wait(timeout=180) for process in self.processes]

    def until(self, condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline and self.processes[0].poll() is None, self.messages()
            time.sleep(0.002)


def config_file(config, folder):
    (path := folder / "config.yaml").write_text(yaml.safe_dump(config))
    return path


def steps(run):
    return RunFolder(locate(run)).steps()


def saving(run):
    return any(run.glob("checkpoints/*-tmp*"))


def checkpoint(run, step):
    folder = RunFolder(locate(run))
    return [folder.arrays(step, item) for item in ("variables", "optimizer")], folder.progress(step)
