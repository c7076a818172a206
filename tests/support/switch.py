"""A TCP relay on loopback that can be cut."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from select import select


class Switch(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.target_port, self.is_cut = self.server_address[1], target_port, False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @contextmanager
    def cut(self):
        self.is_cut = True
        yield
        self.is_cut = False


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            other = {self.request: target, target: self.request}
            while True:
                for ready in select(list(other), [], [])[0]:
                    if self.server.is_cut or not (data := ready.recv(2**16)):
                        return
                    other[ready].sendall(data)
