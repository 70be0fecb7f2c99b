"""postern serve between real clients and real proxies, on a private network."""

import contextlib
import json

from harness import needs
from networks import FAR, PrivateNetworkCase
from other_proxies import other_proxy
from proxies import Mirror, Proxy, ask, get


@needs("curl")
class RealUpstreams(PrivateNetworkCase):
    def setUp(self):
        super().setUp()
        self.dns.records.update({"app.test": [FAR], "no.test": [FAR]})
        with self.far():
            self.web, self.tunnelled = Mirror(FAR, 80), Mirror(FAR, 443)
        self.cleanup = contextlib.ExitStack()
        self.addCleanup(self.cleanup.close)

    def chain(self, name, settings, credentials=""):
        self.upstream = self.cleanup.enter_context(other_proxy(name, self.outside, settings))
        return self.serve(credentials)

    def serve(self, credentials, name="proxy"):
        return Proxy(self, "-n", "*", "--upstream",
                     f"http://{credentials}127.0.0.1:{self.upstream.port}", name=name)

    def fetch(self, *arguments):
        return json.loads(self.succeeds(self.native("curl", "-fsS", *arguments)).stdout)

    def check_chain(self, proxy, via):
        self.fetch("-px", proxy.url, "http://app.test:443/")
        self.fetch("-x", f"socks5h://127.0.0.1:{proxy.port}", "http://app.test:443/")
        request = self.fetch("-x", proxy.url, "-d", "text", "http://app.test/form")
        self.assertEqual((request["line"], request["body"]), ("POST /form HTTP/1.1", "text"))
        self.assertIn(via, request["fields"]["Via"])
        self.assertNotIn("Proxy-Authorization", request["fields"])

        self.assertRegex("%d %s" % proxy.connect("no.test:443"), "^403 .*the upstream")
        self.assertEqual(proxy.ask(get("http://no.test/"))[0], 403)
        self.assertEqual((len(self.web.requests), len(self.tunnelled.requests)), (1, 2))

    @needs("squid")
    def test_squid_that_tunnels_only_to_443(self):
        proxy = self.chain("squid", "acl tls port 443\nacl no dstdomain -n no.test\n"
                           "http_access deny no\nhttp_access deny CONNECT !tls")
        self.check_chain(proxy, "squid")
        with proxy.open() as connection:
            self.assertEqual([ask(connection, get("http://app.test/"))[0] for _ in range(3)],
                             [200] * 3)

    @needs("tinyproxy")
    def test_tinyproxy_with_a_password(self):
        denied = self.put(self.outside / "denied", "no.test\n")
        proxy = self.chain("tinyproxy", f'ConnectPort 443\nBasicAuth me sesame\nFilter "{denied}"',
                           "me:sesame@")
        self.check_chain(proxy, "tinyproxy")
        self.assertEqual(self.serve("me:wrong@", "other").connect("app.test:443")[0], 502)
