"""A TCP proxy that closes a connection at a chosen request, or makes its open connections unresponsive."""

import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

from tests.harness.server import HOST, Server


class DisconnectProxy(ThreadingTCPServer):
    route = Server.route

    def __init__(self, upstream: Server) -> None:
        super().__init__((HOST, 0), _ForwardingHandler)
        self.port, self.upstream_port = self.server_address[1], upstream.port
        self.daemon_threads = True
        self.epoch = 0  # connections opened in an earlier epoch are frozen
        self.disarm()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def disconnect_at(self, request: int, *, delivered: bool) -> None:
        """Counting from now and from 1. A request that is `delivered` is executed, and only its response is lost."""
        self.remaining_count, self.delivered = request, delivered

    def disarm(self) -> None:
        self.remaining_count, self.delivered = -1, False

    def freeze_connections(self) -> None:
        """Discard all traffic of the open connections without closing them, like a hung pooler. New ones work."""
        self.epoch += 1

    @property
    def has_disconnected(self) -> bool:
        return self.remaining_count <= 0

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _ForwardingHandler(BaseRequestHandler):
    def handle(self):
        proxy, client, epoch = self.server, self.request, self.server.epoch
        with suppress(OSError), socket.create_connection((HOST, proxy.upstream_port)) as upstream:
            for end in client, upstream:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([upstream, client], [], [])[0][0]).recv(1 << 20):
                if epoch != proxy.epoch:
                    continue
                if source is client:
                    proxy.remaining_count -= 1
                    if proxy.remaining_count == 0:
                        if proxy.delivered:
                            upstream.sendall(data)
                            select.select([upstream], [], [], 1)
                        return
                (upstream if source is client else client).sendall(data)
