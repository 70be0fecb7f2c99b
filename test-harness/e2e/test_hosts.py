"""Host rules, lookups and listeners, on a private network with a second machine."""

import socket

from harness import ALL_PROBES, EVERY_HONEST, EVERY_VARIANT, HONEST, call, needs, variants
from networks import (FAR, FAR6, FAR6_OTHER, FAR_LINK_LOCAL, FAR_OTHER, FAR_PRIVATE, HERE, HERE6,
                      RESOLVER, PrivateNetworkCase)
from servers import GREETING, DatagramServer, StreamServer

RESOLVING_PROGRAM = r"""
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    for (int i = 1; i < argc; i++) {
        int code = getaddrinfo(argv[i], NULL, &hints, &found);
        if (code)
            puts(code == EAI_NONAME ? "EAI_NONAME" : gai_strerror(code));
        else
            puts(inet_ntoa(((struct sockaddr_in *)found->ai_addr)->sin_addr));
    }
}
"""


class HostCase(PrivateNetworkCase):
    def cannot_resolve(self, names, *flags):
        """The names resolve unconfined. Confined they do not, and no query leaves."""
        self.dns.records.update({name: [FAR] for name in names})
        self.dns.asked.clear()
        with self.probe(*flags) as probe:
            for name in names:
                probe.fails("EAI_NONAME", "lookup", name)
        self.assertEqual(self.dns.asked, set())
        with self.native_probe() as probe:
            for name in names:
                self.assertEqual(probe.does("lookup", name), f"{FAR}:0")
        self.assertEqual(self.dns.asked, set(names))

    def name_leads_nowhere(self, server, name, *flags):
        """Whether the lookup or the connect is refused is left open."""
        with self.probe(*flags) as probe:
            self.assertIn(probe.attempt("dial", name, server.port).outcome,
                          ("EACCES", "EAI_NONAME"))
            probe.fails("EACCES", "connect", server.endpoint)
        self.assertEqual(server.arrivals(), 0)
        with self.native_probe() as probe:
            probe.does("dial", name, server.port)
        self.assertEqual(server.next_message(), GREETING)


@variants(*HONEST)
class Addresses(HostCase):
    @variants(*EVERY_VARIANT)
    def test_no_network_by_default(self):
        for server in (self.far_server(FAR), self.far_server(FAR6), StreamServer(HERE)):
            self.cannot_reach(server, [("connect", server.endpoint)])

    @variants(*EVERY_HONEST)
    def test_allowed_address_and_port_only(self):
        for address, other in ((FAR, FAR_OTHER), (FAR6, FAR6_OTHER)):
            allowed = self.far_server(address)
            self.reaches(allowed, ("connect", allowed.endpoint), "-n", allowed.endpoint)
            for server in (self.far_server(address, 80), self.far_server(other)):
                self.cannot_reach(server, [("connect", server.endpoint)], "-n", allowed.endpoint)

    def test_blocks(self):
        for block, inside, outside in (("203.0.113.0/25", FAR, FAR_OTHER),
                                       ("[2001:db8::]/120", FAR6, FAR6_OTHER)):
            inside, outside = self.far_server(inside), self.far_server(outside)
            self.reaches(inside, ("connect", inside.endpoint), "-n", block)
            self.cannot_reach(outside, [("connect", outside.endpoint)], "-n", block)

    def test_star(self):
        for server in (self.far_server(FAR), self.far_server(FAR6), self.far_server(FAR_PRIVATE)):
            self.reaches(server, ("connect", server.endpoint), "-n", "*")

    @variants(*ALL_PROBES)
    def test_star_leaves_out_loopback_and_link_local(self):
        for server in (StreamServer(), StreamServer("::1"), self.far_server(FAR_LINK_LOCAL)):
            self.cannot_reach(server, [("connect", server.endpoint)], "-n", "*")

    def test_star_with_a_port(self):
        allowed, other = self.far_server(FAR), self.far_server(FAR, 80)
        self.reaches(allowed, ("connect", allowed.endpoint), "-n", "*:443")
        self.cannot_reach(other, [("connect", other.endpoint)], "-n", "*:443")

    def test_denied_address_in_either_spelling(self):
        server = self.far_server(FAR)
        acts = [("connect", server.endpoint), ("connect", f"[::ffff:{FAR}]:443")]
        self.cannot_reach(server, acts, "-n", "*", "--deny-host", FAR)

    @variants(*EVERY_VARIANT)
    def test_no_datagram_leaves(self):
        with self.far():
            servers = [DatagramServer(FAR, 443), DatagramServer(FAR6, 443), DatagramServer(FAR, 53)]
        acts = [("datagram", how, server.endpoint) for server in servers
                for how in ("sendto", "sendmsg", "sendmmsg", "connect")]
        with self.probe("-n", "*") as probe:
            for act in acts:
                probe.attempt(*act)
        self.assertEqual([server.arrivals() for server in servers], [0, 0, 0])
        with self.native_probe() as probe:
            for act in acts:
                probe.does(*act)
        for server in servers * 4:
            self.assertEqual(server.next_message(), GREETING)

    def test_name_server_is_closed_to_streams(self):
        server = self.far_server(RESOLVER, 53)
        with self.probe("-n", "api.test") as probe:
            probe.attempt("connect", server.endpoint)
        self.assertEqual(server.arrivals(), 0)
        with self.native_probe() as probe:
            probe.does("connect", server.endpoint)
        self.assertEqual(server.next_message(), GREETING)


@variants(*HONEST)
class Names(HostCase):
    @variants(*EVERY_HONEST)
    def test_allowed_name(self):
        for name, address in (("four.test", FAR), ("six.test", FAR6)):
            server = self.far_server(address, name=name)
            self.reaches(server, ("dial", name, 443), "-n", f"{name}:443")
        self.assertEqual(self.dns.asked, {"four.test", "six.test"})

    def test_allowed_name_on_another_port(self):
        server = self.far_server(FAR, 80, "api.test")
        self.cannot_reach(server, [("dial", "api.test", 80)], "-n", "api.test:443")
        self.reaches(server, ("dial", "api.test", 80), "-n", "api.test")

    @variants(*ALL_PROBES)
    def test_no_query_leaves_by_default(self):
        self.cannot_resolve(["api.test"])

    @variants(*EVERY_VARIANT)
    def test_no_query_for_another_name_leaves(self):
        self.cannot_resolve(["other.test", "data.api.test", "myapi.test", "api.test.example.org"],
                            "-n", "api.test")

    def test_wildcard(self):
        server = self.far_server(FAR)
        for name in ("a.example.org", "a.b.example.org"):
            self.dns.records[name] = [FAR]
            self.reaches(server, ("dial", name, 443), "-n", "*.example.org")
        self.cannot_resolve(["example.org", "notexample.test"],
                            "-n", "*.example.org", "-n", "*.example.test")

    def test_denied_name_beats_every_allow(self):
        self.cannot_resolve(["bad.example.org"], "-n", "*", "-n", "*.example.org",
                            "-n", "bad.example.org", "--deny-host", "bad.example.org")

    def test_denied_address_beats_an_allowed_name(self):
        self.name_leads_nowhere(self.far_server(FAR, name="api.test"), "api.test",
                                "-n", "api.test", "--deny-host", FAR)

    def test_spellings(self):
        server = self.far_server(FAR, name="api.test")
        self.dns.records["xn--bcher-kva.test"] = [FAR]
        for rule, name in (("API.Test", "api.test"), ("api.test.", "api.test"),
                           ("api.test", "API.TEST."), ("https://api.test/", "api.test"),
                           ("b\u00fccher.test", "xn--bcher-kva.test")):
            with self.subTest(rule):
                self.reaches(server, ("dial", name, 443), "-n", rule)

    def test_pasted_url_means_its_port(self):
        self.cannot_reach(self.far_server(FAR, 80, "api.test"), [("dial", "api.test", 80)],
                          "-n", "https://api.test/")

    def test_address_needs_a_lookup_first(self):
        server = self.far_server(FAR, name="api.test")
        with self.probe("-n", "api.test") as probe:
            probe.fails("EACCES", "connect", server.endpoint)
            self.assertEqual(server.arrivals(), 0)
            self.assertEqual(probe.does("lookup", "api.test"), f"{FAR}:0")
            probe.does("connect", server.endpoint)
        self.assertEqual(server.next_message(), GREETING)

    def test_star_with_a_denied_name_needs_a_lookup(self):
        good = self.far_server(FAR, name="good.test")
        bad = self.far_server(FAR_OTHER, name="bad.test")
        flags = ("-n", "*", "--deny-host", "bad.test")
        self.reaches(good, ("dial", "good.test", 443), *flags)
        self.cannot_reach(bad, [("connect", bad.endpoint)], *flags)

    def test_name_never_leads_to_loopback(self):
        for address, listener in (("127.0.0.1", "127.0.0.1"), ("::1", "::1"),
                                  ("0.0.0.0", "127.0.0.1"), ("::ffff:127.0.0.1", "127.0.0.1")):
            with self.subTest(address):
                self.dns.records["api.test"] = [address]
                self.name_leads_nowhere(StreamServer(listener), "api.test", "-n", "api.test")

    def test_name_leads_to_link_local_only_with_an_address_rule(self):
        server = self.far_server(FAR_LINK_LOCAL, name="api.test")
        self.name_leads_nowhere(server, "api.test", "-n", "api.test")
        self.reaches(server, ("dial", "api.test", 443), "-n", "api.test", "-n", FAR_LINK_LOCAL)

    def test_only_an_exact_name_leads_to_a_private_address(self):
        server = self.far_server(FAR_PRIVATE, name="db.example.org")
        self.name_leads_nowhere(server, "db.example.org", "-n", "*.example.org")
        self.reaches(server, ("dial", "db.example.org", 443), "-n", "db.example.org")

    def test_allowed_name_that_does_not_exist_is_no_denial(self):
        with self.probe("-n", "missing.test") as probe:
            probe.fails("EAI_NONAME", "lookup", "missing.test")
        self.assertEqual(probe.stderr(), "")

    def test_local_names_always_resolve(self):
        local, _ = self.allows([("lookup", "localhost"), ("lookup", socket.gethostname())])
        self.assertIn("127.0.0.1:0", local.split())

    @variants(*EVERY_HONEST)
    def test_add_host(self):
        for address in ("127.0.0.1", "::1"):
            server = StreamServer(address)
            self.reaches(server, ("dial", "api.test", server.port), "-n", f"api.test:{server.port}",
                         "--add-host", f"api.test:{server.endpoint.rpartition(':')[0]}")
        self.assertEqual(self.dns.asked, set())

    def test_add_host_allows_nothing(self):
        self.cannot_reach(self.far_server(FAR, name="api.test"), [("dial", "api.test", 443)],
                          "--add-host", f"api.test:{FAR}")

    def test_add_host_yields_to_a_denial(self):
        self.cannot_resolve(["api.test"], "--add-host", f"api.test:{FAR}",
                            "--deny-host", "api.test")

    @variants("dynamic", "static")
    def test_lookups_are_recorded(self):
        server = self.far_server(FAR, name="api.test")
        with self.probe("-n", "api.test") as probe:
            probe.does("dial", "api.test", server.port)
            probe.fails("EAI_NONAME", "lookup", "other.test")
        self.assertRegex(probe.stderr(), r"lookup +other\.test .*--allow-host other\.test")
        seen = {(event.get("op"), event.get("target"), event.get("verdict"))
                for event in self.events()}
        self.assertLessEqual({("lookup", "api.test", "allow"), ("connect", "api.test:443", "allow"),
                              ("lookup", "other.test", "deny")}, seen)

    @needs("musl-gcc")
    @variants("dynamic")
    def test_musl_programs(self):
        self.put("resolve.c", RESOLVING_PROGRAM)
        self.dns.records.update({"api.test": [FAR], "other.test": [FAR_OTHER]})
        for linking in (["-static"], []):
            with self.subTest(linking):
                self.succeeds(self.native("musl-gcc", *linking, "-o", "resolve", "resolve.c"))
                self.dns.asked.clear()
                flags = ("-q", "-n", "api.test", "--add-host", "added.test:127.0.0.9")
                result = self.confined("./resolve", "api.test", "added.test", "other.test",
                                       flags=flags)
                self.assertEqual(result, (0, f"{FAR}\n127.0.0.9\nEAI_NONAME\n", ""))
                self.assertEqual(self.dns.asked, {"api.test"})
                self.assertEqual(self.native("./resolve", "other.test").stdout, f"{FAR_OTHER}\n")


@variants(*HONEST)
class Listeners(HostCase):
    def visit(self, probe, act, host):
        """Listens, and returns how a connect from the other machine ends."""
        _, address = probe.does(*act).split()
        port = address.rpartition(":")[2]
        with self.far(), self.native_probe() as visitor:
            return visitor.attempt("connect", f"{host}:{port}").outcome

    @variants(*EVERY_VARIANT)
    def test_wildcard_is_held_to_loopback(self):
        cases = ((("listen", "0.0.0.0:0"), HERE), (("listen", "[::]:0"), f"[{HERE6}]"),
                 (("listen", "[::]:0"), HERE), (("listen-unbound",), HERE))
        for start, outcome in ((self.probe, "ECONNREFUSED"), (self.native_probe, "OK")):
            with start() as probe:
                self.assertEqual([self.visit(probe, *case) for case in cases], [outcome] * 4)

    @variants(*EVERY_HONEST)
    def test_wildcard_serves_loopback(self):
        with self.probe() as probe, self.native_probe() as outsider:
            fd, _ = probe.does("listen", "0.0.0.0:8080").split()
            for client in (probe, outsider):
                client.does("connect", "127.0.0.1:8080")
                self.assertEqual(probe.does("accept", fd), GREETING.hex())

    @variants("raw", "forged")
    def test_hold_cannot_be_undone(self):
        so_bindtoifindex = 62
        with self.probe() as probe:
            fd = int(probe.does("listen", "0.0.0.0:8080").split()[0])
            for option, value in ((socket.SO_BINDTODEVICE, b""), (so_bindtoifindex, bytes(4))):
                probe.fails("EPERM", *call("setsockopt", fd, socket.SOL_SOCKET, option, value,
                                           len(value)))
            with self.far(), self.native_probe() as visitor:
                visitor.fails("ECONNREFUSED", "connect", f"{HERE}:8080")

    @variants(*ALL_PROBES)
    def test_outward_address_is_refused(self):
        self.refuses([("listen", f"{HERE}:8080"), ("listen", f"[{HERE6}]:8080")], visible=False)

    def test_allow_listen(self):
        for rule, address in (("0.0.0.0", "0.0.0.0:0"), (f"{HERE}:8080", f"{HERE}:8080")):
            with self.probe("--allow-listen", rule) as probe:
                self.assertEqual(self.visit(probe, ("listen", address), HERE), "OK")

    def test_allow_listen_on_another_port(self):
        self.refuses([("listen", f"{HERE}:8081")], "--allow-listen", f"{HERE}:8080", visible=False)
        with self.probe("--allow-listen", "0.0.0.0:8080") as probe:
            self.assertEqual(self.visit(probe, ("listen", "0.0.0.0:8081"), HERE), "ECONNREFUSED")
