"""Real ranks, over gloo on loopback. ranks.py holds the checks."""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="names the loopback interface")


@pytest.mark.parametrize(
    "world",
    [pytest.param(2, marks=pytest.mark.slow), 3, 4],
    ids=["fsdp2_on_2", "fsdp2_on_3", "fsdp2_x_tp_on_4"],
)
@pytest.mark.sampled(2)
def test_ranks_together_hold_the_bytes_of_one_process(world, tmp_path):
    environment = os.environ | LOOPBACK | {"OMP_NUM_THREADS": "1"}
    logs = [tmp_path / f"{rank}.log" for rank in range(world)]
    with ExitStack() as stack:
        ranks = []
        for rank, log in enumerate(logs):
            command = [sys.executable, "-m", "tests.fillox.torch.ranks", rank, world, tmp_path]
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=ROOT,
                env=environment,
                stderr=stack.enter_context(log.open("w")),
            )
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
        statuses = [process.wait(timeout=900) for process in ranks]
    assert statuses == [0] * world, "\n".join(log.read_text() for log in logs)


def test_the_torchrun_example_prints_one_digest_twice():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, "examples/sharded_model.py"]
    printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | LOOPBACK, timeout=900)
    sharded, alone = re.findall(rb"[0-9a-f]{64}", printed)
    assert sharded == alone
