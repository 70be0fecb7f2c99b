"""postern serve: what it speaks, what it decides, and what it refuses to take as a request."""

import hashlib
import json
import os
import resource
import socket
import struct

from harness import Case, needs, status_of, wait_until
from proxies import (Mirror, Proxy, accept, ask, connect_request, free_port, get, read_exactly,
                     read_head, read_reply, read_to_end, socks_request, trickle)
from servers import StreamServer, in_background

NAMES = ("--add-host", "app.test:127.0.0.1", "--add-host", "other.test:127.0.0.1",
         "--add-host", "bad.test:127.0.0.1")


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class Protocols(Case):
    def setUp(self):
        super().setUp()
        self.web, self.raw = Mirror(), StreamServer()
        self.proxy = Proxy(self, *NAMES, "-n", "app.test", "--deny-host", "bad.test")
        self.site, self.raw_site = f"app.test:{self.web.port}", f"app.test:{self.raw.port}"

    def exchange(self, *fields, tcp=False):
        """Both ends of a request to the raw server, and the head that it got."""
        client = self.proxy.open(tcp)
        client.sendall(get(f"http://{self.raw_site}/", *fields).encode())
        server = accept(self.raw)
        return client, server, read_head(server)

    @needs("curl")
    def test_curl_in_every_way(self):
        socks = f"socks5h://127.0.0.1:{self.proxy.port}"
        ways = {"http": ["-x", self.proxy.url], "connect": ["-px", self.proxy.url],
                "socks5": ["-x", socks]}
        for protocol, flags in ways.items():
            fetched = self.succeeds(self.native("curl", "-fsS", *flags, f"http://{self.site}/a?b"))
            self.assertEqual(json.loads(fetched.stdout)["line"], "GET /a?b HTTP/1.1")
            refused = self.native("curl", "-fsS", *flags, f"http://other.test:{self.web.port}/")
            self.assertRegex(refused.stderr, r"403|SOCKS5.*\(2\)")
            self.assertEqual([event["verdict"] for event in self.proxy.events(protocol=protocol)],
                             ["allow", "deny"])
        self.assertEqual(len(self.web.requests), len(ways))

    def test_refusal_gives_the_reason_and_the_rule(self):
        port = self.raw.port
        self.assertEqual(self.proxy.connect(f"other.test:{port}"),
                         (403, f"other.test:{port} is denied: not an allowed host\n"))
        self.assertEqual(self.proxy.ask(get(f"http://BAD.test.:{port}/")),
                         (403, f"bad.test:{port} is denied: --deny-host bad.test\n"))
        self.assertEqual(self.proxy.connect(self.raw.endpoint)[0], 403)
        self.assertEqual(self.raw.arrivals(), 0)
        status, line = self.proxy.connect(".".join(["a" * 60] * 4) + ".test:443")
        self.assertEqual(status, 403)
        self.assertRegex(line, r"\A.{,200}: not an allowed host\n\Z")

    def test_a_refused_head_has_no_body(self):
        with self.proxy.open() as client:
            client.sendall(b"HEAD http://other.test/ HTTP/1.1\r\n\r\n")
            self.assertRegex(read_head(client), r"\AHTTP/1.1 403 ")
            self.assertEqual(ask(client, get(f"http://{self.site}/"))[0], 200)
            client.sendall(b"HEAD /no-host HTTP/1.1\r\n\r\n")
            self.assertRegex(read_to_end(client), rb"(?s)\AHTTP/1.1 400 .*\r\n\r\n\Z")

    def test_no_interim_reply_reaches_an_old_client(self):
        with self.proxy.open() as client:
            client.sendall(f"GET http://{self.raw_site}/ HTTP/1.0\r\n\r\n".encode())
            with accept(self.raw) as server:
                read_head(server)
                server.sendall(b"HTTP/1.1 103 Hint\r\n\r\n"
                               b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab")
                self.assertEqual(read_reply(client), (200, "ab"))

    def test_each_decision_is_an_event(self):
        self.proxy.tunnel(self.raw_site).close()
        with self.proxy.open(tcp=True) as connection:
            ask(connection, connect_request("other.test:443"))
            client = "%s:%d" % connection.getsockname()
        closed = f"app.test:{free_port()}"
        self.assertEqual(self.proxy.connect(closed),
                         (502, f"{closed} was not reached: Connection refused\n"))
        allowed, denied, failed = self.proxy.events(op="connect")
        self.assertRegex(allowed.pop("time"), r"\A\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z\Z")
        self.assertEqual(allowed, {
            "run": "serve", "pid": os.getpid(), "uid": os.geteuid(), "program": "",
            "protocol": "connect", "op": "connect", "target": self.raw_site, "verdict": "allow",
            "rule": "--allow-host app.test", "address": self.raw.endpoint})
        self.assertEqual((denied["client"], denied["verdict"], denied["allow"]),
                         (client, "deny", "--allow-host other.test:443"))
        self.assertEqual((failed["verdict"], failed["error"]), ("allow", "Connection refused"))

    def test_each_request_on_a_connection_is_decided_by_itself(self):
        second = Mirror()
        sites = [self.site, f"other.test:{self.web.port}", self.site, self.site,
                 f"app.test:{second.port}", f"bad.test:{second.port}"]
        with self.proxy.open() as connection:
            connection.sendall("".join(get(f"http://{site}/") for site in sites).encode())
            statuses = [read_reply(connection)[0] for _ in sites]
        self.assertEqual(statuses, [200, 403, 200, 200, 200, 403])
        self.assertEqual([target for target, _ in self.proxy.decisions()], sites)
        self.assertEqual((len(self.web.requests), len(second.requests)), (3, 1))
        self.assertEqual(self.web.requests[1]["from"], self.web.requests[2]["from"])

    def test_body_of_a_refused_request_is_no_request(self):
        hidden = get(f"http://{self.site}/hidden")
        with self.proxy.open() as connection:
            post = f"POST http://bad.test/ HTTP/1.1\r\nContent-Length: {len(hidden)}\r\n\r\n"
            self.assertEqual(ask(connection, post + hidden)[0], 403)
            self.assertEqual(ask(connection, get(f"http://{self.site}/next"))[0], 200)
        with self.proxy.open() as connection:
            self.assertEqual(ask(connection, connect_request("bad.test:80") + hidden)[0], 403)
            self.assertEqual(read_to_end(connection), b"")
        self.assertEqual([request["line"] for request in self.web.requests], ["GET /next HTTP/1.1"])

    def test_server_sees_the_judged_host_and_nothing_meant_for_the_proxy(self):
        self.proxy.ask(get(f"http://{self.site}?q", "Host: bad.test", "Proxy-Authorization: x",
                           "Proxy-Connection: keep-alive", "Connection: X-Hop, close", "X-Hop: 1",
                           "X-Kept: 2"))
        request, = self.web.requests
        self.assertEqual(request["line"], "GET /?q HTTP/1.1")
        self.assertEqual(request["fields"],
                         {"Host": self.site, "Connection": "close", "X-Kept": "2"})

    def test_tunnel_carries_early_bytes_bulk_and_a_half_close(self):
        data = os.urandom(1 << 20) * 8
        for opening, answer_size in ((connect_request(self.raw_site).encode(), 39),
                                     (socks_request("app.test", self.raw.port), 12)):
            client = self.proxy.open()
            in_background(lambda: (client.sendall(opening + data), client.shutdown(socket.SHUT_WR)))
            with accept(self.raw) as server:
                self.assertEqual(hashlib.sha256(read_to_end(server)).digest(),
                                 hashlib.sha256(data).digest())
                server.sendall(b"all here")
            self.assertEqual(read_to_end(client)[answer_size:], b"all here")

    def test_large_bodies_stream_both_ways(self):
        body = os.urandom(1 << 20).hex()
        status, reply = self.proxy.ask(
            f"POST http://{self.site}/ HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}")
        self.assertEqual(status, 200)
        self.assertTrue(json.loads(reply)["body"] == body)

    def test_server_is_not_read_faster_than_the_client_reads(self):
        client, server, _ = self.exchange()
        server.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        server.settimeout(0.3)
        with self.assertRaises(socket.timeout):
            for _ in range(100):
                server.sendall(bytes(1 << 20))

    def test_client_that_reads_no_refusals_is_not_read_either(self):
        with self.proxy.open() as connection, self.assertRaises(socket.timeout):
            connection.settimeout(0.3)
            for _ in range(100):
                connection.sendall(get("http://bad.test/").encode() * 1000)
        self.assertLess(len(self.proxy.decisions()), 10000)

    def test_upgrade_becomes_a_tunnel(self):
        client, server, head = self.exchange("Connection: Upgrade", "Upgrade: websocket")
        self.assertIn("Upgrade: websocket", head)
        server.sendall(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhi")
        self.assertIn("Upgrade: websocket", read_head(client))
        client.sendall(b"\x81\0")
        self.assertEqual((read_exactly(client, 2), read_exactly(server, 2)), (b"hi", b"\x81\0"))

    def test_broken_reply_is_not_passed_off_as_whole(self):
        client, server, _ = self.exchange()
        server.sendall(b"nonsense\r\n\r\n")
        self.assertEqual(read_reply(client)[0], 502)

        client, server, _ = self.exchange(tcp=True)
        server.sendall(b"HTTP/1.1 200 OK\r\n\r\npart")
        read_head(client)
        reset(server)
        self.assertRaises(ConnectionResetError, read_to_end, client)

    def test_kept_server_connection_that_closes_is_replaced(self):
        client, server, _ = self.exchange()
        server.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        self.assertEqual(read_reply(client)[0], 204)
        server.shutdown(socket.SHUT_WR)
        self.assertEqual(read_to_end(server), b"")
        client.sendall(get(f"http://{self.raw_site}/again").encode())
        self.assertIn("GET /again", read_head(accept(self.raw)))

    def test_server_learns_that_the_client_has_left(self):
        client, server, _ = self.exchange()
        client.close()
        self.assertEqual(read_to_end(server), b"")

    def test_socks_codes(self):
        port, loopback = self.raw.port, bytes([127, 0, 0, 1])
        requests = {
            ("app.test", port): 0,
            ("other.test", port): 2,
            (b"\1" + loopback, port): 2,
            (b"\4" + bytes(10) + b"\xff\xff" + loopback, port): 2,
            ("app.test", free_port()): 5,
            ("app.test", port, 2): 7,
            ("app.test", port, 3): 7,
            (b"\7" + loopback, port): 8,
            ("app.test\0.bad.test", port): 1,
            ("", port): 1,
            ("app.test", 0): 1,
        }
        self.assertEqual({request: self.proxy.socks(*request) for request in requests}, requests)
        self.assertEqual(self.raw.arrivals(), 1)
        for greeting, answer in ((b"\5\1\2", b"\5\xff"), (b"\5\0", b"\5\xff"),
                                 (b"\4\1\0P" + loopback + b"\0", b"\0\x5b" + bytes(6))):
            with self.proxy.open() as connection:
                connection.sendall(greeting)
                self.assertEqual(read_to_end(connection), answer)

    def test_malformed_and_oversized_requests(self):
        url = f"http://{self.raw_site}/"
        requests = {
            "\x16\x03\x01\x02\0\1": 400,
            get("/"): 400,
            get(f"https://{self.raw_site}/"): 400,
            get(f"http://bad.test@{self.raw_site}/"): 400,
            get("http:///"): 400,
            get(url, "Content-Length: 1", "Transfer-Encoding: chunked"): 400,
            get(url, "Content-Length: 1", "Content-Length: 2"): 400,
            get(url, "Content-Length: 1", "Connection: Content-Length"): 400,
            get(url, "Name : value"): 400,
            connect_request("app.test"): 400,
            connect_request("app.test:0"): 400,
            connect_request(f"app.test:{self.raw.port + 65536}"): 400,
            connect_request(f"2130706433:{self.raw.port}"): 400,
            connect_request(f"0x7f.1:{self.raw.port}"): 400,
            get(url + "a" * 40000): 431,
            get(url, "Big: " + "a" * 150000): 431,
            get(url, *["A: b"] * 129): 431,
        }
        for request, status in requests.items():
            with self.subTest(request[:80]), self.proxy.open(tcp=True) as connection:
                self.assertEqual(ask(connection, request)[0], status)
                self.assertEqual(read_to_end(connection), b"")
        self.assertEqual(len(self.proxy.events(event="refused")), len(requests))
        self.assertEqual(self.raw.arrivals(), 0)

    def test_request_cut_at_any_byte_leaves_nothing_open(self):
        idle = self.proxy.sockets()
        for request in (socks_request("app.test", self.web.port),
                        connect_request(self.site).encode(), get(f"http://{self.site}/").encode()):
            for size in range(len(request) + 1):
                with self.proxy.open() as connection:
                    connection.sendall(request[:size])
        self.assertEqual(self.proxy.ask(get(f"http://{self.site}/"))[0], 200)
        wait_until(lambda: self.proxy.sockets() == idle, "every socket is closed")


class Limits(Case):
    def setUp(self):
        super().setUp()
        self.server = StreamServer()

    def serve(self, *flags, **options):
        return Proxy(self, "-n", self.server.endpoint, *flags, **options)

    def test_slow_request_is_refused_however_it_trickles(self):
        proxy = self.serve("--request-timeout", "0.3s")
        silent, socks, slow = proxy.open(), proxy.open(), proxy.open()
        socks.sendall(b"\5")
        trickle(slow, b"GET http://app.test/" + b"a" * 900)
        for connection in (silent, slow):
            self.assertEqual(read_reply(connection), (408, "the request did not arrive in time\n"))
        self.assertEqual(read_to_end(socks), b"\5\xff")

    def test_idle_tunnels_and_silent_servers_are_cut(self):
        for flags in ([], ["--check-server-name"]):
            proxy = self.serve("--idle-timeout", "0.2s", *flags, name=f"proxy{len(flags)}")
            tunnel = proxy.tunnel(self.server.endpoint, tcp=True)
            self.assertEqual(proxy.ask(get(f"http://{self.server.endpoint}/"))[0], 504)
            self.assertRaises(ConnectionResetError, tunnel.recv, 1)

    def test_connection_past_the_limit_is_told_so(self):
        proxy = self.serve("--max-connections", "2")
        held = [(proxy.tunnel(self.server.endpoint), accept(self.server)) for _ in range(2)]
        self.assertEqual(proxy.connect(self.server.endpoint),
                         (503, "the proxy has too many connections\n"))
        for end in held.pop():
            end.close()
        wait_until(lambda: proxy.connect(self.server.endpoint)[0] == 200, "there is room again")

    def test_limit_follows_the_descriptors(self):
        few = ["sh", "-c", 'ulimit -n 80 && exec "$@"', "sh"]
        proxy = self.serve(wrapper=few)
        self.assertIn("for up to 20 connections", proxy.stderr())
        clients = [proxy.open() for _ in range(100)]
        for client in clients:
            client.sendall(connect_request(self.server.endpoint).encode())
        statuses = [read_reply(client)[0] for client in clients[:20]]
        for client in clients[20:]:
            statuses.append(read_reply(client)[0])
            client.close()
        self.assertEqual(statuses, [200] * 20 + [503] * 80)
        self.assert_one_line_refusal(
            self.native(*few, *self.postern_argv, "serve", "--socket=s", "--max-connections=21"),
            "a limit of 80 descriptors leaves room for 20")

    def test_running_out_of_descriptors_loses_no_tunnel_and_passes(self):
        proxy = self.serve()
        client, server = proxy.tunnel(self.server.endpoint), accept(self.server)
        in_use = proxy.sockets()
        early = proxy.open()
        wait_until(lambda: proxy.sockets() > in_use, "it is accepted")
        usual = resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
        late = proxy.open()
        late.sendall(connect_request(self.server.endpoint).encode())
        status, line = ask(early, connect_request(self.server.endpoint))
        self.assertEqual((status, line.split(": ")[-1]), (503, "No file descriptors available\n"
                         if self.probe_uses_musl() else "Too many open files\n"))
        client.sendall(b"still")
        self.assertEqual(read_exactly(server, 5), b"still")
        resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, usual)
        self.assertEqual(read_reply(late)[0], 200)

    def test_host_that_never_answers_does_not_hold_up_the_others(self):
        # The two hosts' hashes, each plus its port, agree in their last byte.
        slow = f"slow.test:{443 + (self.server.port - 31) % 256}"
        proxy = self.serve("-n", slow, "--upstream", f"http://{self.server.endpoint}")
        stuck = [proxy.open(tcp=True) for _ in range(200)]
        for connection in stuck:
            connection.sendall(connect_request(slow).encode())
        self.assertEqual(proxy.connect(self.server.endpoint)[0], 200)
        self.assertLess(int(status_of(proxy.pid)["Threads"]), 40)

        for connection in stuck:
            reset(connection)
        wait_until(lambda: len(proxy.events(error="it was given up while it was queued")) > 100,
                   "those that left are out of the queue")

    def test_full_backlog_on_loopback_is_waited_for_and_holds_up_nobody(self):
        with socket.create_server(("127.0.0.1", 0), backlog=0) as full, \
                socket.create_connection(full.getsockname()):
            target = f"127.0.0.1:{full.getsockname()[1]}"
            proxy = self.serve("-n", target)
            waiting = proxy.open()
            waiting.sendall(connect_request(target).encode())
            wait_until(lambda: int(status_of(proxy.pid)["Threads"]) > 1, "a thread waits for it")
            self.assertEqual(proxy.connect(self.server.endpoint)[0], 200)
            full.accept()[0].close()
            self.assertEqual(read_reply(waiting)[0], 200)

    def test_many_tunnels_at_once_each_keep_their_own_bytes(self):
        proxy = self.serve()
        clients = [proxy.open() for _ in range(300)]
        for number, client in enumerate(clients):
            client.sendall(connect_request(self.server.endpoint).encode() + b"%03d" % number)
        for _ in clients:
            with accept(self.server) as server:
                server.sendall(read_exactly(server, 3))
        for number, client in enumerate(clients):
            self.assertEqual((read_reply(client), read_to_end(client)),
                             ((200, ""), b"%03d" % number))
