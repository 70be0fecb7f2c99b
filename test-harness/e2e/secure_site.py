"""An HTTPS server on loopback for injection to reach, and what a run needs to be pointed at it."""

import collections
import contextlib
import http.server
import socketserver
import ssl

from servers import in_background

VALUE = "tok-4Qx9Zr7Lm2Vb8Kd5Wn3Hs6"
NAMES = ("api.test", "other.test", "a.sub.test")

Request = collections.namedtuple("Request", "path headers body connection")


def server_context(case, names, certificate):
    """Makes a self-signed certificate for these names, at that path."""
    key = case.outside / "site.key"
    alternatives = ",".join(f"DNS:{name}" for name in names)
    case.succeeds(case.native(
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-subj", "/CN=site", "-addext", f"subjectAltName={alternatives},IP:127.0.0.1",
        "-keyout", key, "-out", certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        site = self.server.site
        site.requests.append(Request(self.path, self.headers, self.body, self.client_address))
        site.answer(self)

    do_POST = do_HEAD = do_GET

    def reply(self, body, status=200, **fields):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **fields}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class SecureSite:
    """Notes each request, and answers it with `answer`: by default, an echo of Authorization."""

    def __init__(self, case, names=NAMES, secure=True, address=("127.0.0.1", 0)):
        self.requests = []
        self.certificate = case.outside / f"{names[0]}.pem"
        context = server_context(case, names, self.certificate)

        class Server(socketserver.ThreadingTCPServer):
            daemon_threads = True
            request_queue_size = 128
            site = self

            def finish_request(self, request, address):
                with contextlib.suppress(OSError):
                    if secure:
                        request = context.wrap_socket(request, server_side=True)
                    with request:
                        Handler(request, address, self)

        server = Server(address, Handler)
        self.port = server.server_address[1]
        in_background(server.serve_forever)
        case.env.update(SOURCE=VALUE, SSL_CERT_FILE=str(self.certificate))

    def answer(self, handler):
        handler.reply(f"{handler.headers['Authorization']}\n".encode())

    def url(self, host="api.test", path="/"):
        return f"https://{host}:{self.port}{path}"

    def reach(self):
        return [word for name in NAMES
                for word in ("--add-host", f"{name}:127.0.0.1", "-n", f"{name}:{self.port}")]

    def flags(self, hosts="api.test"):
        return [*self.reach(), "--key", "KEY=env:SOURCE", "--key-mode", f"KEY=inject:{hosts}"]

    def credentials(self):
        """Each request's Authorization, since the last call."""
        requests, self.requests = self.requests, []
        return [request.headers["Authorization"] for request in requests]
