"""--check-server-name: one address serves two sites, and the run is allowed one of them."""

import random
import socket

from harness import Case, needs, wait_until
from proxies import client_hello
from secure_site import server_context
from upstreams import Handler, read_until

CLIENT = """if True:
    import socket, sys, time
    link = socket.create_connection(("good.test", int(sys.argv[1])))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for piece in sys.argv[2:]:
        if piece == "read":
            sys.stdout.buffer.write(link.recv(4096))
        elif piece == "stall":
            time.sleep(0.2)
        else:
            link.sendall(bytes.fromhex(piece))
    link.shutdown(socket.SHUT_WR)
    sys.stdout.buffer.write(link.makefile("rb").read())"""
REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
ACCESS_DENIED = "\x15\x03\x03\x00\x02\x02\x31"


def in_records(hello, size):
    body = hello[5:]
    parts = (body[at:at + size] for at in range(0, len(body), size))
    return b"".join(hello[:3] + len(part).to_bytes(2, "big") + part for part in parts)


def request(host, *fields, target="/"):
    return "\r\n".join([f"GET {target} HTTP/1.1", f"Host: {host}", *fields, "", ""]).encode()


class ServerNames(Case):
    def setUp(self):
        super().setUp()
        self.heard = []
        self.server = Handler(handle=lambda connection: self.handle(connection))
        self.flags = ("-n", "good.test", "--add-host", "good.test:127.0.0.1", "--check-server-name")

    def handle(self, connection):
        self.heard.append(connection.makefile("rb").read())

    def answer_requests(self, reply=REPLY):
        def handle(connection):
            heads = b""
            try:
                while True:
                    heads += read_until(connection, b"\r\n\r\n")
                    connection.sendall(reply)
            finally:
                self.heard.append(heads)
        self.handle = handle

    def send(self, *pieces, flags=None):
        """Returns the run's result, and all that the server heard."""
        words = [piece if isinstance(piece, str) else piece.hex() for piece in pieces]
        result = self.succeeds(self.confined("python3", "-Ic", CLIENT, self.server.port, *words,
                                             flags=flags or self.flags))
        wait_until(lambda: self.heard, "the server's connection ends")
        return result, self.heard.pop()

    def passes(self, *pieces, **options):
        result, heard = self.send(*pieces, **options)
        self.assertEqual((heard, result.stderr), (b"".join(p for p in pieces if p != "read"), ""))
        return result

    def test_a_hello_split_over_records_and_segments(self):
        good, bad = (in_records(client_hello(name), 7) for name in ("GOOD.test", "bad.test"))
        self.passes(*(good[at:at + 5] for at in range(0, len(good), 5)), b"and then anything")
        self.passes(bad, flags=self.flags[:-1])
        result, heard = self.send(*(bad[at:at + 5] for at in range(0, len(bad), 5)))
        self.assertEqual((heard, result.stdout), (b"", ACCESS_DENIED))
        self.assertRegex(result.stderr, f"connect +bad.test:{self.server.port} .*--allow-host bad")

    def test_with_no_name_the_address_must_be_allowed(self):
        hello = client_hello(None)
        self.assertEqual(self.send(hello)[1], b"")
        self.assertIn("named no server", self.events(verdict="deny")[0]["rule"])
        self.passes(hello, flags=(*self.flags, "-n", "127.0.0.1"))

    def test_a_denied_name_beats_a_wildcard(self):
        flags = (*self.flags, "-n", "*.test", "--deny-host", "bad.test")
        self.passes(client_hello("other.test"), flags=flags)
        self.assertEqual(self.send(client_hello("bad.test"), flags=flags)[1], b"")

    def test_what_cannot_be_checked_is_cut_off(self):
        for opening in (client_hello("good.test")[:-1], b"\x15\x03\x01\x00\x02\x01\x5a",
                        b"GET http://bad.test/\r\n\r\n",
                        b"BREW / HTTP/1.1\r\nHost: bad.test\r\n\r\n",
                        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", request("good.test", "Host: bad.test"),
                        b"CONNECT bad.test:443 HTTP/1.1\r\nHost: good.test\r\n\r\n"):
            result, heard = self.send(opening)
            self.assertEqual(heard, b"", opening)
            self.assertIn("be checked", result.stderr, opening)

    def test_every_request_on_a_connection_is_checked(self):
        self.answer_requests()
        good = request("good.test:8080")
        self.assertEqual(self.passes(good + good, "read").stdout.count("200 OK"), 2)
        for bad in (request("bad.test"), request("good.test", target="http://bad.test/"),
                    b"\r\n" + request("127.0.0.1"), b"GET / HTTP/1.0\r\n\r\n"):
            result, heard = self.send(good + bad)
            self.assertEqual(heard, good)
            self.assertRegex(result.stdout, r"(?s)^HTTP/1.1 200.*okHTTP/1.1 403 Forbidden")

    def test_only_a_switch_to_websocket_that_the_server_agrees_to_ends_the_check(self):
        def upgrade(protocol):
            return request("good.test", "Connection: Upgrade", f"Upgrade: {protocol}")
        self.answer_requests()
        self.assertEqual(self.send(upgrade("websocket") + request("bad.test"))[1],
                         upgrade("websocket"))
        self.answer_requests(b"HTTP/1.1 101 Go\r\n"
                             b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        self.assertEqual(self.send(upgrade("h2c") + request("bad.test"))[1],
                         request("good.test", "Connection: Upgrade"))
        self.passes(upgrade("websocket"), "read", b"\x81\x05frame\r\n\r\n")

    def test_other_protocols_pass_whoever_speaks_first(self):
        self.passes(b"\0\0\0\x08\x04\xd2\x16\x2f")
        listen = self.handle
        self.handle = lambda connection: connection.sendall(b"SSH-2.0-a\r\n") or listen(connection)
        self.assertEqual(self.passes("read", b"SSH-2.0-b\r\n").stdout, "SSH-2.0-a\n")

    def test_the_runs_own_servers_are_not_checked(self):
        script = """if True:
            import socket
            server = socket.create_server(("127.0.0.1", 0))
            socket.create_connection(server.getsockname()).send(b"GET / HTTP/1.0\\r\\n\\r\\n")
            print(server.accept()[0].recv(3))"""
        result = self.confined("python3", "-c", script, flags=self.flags)
        self.assertEqual(self.succeeds_quietly(result).stdout, "b'GET'\n")

    @needs("curl")
    def test_large_bodies_stream_both_ways(self):
        body = "0123456789abcdef" * 300000

        def echo(connection):
            read_until(connection, b"\r\n\r\n")
            connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
            upload = connection.recv(len(body), socket.MSG_WAITALL)
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + upload)
        self.handle = echo
        result = self.confined("curl", "-sST", self.put("body", body),
                               f"http://good.test:{self.server.port}/", flags=self.flags)
        self.assertTrue(self.succeeds_quietly(result).stdout == body)

    def test_the_way_to_the_broker_is_not_paced(self):
        script = ("import socket, sys; link = socket.create_connection(('good.test', sys.argv[1]));"
                  "print(link.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 4).decode())")
        result = self.confined("python3", "-Ic", script, self.server.port, flags=self.flags)
        self.assertEqual(self.succeeds(result).stdout, "reno\n")

    def test_large_replies_end_where_they_should_for_a_reader_that_stalls(self):
        body = random.Random(1).randbytes(6 << 20).hex().encode()
        reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        self.answer_requests(reply)
        good = request("good.test")
        result, heard = self.send(good + good + request("bad.test"), "stall")
        self.assertEqual(heard, good + good)
        replies, _, refusal = result.stdout.rpartition("HTTP/1.1 ")
        self.assertTrue(replies == 2 * reply.decode().replace("\r", ""))
        self.assertRegex(refusal, "^403 ")

    @needs("curl", "openssl")
    def test_a_real_handshake_is_not_touched(self):
        context = server_context(self, ("good.test", "bad.test"), self.work / "cert")
        self.answer_requests()
        answer = self.handle
        self.handle = lambda connection: answer(context.wrap_socket(connection, server_side=True))
        port = self.server.port

        def fetch(name, flags):
            return self.confined("curl", "-sS", "--cacert", "cert", "--connect-to",
                                 f"::good.test:{port}", f"https://{name}:{port}/", flags=flags)
        self.assertEqual(self.succeeds_quietly(fetch("good.test", self.flags)).stdout, "ok")
        self.assertEqual(self.succeeds(fetch("bad.test", self.flags[:-1])).stdout, "ok")
        self.assertIn("access denied", fetch("bad.test", self.flags).stderr)
