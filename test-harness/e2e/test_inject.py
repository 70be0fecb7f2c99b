"""--key-mode NAME=inject:HOST: the command holds a placeholder, and only HOST gets the value."""

import base64
import gzip
import json
import os
import threading
import zlib

from harness import HONEST, PATIENCE, Case, Conversation, needs, variants
from secure_site import VALUE, SecureSite
from servers import StreamServer, in_background

MASKED = "[secret:KEY]"
REAL = f"Bearer {VALUE}"
PLACEHOLDER = r"\ABearer postern_placeholder_[0-9a-f]{32}\Z"
CURL = 'curl -sS -H "Authorization: Bearer $KEY"'


@needs("curl", "openssl")
class InjectCase(Case):
    def setUp(self):
        super().setUp()
        self.site = SecureSite(self)

    def fetch(self, arguments, hosts="api.test", *flags):
        """What curl received, by way of a file, which nothing masks."""
        self.result = self.shell(f"{CURL} {arguments} > got", *self.site.flags(hosts), *flags)
        return (self.work / "got").read_text()

    def assert_placeholder_arrived(self):
        credential, = self.site.credentials()
        self.assertRegex(credential, PLACEHOLDER)


class Requests(InjectCase):
    def test_command_holds_only_a_placeholder(self):
        self.env.update(ALIAS=f"user:{VALUE}")
        self.put(self.outside / "both.pem", self.site.certificate.read_text()
                 + (self.outside / "site.key").read_text())
        self.env["SSL_CERT_FILE"] = str(self.outside / "both.pem")
        self.succeeds_quietly(self.shell('env > got; cat "${SSL_CERT_FILE%/*}"/* >> got',
                                         *self.site.flags(), "-e", "SOURCE"))
        held = (self.work / "got").read_text()
        self.assertIn("KEY=postern_placeholder_", held)
        self.assertEqual(held.count("BEGIN CERTIFICATE"), 2)
        self.assertNotIn(VALUE, held)
        self.assertNotIn("PRIVATE", held)

    def test_headers_alone_are_swapped_on_a_kept_connection(self):
        url = self.site.url(path="/$KEY")
        self.assertEqual(self.fetch(f'-d "$KEY" -H "X-Two: $KEY,$KEY" {url} {url}'),
                         f"Bearer {MASKED}\n" * 2)
        self.succeeds_quietly(self.result)
        first, second = self.site.requests
        self.assertEqual(first.connection, second.connection)
        self.assertEqual(second.headers["X-Two"], f"{VALUE},{VALUE}")
        self.assertNotIn(VALUE, second.path + second.body.decode())
        self.assertEqual(self.site.credentials(), [REAL, REAL])
        self.assertEqual(len(self.events(rule="key KEY was injected")), 2)

    def test_basic_credentials(self):
        result = self.shell(f'curl -sS -u "me:$KEY" {self.site.url()} > got', *self.site.flags())
        self.succeeds_quietly(result)
        self.assertEqual(self.site.credentials(),
                         ["Basic " + base64.b64encode(f"me:{VALUE}".encode()).decode()])
        self.assertEqual((self.work / "got").read_text(), f"Basic bWU6{MASKED}\n")

    def test_host_patterns(self):
        port = self.site.port
        for hosts, host in (("*.sub.test", "a.sub.test"), (f"x.test,API.test.:{port}", "api.test"),
                            ("127.0.0.1", "127.0.0.1")):
            self.fetch(self.site.url(host), hosts, "-n", f"127.0.0.1:{port}")
            self.assertEqual(self.site.credentials(), [REAL], self.result.stderr)
        for hosts in ("api.test:1", "*.api.test", "*.test,!api.test", "127.0.0.1"):
            self.fetch(self.site.url(), hosts)
            self.assert_placeholder_arrived()

    def test_other_host_at_the_same_address_is_not_touched(self):
        self.fetch(f"{self.site.url()} --next -H \"Authorization: Bearer $KEY\" "
                   f"--cacert {self.site.certificate} {self.site.url('other.test')}")
        self.succeeds_quietly(self.result)
        self.assertEqual(self.site.requests.pop(0).headers["Authorization"], REAL)
        self.assert_placeholder_arrived()

    def test_other_name_looked_up_in_between(self):
        self.succeeds_quietly(self.shell(
            f"getent ahosts api.test; getent ahosts other.test; "
            f"{CURL} --resolve api.test:{self.site.port}:127.0.0.1 {self.site.url()}",
            *self.site.flags()))
        self.assertEqual(self.site.credentials(), [REAL])

    def test_each_key_goes_to_its_own_host(self):
        self.env["SECOND"] = "second-value"
        self.fetch(self.site.url("other.test"), "api.test",
                   "--key", "TWO=env:SECOND", "--key-mode", "TWO=inject:other.test")
        self.assert_placeholder_arrived()

    def test_request_for_another_host_is_refused(self):
        for arguments in ("-H 'Host: other.test'", "-H 'Host:'", "-H 'Host: api.test:1'",
                          f"--request-target {self.site.url('other.test')}"):
            self.assertRegex(self.fetch(f"-i {arguments} {self.site.url()}"), r"HTTP/1.1 (421|400)")
            self.assertIn("denied", self.result.stderr)
        self.assertEqual(self.site.requests, [])

    def test_only_websocket_may_be_switched_to(self):
        for protocol, sent in (("h2c", None), ("websocket, h2c", None), ("WebSocket", "WebSocket")):
            self.fetch(f"-H 'Connection: upgrade' -H 'Upgrade: {protocol}' {self.site.url()}")
            self.assertEqual(self.site.requests.pop().headers["Upgrade"], sent)

    def test_clear_text_keeps_the_placeholder(self):
        self.site = SecureSite(self, secure=False)
        self.fetch(self.site.url().replace("https", "http"))
        self.assert_placeholder_arrived()

    def test_server_that_speaks_first_is_relayed(self):
        server = StreamServer()
        in_background(lambda: server.socket.accept()[0].sendall(b"banner\n"))
        result = self.confined("bash", "-c", f"head -1 < /dev/tcp/api.test/{server.port}",
                               flags=(*self.site.flags(), "-n", f"api.test:{server.port}"))
        self.assertEqual(result.stdout, "banner\n")

    def test_unverified_server_gets_nothing(self):
        untrusted, self.site = self.site, SecureSite(self, names=("elsewhere.test",))
        for self.site, cause in ((self.site, "hostname mismatch"), (untrusted, "self.signed")):
            self.fetch(f"-k {self.site.url()}", "api.test",
                       "-e", f"SSL_CERT_FILE={self.site.certificate}")
            self.assertNotEqual(self.result.status, 0)
            self.assertRegex(self.result.stderr, f"not verified: {cause}")
            self.assertEqual(self.site.requests, [])

    def test_run_cannot_add_a_root(self):
        self.env["SSL_CERT_DIR"] = str(self.mkdir("roots"))
        self.env["SSL_CERT_FILE"] = str(self.put("roots.pem", ""))
        self.refuses([("append", "roots.pem"), ("mkdir", "roots/new")], *self.site.flags())

    def test_client_that_pins_is_explained(self):
        self.fetch(f"--cacert {self.site.certificate} {self.site.url()}")
        self.assertIn("must trust $SSL_CERT_FILE", self.result.stderr)

    def test_values_that_cannot_be_injected(self):
        for value, cause in (("line one\r\nX-Evil: 1", "line break"), ("short", "from 8 bytes")):
            self.env["SOURCE"] = value
            self.assert_one_line_refusal(self.shell("true", *self.site.flags()), f"KEY: .*{cause}")


class Replies(InjectCase):
    def test_echo_in_the_head(self):
        self.site.answer = lambda handler: handler.wfile.write(
            f"HTTP/1.1 200 {VALUE}\r\nEcho: {VALUE}\r\n{VALUE}: a\r\n"
            f"Transfer-Encoding: chunked\r\n\r\n0\r\nTrailer: {VALUE}\r\n\r\n".encode())
        reply = self.fetch(f"-i {self.site.url()}")
        self.assertIn(f"200 {MASKED}\nEcho: {MASKED}\n", reply)
        self.assertNotIn(VALUE, reply)

    def test_compressed_echo(self):
        echo = f"<{VALUE}>".encode() * 5000
        for encoding, body in (("gzip", gzip.compress(echo)), ("deflate", zlib.compress(echo))):
            self.site.answer = lambda handler: handler.reply(body, Content_Encoding=encoding)
            self.assertTrue(self.fetch(f"--compressed {self.site.url()}") == f"<{MASKED}>" * 5000)
        self.assertEqual(self.site.requests[0].headers["Accept-Encoding"], "identity")
        self.site.answer = lambda handler: handler.reply(echo, Content_Encoding="br")
        self.assertIn("could hide a key", self.fetch(self.site.url()))
        self.site.answer = lambda handler: handler.reply(body[:-9], Content_Encoding="gzip")
        self.fetch(self.site.url())
        self.assertNotEqual(self.result.status, 0)

    def test_streaming_with_an_echo_split_between_chunks(self):
        go_on = threading.Semaphore(0)

        def answer(handler):
            handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for text in ("first", f"\nthen\n{VALUE[:15]}", f"{VALUE[15:]}\n", ""):
                handler.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())
                go_on.acquire(timeout=PATIENCE)
        self.site.answer = answer
        script = f"{CURL} -N {self.site.url()} | stdbuf -o0 tr a-z A-Z"
        talk = Conversation(self, self.run_argv(["sh", "-c", script], self.site.flags()))
        for expected in ("FIRST", "\nTHEN\n", MASKED.upper() + "\n"):
            self.assertEqual(talk.process.stdout.read(len(expected)), expected)
            go_on.release()
        self.succeeds_quietly(talk.finish())

    def test_pieces_do_not_tell_how_much_of_a_value_a_text_resembles(self):
        def answer(handler):
            """The text ends where the first TLS record does."""
            head = b"HTTP/1.1 200 OK\r\nContent-Length: 17000\r\n\r\n"
            text = handler.path[1:].replace("+", "\n").encode()
            handler.wfile.write(head + text.rjust(16384 - len(head)).ljust(17000))
        self.site.answer = answer
        for end in ("", "+"):
            sizes = [self.fetch(f"--raw {self.site.url(path=f'/{text}{end}')}").split()[0]
                     for text in (VALUE[:12], VALUE[:11] + "_")]
            self.assertRegex(sizes[0], r"\A3f..\Z")
            self.assertEqual(*sizes)

    def test_large_bodies_and_head(self):
        data = os.urandom(3 << 20)
        (self.work / "data").write_bytes(data)
        self.site.answer = lambda handler: handler.reply(handler.body or b"12345")
        self.assertIn("Content-Length: 5", self.fetch(f"-I {self.site.url()}"))
        self.fetch(f"--data-binary @data -o back {self.site.url()}")
        self.succeeds_quietly(self.result)
        self.assertTrue((self.work / "back").read_bytes() == data)

    def test_cut_reply_stays_cut(self):
        def answer(handler):
            handler.reply(b"part", Content_Length=100)
            handler.close_connection = True
        self.site.answer = answer
        self.fetch(self.site.url())
        self.assertNotEqual(self.result.status, 0)

    def test_switched_protocol(self):
        def answer(handler):
            handler.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\n"
                                b"Upgrade: websocket\r\n\r\n")
            handler.wfile.write(handler.rfile.readline() + VALUE.encode())
            handler.close_connection = True
        self.site.answer = answer
        request = (r"GET / HTTP/1.1\r\nHost: api.test\r\nAuthorization: Bearer $KEY\r\n"
                   r"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n$KEY\n")
        self.shell(f'printf "{request}" | openssl s_client -quiet api.test:{self.site.port} > got',
                   *self.site.flags())
        self.assertEqual(self.site.credentials(), [REAL])
        self.assertRegex((self.work / "got").read_text(),
                         r"\n\npostern_placeholder_\w+\n\[secret:KEY\]\Z")


class Credentials(InjectCase):
    def settings(self, network=(), **credentials):
        return self.put(self.outside / "settings.json", json.dumps({
            "network": {"allowedDomains": ["api.test", "other.test"], "tlsTerminate": {},
                        "hosts": {"api.test": "127.0.0.1", "other.test": "127.0.0.1"},
                        **dict(network)},
            "credentials": credentials}))

    def srt(self, settings, script):
        return self.postern("srt", "-s", settings, "-c", script)

    def test_masked_variable(self):
        self.env["KEY"] = VALUE
        entry = {"name": "KEY", "mode": "mask"}
        script = f"{CURL} {self.site.url('other.test')}"
        unset = {"name": "UNSET", "mode": "mask"}
        self.succeeds_quietly(self.srt(self.settings(envVars=[entry, unset]), script))
        self.assertEqual(self.site.credentials(), [REAL])
        for settings in ({"envVars": [{**entry, "injectHosts": ["api.test"]}]},
                         {"envVars": [entry],
                          "network": {"tlsTerminate": {"excludeDomains": ["other.test"]}}}):
            self.succeeds_quietly(self.srt(self.settings(**settings), script))
            self.assert_placeholder_arrived()

    def test_masked_file(self):
        self.put(self.home / ".token", VALUE + "\n")
        settings = self.settings(files=[{"path": "~/.token", "mode": "mask"},
                                        {"path": "~/missing", "mode": "mask"}])
        result = self.srt(settings, f'KEY=$(cat ~/.token); echo "$KEY"; {CURL} {self.site.url()}')
        self.assertRegex(self.succeeds_quietly(result).stdout, r"\Apostern_placeholder_")
        self.assertEqual(self.site.credentials(), [REAL])

    @variants(*HONEST, "forged")
    def test_masked_file_never_shows_its_value(self):
        path = self.put(self.outside / "token", VALUE)
        with self.probe("-p", self.settings(files=[{"path": "token", "mode": "mask"}])) as probe:
            reply = probe.attempt("read", path)
            probe.fails("EACCES", "append", path)
        self.assertRegex(" ".join(reply), "EACCES" if self.forging else "OK postern_placeholder_")

    def test_what_cannot_be_honoured_is_refused_by_name(self):
        entry = {"name": "KEY", "mode": "mask"}
        for settings, cause in (
                ({"envVars": [{**entry, "extract": "(.*)"}]}, "extract cannot be enforced"),
                ({"envVars": [{**entry, "decode": "jwt"}]}, "decode cannot be enforced"),
                ({"envVars": [{**entry, "injectHosts": []}]}, "needs injectHosts"),
                ({"envVars": [{**entry, "name": "AWS_SECRET_ACCESS_KEY"}]}, "does not sign"),
                ({"files": [{"path": "*.pem", "mode": "mask"}]}, "one file"),
                ({"envVars": [entry], "allowPlaintextInject": True}, "allowPlaintextInject cannot"),
                ({"envVars": [entry], "network": {"tlsTerminate": {"caKeyPath": "a"}}},
                 "tlsTerminate.caKeyPath cannot")):
            self.assert_one_line_refusal(self.srt(self.settings(**settings), "true"), cause)
