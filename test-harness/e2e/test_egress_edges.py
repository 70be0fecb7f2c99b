"""Where a lenient server, a lenient proxy or an odd socket could undo an egress rule."""

import base64

from harness import json_lines, wait_until
from networks import FAR, FAR6, FAR6_OTHER, FAR_OTHER, HERE, HERE6, NEAR_LINK
from networks import PrivateNetworkCase, bring_up
from proxies import Proxy, get
from servers import StreamServer
from upstreams import Handler, HttpUpstream, read_until

SEND = """if True:
    import socket, sys
    link = socket.create_connection((sys.argv[1], int(sys.argv[2])))
    link.sendall(bytes.fromhex(sys.argv[3]))
    link.shutdown(socket.SHUT_WR)
    sys.stdout.buffer.write(link.makefile("rb").read())"""

CONNECT_FROM = """if True:
    import errno, socket, sys
    link = socket.socket(socket.AF_INET6)
    link.setsockopt(socket.IPPROTO_IP, 15, 1)  # IP_FREEBIND
    link.settimeout(8)
    try:
        link.bind((sys.argv[1], 0))
        link.connect((sys.argv[2], 443))
        print("connected")
    except OSError as error:
        print(errno.errorcode.get(error.errno))"""


class Forwarder(HttpUpstream):
    """Opens no tunnel, and gives `reply` to each request."""
    refusal = b"HTTP/1.1 403 Forbidden\r\nContent-Type: text/html\r\n\r\n"

    def __init__(self, reply=b"HTTP/1.1 204 Done\r\n\r\n"):
        self.reply, self.heard = reply, []
        super().__init__({})

    def forward(self, client, head):
        client.sendall(self.reply)
        self.heard.append(head + client.makefile("rb").read().decode())

    def all_it_heard(self):
        wait_until(lambda: self.heard, "its connection ends")
        return self.heard.pop()


class EdgeCase(PrivateNetworkCase):
    def send(self, host, port, data, *flags):
        return self.succeeds(self.confined("python3", "-Ic", SEND, host, port, data.hex(),
                                           flags=flags))


class Upstreams(EdgeCase):
    def test_a_run_gets_no_raw_connection_to_its_proxy(self):
        upstream = Forwarder(b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: a\r\n\r\n")
        requests = (get("/", "Host: app.test", "Connection: Upgrade", "Upgrade: a")
                    + get("http://other.test/"))
        self.send("app.test", 80, requests.encode(), "-napp.test", "--upstream", upstream.url())
        self.assertNotIn("other.test", upstream.all_it_heard())

    def test_a_proxy_is_told_to_take_no_request_after_a_body(self):
        upstream = Forwarder()
        for fields, body, closes in (((), "", False), (("Content-Length: 0",), "", False),
                                     (("Content-Length: 1",), "a", True),
                                     (("Transfer-Encoding: chunked",), "0\r\n\r\n", True)):
            self.send("app.test", 80, (get("/", "Host: app.test", *fields) + body).encode(),
                      "-napp.test", "--upstream", upstream.url())
            self.assertEqual("Connection: close" in upstream.all_it_heard(), closes, fields)

    def test_serve_forwards_to_the_address_that_add_host_gives(self):
        upstream = Forwarder()
        proxy = Proxy(self, "-n", FAR, f"--add-host=app.test:{FAR}", "--upstream", upstream.url())
        self.assertEqual(proxy.ask(get("http://app.test/a"))[0], 204)
        self.assertEqual(upstream.asked, [f"{FAR}:80", f"http://{FAR}:80/a"])

    def test_one_denied_address_keeps_a_name_from_the_upstream(self):
        self.dns.records["mixed.test"] = [FAR, FAR_OTHER]
        upstream = HttpUpstream({"mixed.test:443": StreamServer()})
        with self.probe("-nmixed.test", "--deny-host", FAR_OTHER,
                        "--upstream", upstream.url()) as probe:
            probe.does("lookup", "mixed.test")
            probe.fails("EACCES", "connect", f"{FAR}:443")
        self.assertEqual(upstream.asked, [])
        self.assertIn(f"--deny-host {FAR_OTHER}", probe.stderr())

    def test_a_reason_that_quotes_the_credentials_is_withheld(self):
        upstream = HttpUpstream({})
        proxy = Proxy(self, "-napp.test", "--upstream", upstream.url("me:hunter22"))
        token = base64.b64encode(b"me:hunter22").decode()
        for reply in (f"403 No\r\n\r\nnot for Basic {token}", "403 No\r\n\r\nnot for me:hunter22",
                      f"502 Not for {token}\r\n\r\n"):
            upstream.refusal = f"HTTP/1.0 {reply}".encode()
            line = proxy.connect("app.test:443")[1]
            self.assertNotRegex(line + proxy.log.read_text(), f"hunter22|{token}")
            self.assertIn("quotes the credentials", line)

    def test_the_port_that_gets_the_password_cannot_be_bound(self):
        script = "import socket, sys; socket.socket().bind(('127.0.0.1', int(sys.argv[1])))"
        flags = ("--upstream", "http://me:pw@127.0.0.1:3128")
        self.succeeds(self.confined("python3", "-Ic", script, 3129, flags=flags))
        self.assertIn("already in use",
                      self.confined("python3", "-Ic", script, 3128, flags=flags).stderr)


class Addresses(EdgeCase):
    def test_a_socket_cannot_borrow_another_machines_address(self):
        """The broker would answer it there, from ::1, which that machine counts as an error."""
        server = self.far_server(FAR6)
        outcomes = [self.confined("python3", "-Ic", CONNECT_FROM, source, FAR6,
                                  flags=("-n", server.endpoint, "--breaker")).stdout
                    for source in (HERE6, FAR6_OTHER)]
        with self.far(), open("/proc/thread-self/net/snmp6") as counters:
            strays = dict(line.split() for line in counters)["Ip6InHdrErrors"]
        self.assertEqual((outcomes, strays), (["connected\n", "EADDRNOTAVAIL\n"], "0"))

    def test_serve_knows_itself_by_a_secondary_address(self):
        second = "203.0.113.2"
        bring_up(NEAR_LINK, [second])
        proxy = Proxy(self, "--listen", "0.0.0.0:3128", "--allow-listen", "0.0.0.0", "-n", "*",
                      "--socket", self.outside / "proxy.sock", places=False)
        for host in (HERE, second):
            self.assertIn("this proxy itself", proxy.connect(f"{host}:3128")[1])


class ServerNames(EdgeCase):
    FLAGS = ("-n", "good.test", "--add-host", "good.test:127.0.0.1", "--check-server-name")

    def test_openings_that_a_lenient_server_reads_as_a_request(self):
        heard = []
        server = Handler(handle=lambda connection: heard.append(connection.makefile("rb").read()))
        rest = b"\r\nHost: bad.test\r\n\r\n"
        for opening in (b"POST /\0 HTTP/1.1" + rest, b"GET\x1f/ HTTP/1.1" + rest,
                        b"\xa0GET / HTTP/1.1" + rest,
                        b"PROXY UNKNOWN\r\nGET / HTTP/1.1" + rest,
                        b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0GET / HTTP/1.1" + rest,
                        get("/", "Host: \uff47ood.test").encode()):
            with self.subTest(opening):
                result = self.send("good.test", server.port, opening, *self.FLAGS)
                wait_until(lambda: heard, "the server's connection ends")
                self.assertEqual(heard.pop(), b"")
                self.assertIn("be checked", result.stderr)

    def test_an_observed_run_records_the_name_that_it_lets_through(self):
        server = Handler(handle=lambda connection: read_until(connection, b"\r\n\r\n"))
        self.succeeds(self.postern(
            "trace", "--observe", "-o", self.home / "t.jsonl", *self.FLAGS, "--", "python3", "-Ic",
            SEND, "good.test", server.port, get("/", "Host: bad.test").encode().hex()))
        self.assertIn(f"bad.test:{server.port}",
                      [event.get("target") for event in
                       json_lines((self.home / "t.jsonl").read_text()) if event.get("observed")])
