"""A TCP relay on loopback that can be cut, as a network can."""

import math
import socket
import socketserver
import threading
import time
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """While `is_cut`, or once a connection has been idle too long, it drops what is sent and closes nothing."""

    daemon_threads = True

    def __init__(self, target_port, idle_seconds=math.inf):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.target_port, self.is_cut = self.server_address[1], target_port, False
        self.idle_seconds = idle_seconds
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def pump(self, source, sink):
        with suppress(OSError):
            used_at = time.monotonic()
            while chunk := source.recv(2**16):
                if not self.is_cut and time.monotonic() - used_at < self.idle_seconds:
                    used_at = time.monotonic()
                    sink.sendall(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            threading.Thread(target=self.server.pump, args=(target, self.request), daemon=True).start()
            self.server.pump(self.request, target)
