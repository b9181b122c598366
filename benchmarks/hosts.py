"""MPI launchers for one machine, and two hosts made of network namespaces (needs root)."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

MPIEXEC = str(Path(sys.executable).with_name("mpiexec"))
ADDRESSES = ("10.77.0.1", "10.77.0.2")  # known only inside the two namespaces


@cache
def is_open_mpi() -> bool:
    return (
        "Open MPI" in subprocess.run([MPIEXEC, "--version"], capture_output=True, text=True).stdout
    )


def mpiexec(*words: str) -> list[str]:
    return [MPIEXEC, *(["--allow-run-as-root", "--oversubscribe"] if is_open_mpi() else []), *words]


@contextmanager
def two_hosts(disk: Path, far_disk: Path) -> Iterator[list[str]]:
    """A launcher with a rank on each host. The second host sees `far_disk` in place of `disk`."""
    near, far = (f"autoft{os.getpid()}{side}" for side in "ab")

    def ip(line: str) -> str:
        return subprocess.check_output(["ip", *line.split()], text=True)

    with ExitStack() as stack:
        for name in (near, far):
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"-n {near} link add wire type veth peer name wire netns {far}")
        for name, address in zip((near, far), ADDRESSES, strict=True):
            ip(f"-n {name} address add {address}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        while not all("state UP" in ip(f"-n {name} link show wire") for name in (near, far)):
            time.sleep(0.05)  # MPI would pass over a link that is still coming up
        for folder in (disk, far_disk):
            folder.mkdir(exist_ok=True)
        arrive = f'hostname far; mount --bind {shlex.join([str(far_disk), str(disk)])}; eval "$*"'
        ssh = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "remote"
        ssh.write_text(
            '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done; shift\n'
            f'exec ip netns exec {far} unshare --uts --mount sh -c {shlex.quote(arrive)} sh "$@"\n'
        )
        ssh.chmod(0o755)
        hosts = ",".join(ADDRESSES)
        words = ["-launcher", "ssh", "-launcher-exec", str(ssh), "-localhost", ADDRESSES[0]]
        words += ["-hosts", hosts, "-genv", "UCX_TLS", "tcp,self", "-genv", "FI_PROVIDER", "tcp"]
        if is_open_mpi():
            words = ["--mca", "plm_ssh_agent", str(ssh), "--host", hosts, "--map-by", "node"]
        yield ["ip", "netns", "exec", near, *mpiexec(*words, "-n", "2")]
