"""A TCP proxy on loopback that can be cut."""

import random
import socket
import threading
from contextlib import suppress
from enum import Enum

Address = tuple[str, int]


class Cut(Enum):
    RESET = "connections are closed"
    SILENT = "nothing passes"
    ONE_WAY = "requests pass and answers do not"


class Link:
    """Like a Kubernetes Service, it leads each connection to any of its targets that answers."""

    def __init__(self, *targets: Address) -> None:
        self.targets = list(targets)
        self._cut: Cut | None = None
        self._open: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, how: Cut) -> None:
        self._cut = how
        if how is Cut.RESET:
            _end(*self._open)

    def heal(self) -> None:
        """A connection that has lost bytes cannot go on."""
        _end(*self._open)
        self._cut = None

    def close(self) -> None:
        _end(self._listener, *self._open)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client:
            for target in random.sample(self.targets, len(self.targets)) if self._cut is not Cut.RESET else []:
                with suppress(OSError), socket.create_connection(target, timeout=2) as server:
                    server.settimeout(None)
                    self._open |= {client, server}
                    requests = threading.Thread(target=self._pump, args=(client, server, {None, Cut.ONE_WAY}))
                    requests.start()
                    self._pump(server, client, {None})
                    requests.join()
                    self._open -= {client, server}
                    return

    def _pump(self, source: socket.socket, sink: socket.socket, passes: set[Cut | None]) -> None:
        whole = True
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if whole := whole and self._cut in passes:
                    sink.sendall(data)
                elif self._cut is None:
                    break
        _end(source, sink)


def _end(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
