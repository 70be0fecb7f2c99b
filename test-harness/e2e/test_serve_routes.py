"""postern serve: the address guard, loops, the breaker, upstreams and server names."""

import json
import socket
from pathlib import Path

from harness import Case, wait_until
from networks import (FAR, FAR6, FAR_LINK_LOCAL, FAR_OTHER, FAR_PRIVATE, HERE, MS_BIND, RESOLVER,
                      PrivateNetworkCase, checked)
from proxies import (Mirror, Proxy, accept, ask, client_hello, connect_request, free_port, get,
                     read_exactly, read_head, read_reply)
from servers import NameServer, StreamServer

GUARDED = "a name may not lead to this kind of address"


class Names(PrivateNetworkCase):
    def test_name_never_leads_somewhere_local(self):
        loopback = StreamServer("127.0.0.1", 443)
        servers = {"127.0.0.1": loopback, "0.0.0.0": loopback, "::ffff:127.0.0.1": loopback,
                   "::1": StreamServer("::1", 443), FAR_PRIVATE: self.far_server(FAR_PRIVATE),
                   FAR_LINK_LOCAL: self.far_server(FAR_LINK_LOCAL)}
        proxy = Proxy(self, "-n", "*.app.test")
        for address, server in servers.items():
            self.dns.records["a.app.test"] = [address]
            with self.subTest(address):
                self.assertEqual(proxy.connect("a.app.test:443"),
                                 (403, f"a.app.test:443 is denied: {GUARDED}\n"))
                self.assertEqual(proxy.ask(get("http://a.app.test:443/"))[0], 403)
                self.assertEqual(proxy.socks("a.app.test", 443), 2)
                self.assertEqual(server.arrivals(), 0)
                socket.create_connection((address, 443)).close()
                accept(server)
        self.assertEqual(proxy.events()[-1]["allow"], f"--allow-host {FAR_LINK_LOCAL}:443")

    def test_star_covers_neither_loopback_nor_link_local(self):
        servers = [StreamServer("127.0.0.1", 443), self.far_server(FAR_LINK_LOCAL)]
        public = [self.far_server(), self.far_server(FAR6)]
        proxy = Proxy(self, "-n", "*")
        for host in ("127.0.0.1", "0.0.0.0", "[::]", "[::ffff:7f00:1]", "localhost", "a.localhost",
                     FAR_LINK_LOCAL):
            self.assertEqual(proxy.connect(f"{host}:443")[0], 403, host)
        self.assertEqual([server.arrivals() for server in servers], [0, 0])
        self.assertEqual([proxy.connect(server.endpoint)[0] for server in public], [200, 200])

    def test_only_the_addresses_that_pass_are_dialled_from_one_lookup(self):
        loopback, denied = StreamServer("127.0.0.1", 443), self.far_server(FAR_OTHER)
        good = self.far_server()

        class Rebinding(dict):
            """Each of the first lookup's two questions is answered honestly."""
            answers = [["127.0.0.1", FAR_OTHER, FAR6, FAR]] * 2

            def get(self, *_):
                return self.answers.pop() if self.answers else ["127.0.0.1"]

        self.dns.records = Rebinding({"app.test": []})
        proxy = Proxy(self, "-n", "app.test", "--deny-host", FAR_OTHER)
        self.assertEqual([proxy.connect("app.test:443")[0] for _ in range(2)], [200, 403])
        self.assertEqual([server.arrivals() for server in (good, loopback, denied)], [1, 0, 0])
        self.assertEqual(proxy.events(verdict="allow")[0]["address"], f"{FAR}:443")

    def test_refused_name_is_never_looked_up(self):
        proxy = Proxy(self, "-n", "app.test:443", "-n", "*.app.test", "--deny-host", "b.app.test")
        for target in ("secret.other.test:443", "b.app.test:443", "app.test:22"):
            self.assertEqual(proxy.connect(target)[0], 403)
        self.assertEqual(self.dns.asked, set())
        self.assertEqual(proxy.connect("app.test:443")[0], 502)
        self.assertEqual(self.dns.asked, {"app.test"})

    def test_resolver_settings_may_be_replaced_while_it_runs(self):
        server = self.far_server()
        self.put(self.root / "etc/resolv.conf", f"nameserver {RESOLVER}\n")
        checked("mount", bytes(self.root / "etc"), b"/etc", None, MS_BIND, None)
        proxy = Proxy(self, "-n", "app.test")
        self.assertEqual(proxy.connect("app.test:443")[0], 502)
        with self.far():
            NameServer(FAR_OTHER, {"app.test": [FAR]})
        self.put(self.root / "etc/new", f"nameserver {FAR_OTHER}\n").rename(
            self.root / "etc/resolv.conf")
        self.assertEqual(proxy.connect("app.test:443")[0], 200)
        accept(server)

    def test_listening_beyond_loopback_takes_a_rule_and_makes_no_loop(self):
        self.assert_one_line_refusal(self.postern("serve", "--listen", "0.0.0.0:3128"),
                                     "--allow-listen")
        proxy = Proxy(self, "--listen", "0.0.0.0:3128", "--allow-listen", "0.0.0.0", "-n", "*",
                      "-n", "127.0.0.0/8", "--socket", self.outside / "proxy.sock", places=False)
        self.dns.records["me.test"] = [HERE]
        for host in (HERE, "me.test", "127.0.0.9"):
            self.assertIn("this proxy itself", proxy.connect(f"{host}:3128")[1])
        namesake = self.far_server(FAR, 3128)
        self.assertEqual(proxy.connect(namesake.endpoint)[0], 200)

    def test_three_failures_pause_a_host_and_no_other(self):
        self.dns.records.update({"down.test": [FAR], "up.test": [FAR]})
        proxy = Proxy(self, "-n", "*.test")
        self.put("off.json", json.dumps({"network": {"breaker": {"enabled": False}}}))
        lenient = [Proxy(self, "-n", "*.test", flag, name=flag)
                   for flag in ("--no-breaker", "--policy=off.json")]
        self.assertEqual([proxy.connect("down.test:443")[0] for _ in range(4)], [502] * 3 + [503])
        self.assertEqual({other.connect("down.test:443")[0] for other in lenient * 4}, {502})
        server = self.far_server()
        self.assertEqual(proxy.connect("down.test:443"), (
            503, "down.test:443 was not reached: paused for 60 s after 3 failures in a row\n"))
        self.assertEqual(server.arrivals(), 0)
        self.assertEqual(proxy.connect("up.test:443")[0], 200)

    def test_success_clears_the_count(self):
        self.dns.records["app.test"] = [FAR]
        server, proxy = self.far_server(), Proxy(self, "-n", "app.test")
        ports = [1, 1, server.port, 1, 1, server.port]
        self.assertEqual([proxy.connect(f"app.test:{port}")[0] for port in ports],
                         [502, 502, 200] * 2)

    def test_policy_sets_the_breaker(self):
        self.dns.records["app.test"] = [FAR]
        self.put("p.json", json.dumps({"network": {"breaker": {"failures": 1, "pause": "1s"}}}))
        proxy = Proxy(self, "-p", "p.json", "-n", "app.test")
        self.assertEqual(proxy.connect("app.test:443")[0], 502)
        server = self.far_server()
        self.assertIn("paused for 1 s after 1 failure", proxy.connect("app.test:443")[1])
        wait_until(lambda: proxy.connect("app.test:443")[0] == 200, "the pause is over")
        self.assertEqual(server.arrivals(), 1)

    def test_denied_addresses_hold_behind_an_upstream(self):
        self.dns.records.update({"good.test": [FAR], "mixed.test": [FAR, FAR_OTHER]})
        server = self.far_server()
        outer = Proxy(self, "-n", "*.test", name="outer")
        inner = Proxy(self, "-n", "*.test", "--deny-host", FAR_OTHER, "--upstream", outer.url)
        self.assertEqual([inner.connect(f"{name}.test:443")[0] for name in ("good", "mixed")],
                         [200, 403])
        self.assertEqual((outer.decisions(), server.arrivals()), ([("good.test:443", "allow")], 1))

    def test_name_goes_to_an_upstream_unresolved(self):
        server = StreamServer()
        outer = Proxy(self, "-n", "app.test", "--add-host", "app.test:127.0.0.1", name="outer")
        inner = Proxy(self, "-n", "app.test", "--upstream", outer.url)
        self.assertEqual(inner.connect(f"app.test:{server.port}")[0], 200)
        self.assertEqual((server.arrivals(), self.dns.asked), (1, set()))


class Loops(Case):
    def test_it_will_not_dial_itself(self):
        proxy = Proxy(self, "-n", "localhost", "--add-host", "me.test:127.0.0.1")
        for host in ("127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]", "me.test"):
            target = f"{host}:{proxy.port}"
            for request in (connect_request(target), get(f"http://{target}/")):
                status, line = proxy.ask(request)
                self.assertEqual((status, line.split(": ")[-1]), (403, "it is this proxy itself\n"))
        self.assertEqual(proxy.socks("me.test", proxy.port), 2)
        self.assertEqual(len(proxy.events()), 10)

    def test_it_will_not_be_its_own_upstream(self):
        port = free_port()
        (self.work / "link").symlink_to("s")
        serve = ["serve", "--socket", "s", "--listen", f"127.0.0.1:{port}"]
        for url in ("unix:s", "unix:link", f"http://127.0.0.1:{port}",
                    f"socks5://localhost:{port}"):
            self.assert_one_line_refusal(self.postern(*serve, "--upstream", url), "proxy itself")
        self.env["HTTPS_PROXY"] = f"http://127.0.0.1:{port}"
        self.assert_one_line_refusal(self.postern(*serve), "proxy itself; --upstream none")
        Proxy(self, *serve[1:], "--upstream", "none", places=False)

    def test_reload_cannot_make_a_loop_or_reach_a_new_socket(self):
        path = self.put("p.json", "{}")
        proxy = Proxy(self, "-p", path)
        for url, cause in ((proxy.url, "proxy itself"), ("unix:/absent/s", "takes a restart")):
            path.write_text(json.dumps({"network": {"upstream": url}}))
            self.assertRegex(proxy.reload(), f"{cause}.*old policy stays")

    def test_polling_loopback_never_trips_the_breaker(self):
        port = free_port()
        proxy = Proxy(self, "-n", "localhost", "--add-host", "app.test:127.0.0.1")
        targets = [f"{host}:{port}" for host in ("localhost", "127.0.0.1", "app.test")]
        self.assertEqual({proxy.connect(target)[0] for target in targets * 5}, {502})
        server = StreamServer(port=port)
        self.assertEqual({proxy.connect(target)[0] for target in targets}, {200})
        self.assertEqual(server.arrivals(), 3)


class Upstreams(Case):
    """Only the outer proxy knows these names, and it knows them as loopback."""

    def outer(self, *flags):
        return Proxy(self, "-n", "app.test", "-n", "inner-denies.test", "--deny-host", "no.test",
                     "--add-host", "app.test:127.0.0.1", *flags, name="outer")

    def test_both_lists_apply_and_the_reason_is_passed_on(self):
        web, outer = Mirror(), self.outer()
        for number, url in enumerate((f"unix:{outer.path}", outer.url,
                                      f"socks5://127.0.0.1:{outer.port}")):
            inner = Proxy(self, "-n", "app.test", "-n", "no.test", "--upstream", url,
                          name=f"inner{number}")
            self.assertEqual(inner.ask(get(f"http://app.test:{web.port}/"))[0], 200)
            self.assertEqual(ask(inner.tunnel(f"app.test:{web.port}"), get("/"))[0], 200)
            self.assertEqual(inner.connect("inner-denies.test:443")[0], 403)
            self.assertEqual(inner.connect(f"app.test:{free_port()}")[0], 502)
            status, line = inner.connect("no.test:443")
            self.assertEqual(status, 403)
            self.assertIn("the upstream" if "socks" in url else "--deny-host no.test", line)
            self.assertEqual(inner.events()[-1]["upstream"], url)
        self.assertEqual(outer.events(target="inner-denies.test:443"), [])

    def test_run_goes_through_it_and_hears_why_not(self):
        web, outer = Mirror(), self.outer()
        flags = ("--upstream", f"unix:{outer.path}", "-n", "*.test")
        with self.probe(*flags) as probe:
            probe.does("dial", "app.test", web.port)
            probe.fails("EACCES", "dial", "no.test", web.port)
        self.assertIn("--deny-host no.test", probe.stderr())
        self.assertEqual([verdict for _, verdict in outer.decisions()], ["allow", "deny"])

    def test_socket_in_a_policy_file_is_relative_to_it(self):
        self.outer()
        path = self.put(self.outside / "p", '{"network": {"upstream": "unix:outer.sock"}}')
        inner = Proxy(self, "-p", path, "-n", "no.test")
        self.assertIn("reloaded", inner.reload())
        self.assertIn("--deny-host no.test", inner.connect("no.test:443")[1])

    def test_upstream_may_start_later_and_its_absence_pauses_no_host(self):
        web = Mirror()
        inner = Proxy(self, "-n", "app.test", "--upstream", f"unix:{self.outside}/outer.sock")
        for _ in range(4):
            self.assertRegex("%d %s" % inner.connect("app.test:443"), "502 .*cannot be reached")
        self.outer()
        self.assertEqual(inner.connect(f"app.test:{web.port}")[0], 200)

    def test_password_goes_to_the_upstream_and_nowhere_else(self):
        upstream = StreamServer()
        proxy = Proxy(self, "-n", "app.test", "--upstream",
                      f"http://user:hunter22@{upstream.endpoint}")
        with proxy.open() as client:
            client.sendall(connect_request("app.test:443").encode())
            with accept(upstream) as server:
                self.assertIn("Basic dXNlcjpodW50ZXIyMg==", read_head(server))
                server.sendall(b"HTTP/1.1 403 No\r\nContent-Type: text/plain\r\n\r\nno \x1b[2J\n")
            status, line = read_reply(client)
        self.assertEqual(status, 403)
        self.assertNotIn("\x1b", line)
        shown = Path(f"/proc/{proxy.pid}/cmdline").read_text() + proxy.log.read_text()
        self.assertNotIn("hunter22", shown + proxy.stderr() + line)


class ServerNames(Case):
    def setUp(self):
        super().setUp()
        self.server = StreamServer()
        self.site = f"app.test:{self.server.port}"
        self.flags = ["--add-host", "app.test:127.0.0.1", "-n", self.site, "-n", "also.test"]

    def passes(self, proxy, greeting, target=None):
        with proxy.tunnel(target or self.site) as client, accept(self.server) as server:
            client.sendall(greeting)
            client.shutdown(socket.SHUT_WR)
            return read_exactly(server, len(greeting)) == greeting

    def test_tunnel_is_held_to_allowed_names(self):
        greetings = {client_hello("app.test"): True, client_hello("also.test"): True,
                     client_hello("other.test"): False, client_hello(None): False,
                     get("/", "Host: app.test").encode(): True,
                     get("/", "Host: other.test").encode(): False, b"SSH-2.0-test\r\n": True}
        plain = Proxy(self, *self.flags, name="plain")
        self.assertTrue(all(self.passes(plain, greeting) for greeting in greetings))
        proxy = Proxy(self, *self.flags, "--check-server-name")
        self.assertEqual([self.passes(proxy, greeting) for greeting in greetings],
                         list(greetings.values()))
        self.assertEqual([event["target"].split(":")[0]
                          for event in proxy.events(server_name=True, verdict="deny")],
                         ["other.test", "127.0.0.1", "other.test"])

    def test_allowed_address_serves_no_other_site(self):
        proxy = Proxy(self, "-n", "localhost", "--check-server-name")
        self.assertEqual([self.passes(proxy, client_hello(name), self.server.endpoint)
                          for name in (None, "localhost", "other.test")], [True, True, False])

    def test_request_cannot_switch_to_http2(self):
        proxy = Proxy(self, *self.flags, "--check-server-name")
        client = proxy.open()
        client.sendall(get(f"http://{self.site}/", "Connection: Upgrade", "Upgrade: h2c").encode())
        server = accept(self.server)
        self.assertNotIn("pgrade", read_head(server))
        server.sendall(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
        self.assertEqual(read_reply(client)[0], 502)
