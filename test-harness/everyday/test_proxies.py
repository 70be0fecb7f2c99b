"""Real clients through real proxies, which stand on the far machine of a private network."""

import socket

from harness import needs, wait_until
from networks import FAR, FAR_OTHER, PrivateNetworkCase, checked
from servers import GREETING, StreamServer
from upstreams import Handler, read_until

PORT = 3128
URL = f"http://me:w0rd@{FAR_OTHER}:{PORT}"

# The rules are those of Squid's stock configuration: tunnels to port 443 only.
SQUID = """
http_port {address}:{port}
auth_param basic program {directory}/check
acl known proxy_auth REQUIRED
acl sites dstdomain app.test
acl tls port 443
http_access deny CONNECT !tls
http_access allow known sites
http_access deny all
hosts_file {directory}/hosts
visible_hostname proxy.test
pid_filename none
access_log none
cache_log /dev/null
cache deny all
pinger_enable off
"""
CHECK = '#!/bin/sh\nwhile read -r line; do [ "$line" = "me w0rd" ] && echo OK || echo ERR; done\n'
TINYPROXY = """
Listen {address}
Port {port}
BasicAuth me w0rd
ConnectPort 443
Filter "{directory}/sites"
FilterDefaultDeny Yes
LogLevel Critical
"""


def answer(connection):
    while True:
        target = read_until(connection, b"\r\n\r\n").split()[1]
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s"
                           % (len(target), target))


@needs("curl")
class Proxies(PrivateNetworkCase):
    def start_proxy(self, configuration, *command):
        directory = self.outside
        # Squid gives up root, and leaves shared memory behind when it is killed.
        for path in (self.root.parent, self.root):
            path.chmod(0o755)
        checked("mount", b"none", b"/dev/shm", b"tmpfs", 0, None)
        self.put(directory / "check", CHECK, 0o755)
        self.put(directory / "hosts", f"{FAR} app.test other.test\n")
        self.put(directory / "sites", "^app\\.test$\n")
        text = configuration.format(address=FAR_OTHER, port=PORT, directory=directory)
        self.dns.records.update({"app.test": [FAR], "other.test": [FAR]})
        with self.far():
            self.secure = StreamServer(FAR, 443)
            Handler(FAR, 80, answer)
            with open(self.root / "tmp/proxy.log", "w") as log:
                self.start([*command, self.put(directory / "proxy.conf", text)], stdout=log,
                           stderr=log)
        wait_until(self.proxy_listens, "the proxy listens")
        self.env.update(HTTP_PROXY=URL, HTTPS_PROXY=URL)

    def proxy_listens(self):
        with socket.socket() as trial:
            return trial.connect_ex((FAR_OTHER, PORT)) == 0

    def works_through_it(self):
        static = self.confined(self.helper("probe-static"), input="dial\tapp.test\t443\n",
                               flags=["-napp.test"])
        self.assertEqual((static.stdout.split()[0], static.stderr), ("OK", ""))
        self.assertEqual(self.secure.next_message(), GREETING)

        pages = self.confined("curl", "-sS", "http://app.test/a", "http://app.test/b",
                              flags=["-napp.test", "--check-server-name"])
        self.assertEqual(self.succeeds_quietly(pages).stdout, "/a/b")
        for url in ("https://other.test/", "http://other.test/"):
            refused = self.confined("curl", "-sf", url, flags=["-nother.test"])
            self.assertRegex(refused.stderr, r"other.test:\d+ +curl +the upstream refused: 403 ")
            self.assertNotEqual(refused.status, 0)

        self.env["HTTPS_PROXY"] = URL.replace("w0rd", "wrong")
        refused = self.confined("curl", "-s", "https://app.test/", flags=["-napp.test"])
        self.assertIn("rejects the credentials", refused.stderr)
        self.assertEqual(self.secure.arrivals(), 0)

    @needs("squid")
    def test_squid(self):
        self.start_proxy(SQUID, "squid", "-N", "-f")
        self.works_through_it()

    @needs("tinyproxy")
    def test_tinyproxy(self):
        self.start_proxy(TINYPROXY, "tinyproxy", "-d", "-c")
        self.works_through_it()
