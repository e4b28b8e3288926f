"""Relays loopback TCP with a delay: `latency_proxy.py PORT UPSTREAM_PORT ROUND_TRIP_SECONDS`.

It uses threads because an event loop's timers round up to a millisecond.
"""

import socket
import sys
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

HOST = "127.0.0.1"


def receive(source, in_transit, delay):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            in_transit.put((time.monotonic() + delay, data))
    in_transit.put(None)


def deliver(in_transit, target):
    with suppress(OSError):
        for due, data in iter(in_transit.get, None):
            time.sleep(max(0, due - time.monotonic()))
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def relay(client, upstream_port, delay):
    with suppress(OSError), client, socket.create_connection((HOST, upstream_port)) as upstream:
        threads = []
        for source, target in (client, upstream), (upstream, client):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_transit = SimpleQueue()
            threads.append(Thread(target=receive, args=(source, in_transit, delay)))
            threads.append(Thread(target=deliver, args=(in_transit, target)))
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


if __name__ == "__main__":
    port, upstream_port, round_trip = sys.argv[1:]
    with socket.create_server((HOST, int(port))) as listener:
        while True:
            Thread(target=relay, args=(listener.accept()[0], int(upstream_port), float(round_trip) / 2)).start()
