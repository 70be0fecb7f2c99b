"""A running `postern serve`, clients for it, and servers to reach through it."""

import contextlib
import http.server
import json
import os
import re
import select
import signal
import socket
import socketserver
import ssl
import struct
from pathlib import Path

from harness import PATIENCE, Conversation, having, json_lines, wait_until
from servers import in_background


def read_exactly(connection, size):
    data = b""
    while len(data) < size and (piece := connection.recv(size - len(data))):
        data += piece
    return data


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


def read_reply(connection):
    """The status and the body of a reply that states its length, or has none."""
    head = read_head(connection)
    length = re.search(r"(?im)^content-length: (\d+)", head)
    return int(head.split()[1]), read_exactly(connection, int(length[1]) if length else 0).decode()


def ask(connection, request):
    connection.sendall(request.encode() if isinstance(request, str) else request)
    return read_reply(connection)


def get(url, *fields):
    return "\r\n".join([f"GET {url} HTTP/1.1", *(fields or ["Host: unused.test"]), "", ""])


def connect_request(target):
    return f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n"


def socks_request(host, port, command=1):
    """A greeting and a request. `host` is a name, or a type and an address as bytes."""
    where = host if isinstance(host, bytes) else bytes([3, len(host)]) + host.encode()
    return bytes([5, 1, 0, 5, command, 0]) + where + struct.pack("!H", port)


def client_hello(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    outgoing = ssl.MemoryBIO()
    try:
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        return outgoing.read()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return placeholder.getsockname()[1]


class Proxy(Conversation):
    """Listens on `path` and on `port`, unless `flags` are to say where (`places=False`)."""

    def __init__(self, case, *flags, name="proxy", places=True, wrapper=(), **options):
        self.path, self.log = case.outside / f"{name}.sock", case.outside / f"{name}.jsonl"
        where = ["--socket", self.path, "--listen", "127.0.0.1:0"] if places else []
        argv = [*wrapper, *case.postern_argv, "serve", *where, "--log", self.log, *flags]
        if case.under_tsan:  # it may make no file
            options["env"] = {**case.env,
                              "TSAN_OPTIONS": case.env["TSAN_OPTIONS"] + ":log_path=stderr"}
        super().__init__(case, argv, **options)
        port = re.search(r"[\d\]]:(\d+)", self.says("serving on"))
        self.port = port and int(port[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def says(self, text, times=1):
        """Waits for that on stderr, and returns the line."""
        def lines():
            return [line for line in self.stderr().splitlines() if text in line]

        wait_until(lambda: self.process.poll() is not None or len(lines()) >= times, repr(text))
        return lines()[-1] if len(lines()) >= times else self.fail_ended()

    def events(self, **wanted):
        return having(json_lines(self.log.read_text()), **wanted)

    def decisions(self):
        return [(event["target"], event["verdict"]) for event in self.events(op="connect")]

    def signal(self, number):
        os.kill(self.pid, number)

    def reload(self):
        """Returns what it said."""
        before = self.stderr().count("\n")
        self.signal(signal.SIGHUP)
        return self.says("postern: ", before + 1)

    def open(self, tcp=False):
        connection = socket.socket(socket.AF_INET if tcp else socket.AF_UNIX)
        connection.connect(("127.0.0.1", self.port) if tcp else str(self.path))
        connection.settimeout(PATIENCE)
        return connection

    def ask(self, request):
        with self.open() as connection:
            return ask(connection, request)

    def connect(self, target):
        return self.ask(connect_request(target))

    def tunnel(self, target, tcp=False):
        connection = self.open(tcp)
        self.case.assertEqual(ask(connection, connect_request(target)), (200, ""))
        return connection

    def socks(self, *request):
        """The reply's code."""
        with self.open() as connection:
            connection.sendall(socks_request(*request))
            return read_exactly(connection, 12)[3]

    def sockets(self):
        count = 0
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                count += os.readlink(link).startswith("socket:")
        return count


class Mirror:
    """Answers each request with itself, as JSON, and keeps them all in `requests`."""

    def __init__(self, host="127.0.0.1", port=0):
        requests = self.requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                requests.append({"line": self.requestline, "fields": dict(self.headers),
                                 "body": body, "from": self.client_address[1]})
                reply = json.dumps(requests[-1]).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        class Server(http.server.ThreadingHTTPServer):
            server_bind = socketserver.TCPServer.server_bind  # without a lookup

            def handle_error(self, *_):
                pass

        server = Server((host, port), Handler)
        self.port = server.server_address[1]
        self.endpoint = f"{host}:{self.port}"
        in_background(server.serve_forever)


def accept(server):
    server.socket.settimeout(PATIENCE)
    connection = server.socket.accept()[0]
    connection.settimeout(PATIENCE)
    return connection


def trickle(connection, data):
    """A byte at a time, until the other side has something to say."""
    for byte in data:
        connection.sendall(bytes([byte]))
        if select.select([connection], [], [], 0.02)[0]:
            return
    raise AssertionError("all of it was taken")
