"""A fork server and its trials, as autoft sees them. runtime/fork_server.py is the other end.

The server is the command of a `Tree`. So its trials are behind that supervisor's walls, and end
with it when autoft dies.
"""

import itertools
import marshal
import os
import select
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

from autoft.processes import markers
from autoft.processes.supervisor import STOPPED, signal_tree
from autoft.processes.tree import Leash, Tree
from autoft.runtime import channel, fork_server
from autoft.runtime.fork_server import ALL_GONE, EXITED, IMPORTED, NUMBER_BYTES, READY

_GONE = b""  # in place of a message: the server or its supervisor has ended
_NOTHING = b"-"  # there too: the time is up, or the trial is to stop
_numbers = itertools.count()
Write = Callable[[int, bytes], None]  # to stdout (0) or stderr (1)


class Server:
    """Is started when a trial needs it, and again if it has ended."""

    def __init__(
        self, start: Callable[[dict[str, str], int], Tree], imports: Sequence[str]
    ) -> None:
        """`start` gets further variables, and the descriptor to hand on."""
        self._start, self._imports = start, imports
        self.tree: Tree | None = None
        self.pid = 0  # once it is ready
        self.printed: list[tuple[int, bytes]] = []  # until then; each trial's log begins with it

    def make_ready(self, stop: int) -> int | None:
        """None if it is. Else the status with which it has ended, as the script would have."""
        if self.tree and self.receive(0)[0] == _GONE:
            self.close()
        while not self.tree:
            self._socket, theirs = socket.socketpair()
            with theirs:
                plan = "\n".join([str(theirs.fileno()), *self._imports])
                self.tree = self._start({fork_server.PLAN: plan}, theirs.fileno())
            self.printed = []
            for safe in itertools.count():  # noqa: B007
                kind, self.pid = self.receive(None, stop, self._keep)
                if kind != IMPORTED:
                    break
            if kind != READY:
                status = self.close(self._keep)
                if kind == _NOTHING or not self._imports:
                    return status
                self._imports = self._imports[: min(safe, len(self._imports) - 1)]
        return None

    def _keep(self, stream: int, data: bytes) -> None:
        self.printed.append((stream, data))

    def request(
        self, arguments: list[str], variables: Mapping[str, str], pipes: Sequence[int]
    ) -> None:
        assert self.tree
        marker = {markers.VARIABLE: f"{self.tree.marker}/{next(_numbers)}"}
        data = marshal.dumps((arguments, {**variables, **marker}), channel.MARSHAL_VERSION)
        with suppress(OSError):  # `receive` tells that it has ended
            socket.send_fds(self._socket, [len(data).to_bytes(NUMBER_BYTES, "little")], pipes)
            self._socket.sendall(data)

    def receive(
        self, seconds: float | None, stop: int | None = None, write: Write | None = None
    ) -> tuple[bytes, int]:
        """The next message. What the imports or the guard print before it goes to `write`."""
        assert self.tree
        streams = [pipe.fileno() for pipe in (self.tree.stdout, self.tree.stderr) if pipe]
        poll = select.poll()
        for descriptor in [*streams, self._socket.fileno(), *([] if stop is None else [stop])]:
            poll.register(descriptor, select.POLLIN)
        deadline = None if seconds is None else time.monotonic() + seconds
        while True:
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            ready = dict(poll.poll(None if left is None else 1000 * left))
            printed = {fd: os.read(fd, 1 << 16) for fd in streams if fd in ready}
            for descriptor, data in printed.items():
                if write and data:
                    write(streams.index(descriptor), data)
            is_quiet = not any(printed.values())
            if is_quiet and self._socket.fileno() in ready:  # also if it has ended since
                message = b""
                with suppress(OSError):
                    message = self._socket.recv(1 + NUMBER_BYTES, socket.MSG_WAITALL)
                return message[:1], int.from_bytes(message[1:], "little")
            if is_quiet and printed:
                return _GONE, 0
            if stop in ready or left == 0 or not ready:
                return _NOTHING, 0
            if is_quiet and not self.tree.alive:
                return _GONE, 0

    def close(self, write: Write | None = None) -> int:
        """Returns its status, once no process is left."""
        if not (tree := self.tree):
            return 0
        self.tree, self.pid = None, 0
        tree.stop()
        status = tree.wait()
        self._socket.close()
        for stream, data in enumerate(tree.drain()[1:]):
            if write and data:
                write(stream, data)
        return status


class Fork:
    """One trial, with the methods of a `Tree`. It begins when it is waited for."""

    def __init__(
        self,
        server: Server,
        arguments: list[str],
        variables: Mapping[str, str],
        merge_streams: bool,
    ) -> None:
        self._server, self._arguments, self._variables = server, arguments, variables
        pipes = [os.pipe() for _ in range(1 if merge_streams else 2)]
        readers: list[IO[bytes]] = [open(reader, "rb", 0) for reader, _ in pipes]  # noqa: SIM115
        self.stdout, self.stderr = readers[0], None if merge_streams else readers[1]
        self._pipes = [pipes[0][1], pipes[-1][1]]
        leash = Leash()
        self._stop, self.stop = leash.end, leash.pull
        self._status: int | None = None
        self.waited = 0.0  # seconds, for a new server's imports; known once they are done

    @property
    def supervisor(self) -> int:
        tree = self._server.tree
        return self._server.pid or (tree.supervisor if tree else os.getpid())

    def wait(self) -> int:
        """Returns once all of its processes are gone, with a status as a shell would give it."""
        if self._status is None:
            self._status = STOPPED
            try:
                self._status = self._run()
            except BaseException:
                self._server.close()
                raise
            finally:
                self.stop()
                for descriptor in {self._stop, *self._pipes}:
                    os.close(descriptor)
        return self._status

    def _run(self) -> int:
        server, began = self._server, time.monotonic()
        status = server.make_ready(self._stop)
        for stream, data in server.printed:
            self._write(stream, data)
        if status is not None:
            return status
        self.waited = time.monotonic() - began
        server.request(self._arguments, self._variables, self._pipes)
        kind, number = server.receive(None, write=self._write)
        if kind != _GONE:
            kind, number = server.receive(None, self._stop, self._write)
        if kind == _GONE:
            return server.close(self._write)
        status = number if kind == EXITED else STOPPED
        self._end_the_rest()
        return status

    def _end_the_rest(self) -> None:
        """As the supervisor ends a tree: SIGTERM, some time, then SIGKILL."""
        server, seconds, force = self._server, 0.005, False
        while (kind := server.receive(seconds, write=self._write)[0]) not in (ALL_GONE, _GONE):
            if kind == _NOTHING:
                grace = signal_tree(force, server.pid)
                seconds, force = 0.05 if force else grace, True
        if kind == _GONE:
            server.close(self._write)

    def _write(self, stream: int, data: bytes) -> None:
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._pipes[stream], data) :]
