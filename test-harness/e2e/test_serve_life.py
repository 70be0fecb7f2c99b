"""postern serve: starting, confining itself, reloading and stopping."""

import grp
import json
import os
import signal
import socket
import stat

from harness import (Case, Conversation, children_of, is_running, json_lines, needs, status_of,
                     variants, wait_until)
from proxies import (Mirror, Proxy, accept, ask, connect_request, free_port, get, read_exactly,
                     read_head, read_reply, read_to_end)
from servers import StreamServer


def policy(*hosts, **network):
    return json.dumps({"network": {"allowedDomains": hosts, **network}})


class Starting(Case):
    def test_bad_usage_is_refused_and_leaves_nothing(self):
        taken = StreamServer()
        self.put("file")
        self.put("bad.json", "{")
        refusals = {
            "": "nowhere to listen",
            "--socket s true": "takes no command",
            "--socket s -w x": "serve does not take --allow-write",
            "--socket s --timeout 1": "serve does not take --timeout",
            "--socket s -n http://a.test/path": "--allow-host",
            "--socket s -p absent.json": "cannot read the policy file absent.json",
            "--socket s -p bad.json": "bad.json:1",
            "--socket s --group no-such-group": "no such group",
            "--socket s --max-connections 0": "expected a number",
            "--socket s --log absent/log": "--log absent/log",
            "--socket s --breaker --no-breaker": "contradict",
            "--socket file": "is not a socket",
            "--socket absent/s": "No such file",
            "--socket @name": "abstract",
            "--socket " + "s" * 108: "longer than 107 bytes",
            "--listen 3128": "expected ADDRESS:PORT",
            "--listen app.test:3128": "expected ADDRESS:PORT",
            "--listen 127.0.0.1:0 --group 0": "--group needs a --socket",
            f"--socket s --listen {taken.endpoint}": "Address (already )?in use",
        }
        for flags, cause in refusals.items():
            with self.subTest(flags):
                self.assert_one_line_refusal(self.postern("serve", *flags.split()), cause)
                self.assertEqual(sorted(os.listdir(self.work)), ["bad.json", "file"])
        self.assert_one_line_refusal(self.postern("run", "--socket", "s", "true"), "does not take")

    def test_socket_is_for_its_owner_and_the_group_given(self):
        private = Proxy(self, umask=0)
        self.assertEqual(stat.S_IMODE(private.path.stat().st_mode), 0o600)
        group = grp.getgrgid(1 if os.geteuid() == 0 else os.getegid())
        shared = Proxy(self, "--group", group.gr_name, name="shared", umask=0o77).path.stat()
        self.assertEqual((stat.S_IMODE(shared.st_mode), shared.st_gid), (0o660, group.gr_gid))

    def test_dead_socket_is_replaced_and_a_live_one_is_not(self):
        StreamServer(self.outside / "proxy.sock").socket.close()
        proxy = Proxy(self)
        self.assert_one_line_refusal(self.postern("serve", "--socket", proxy.path), "already")
        self.assertEqual(proxy.connect("app.test:443")[0], 403)

    def test_events_go_to_stdout_and_a_reader_that_stalls_stops_nothing(self):
        path = self.outside / "s"
        proxy = Conversation(self, [*self.postern_argv, "serve", "--socket", path])
        self.assertEqual(json.loads(proxy.hear())["event"], "start")
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            for _ in range(600):
                self.assertEqual(ask(client, get("http://app.test/"))[0], 403)
            kept = json_lines(os.read(proxy.process.stdout.fileno(), 1 << 20).decode())
            ask(client, get("http://app.test/"))
        self.assertEqual(len(kept) + json.loads(proxy.hear())["lost_before"], 600)

    def test_no_socket_takes_the_place_of_a_closed_stream(self):
        proxy = self.start(["sh", "-c", 'exec "$@" serve --socket s <&- >&- 2>&-', "sh",
                            *self.postern_argv])
        wait_until((self.work / "s").exists, "it listens")
        self.assertEqual({os.readlink(f"/proc/{proxy.pid}/fd/{fd}") for fd in range(3)},
                         {"/dev/null"})

    @needs("systemd-socket-activate")
    def test_socket_activation(self):
        server, path, port = StreamServer(), self.outside / "activated", free_port()
        proxy = Conversation(self, ["systemd-socket-activate", "-l", f"127.0.0.1:{port}",
                                    "-l", path, *self.postern_argv, "serve", "-qn", "localhost"])
        wait_until(lambda: proxy.stderr().count("Listening on") == 2, "the sockets are there")
        for family, address in ((socket.AF_UNIX, str(path)), (socket.AF_INET, ("127.0.0.1", port))):
            with socket.socket(family) as client:
                client.connect(address)
                self.assertEqual(ask(client, connect_request(server.endpoint))[0], 200)
            accept(server).close()
        proxy.process.terminate()
        self.assertEqual(self.succeeds(proxy.finish()).stdout, "")
        self.assertTrue(path.exists())

    def test_inherited_descriptor_must_be_a_listener(self):
        script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" serve 3</dev/null'
        self.assert_one_line_refusal(self.native("sh", "-c", script, "sh", *self.postern_argv),
                                     "descriptor 3 is not a listening stream socket")

    @variants("dynamic", "dynamic+abi2")
    def test_it_is_confined_once_started(self):
        status, before = status_of(Proxy(self).pid), status_of(os.getpid())
        self.assertEqual((status["NoNewPrivs"], int(status["CapPrm"], 16)), ("1", 0))
        self.assertEqual(int(status["Seccomp_filters"]),
                         int(before["Seccomp_filters"]) + 1 + ("docker" in self.hosts))

    def test_without_landlock_it_serves_only_if_told_to(self):
        self.imitate_host("no-landlock")
        self.assert_one_line_refusal(self.postern("serve", "--socket", "s"), "no Landlock")
        proxy = Proxy(self, "--allow-unsandboxed")
        self.assertIn("only seccomp confines", proxy.stderr())
        self.assertEqual(proxy.connect("app.test:443")[0], 403)

    def test_landlock_that_does_nothing_is_noticed(self):
        self.imitate_host("inert-landlock")
        self.assert_one_line_refusal(self.postern("serve", "--socket", "s"), "has no effect")


class Reloading(Case):
    def setUp(self):
        super().setUp()
        self.first, self.second = Mirror(), Mirror()
        self.replace(policy(self.first.endpoint))
        self.proxy = Proxy(self, "-p", "hosts.json")

    def replace(self, text):
        self.put("draft", text).rename(self.work / "hosts.json")

    def statuses(self):
        return [self.proxy.connect(server.endpoint)[0] for server in (self.first, self.second)]

    @variants("dynamic", "dynamic+abi2")
    def test_new_policy_holds_for_the_next_request_and_spares_open_tunnels(self):
        tunnel, kept = self.proxy.tunnel(self.first.endpoint), self.proxy.open()
        request = get(f"http://{self.first.endpoint}/")
        self.assertEqual((ask(kept, request)[0], self.statuses()), (200, [200, 403]))
        self.replace(policy(self.second.endpoint, "bücher.test"))
        self.assertEqual(self.proxy.reload(), "postern: reloaded hosts.json")
        self.assertEqual((ask(kept, request)[0], self.statuses()), (403, [403, 200]))
        self.assertEqual(ask(tunnel, get("/"))[0], 200)

    def test_bad_policy_changes_nothing(self):
        wanted = self.second.endpoint
        for text in ("", policy(wanted)[:-1], policy(wanted, "not a host"), policy(wanted, typo=1)):
            self.replace(text)
            self.assertRegex(self.proxy.reload(), "hosts.json.*the old policy stays in force")
        os.unlink(self.work / "hosts.json")
        self.assertIn("No such file", self.proxy.reload())
        os.mkfifo(self.work / "hosts.json")
        self.assertIn("not a regular file", self.proxy.reload())
        self.assertEqual(self.statuses(), [200, 403])
        self.assertEqual(len(self.proxy.events(event="error")), 6)

    def test_policy_may_become_a_link_to_another_directory(self):
        elsewhere = self.put(self.outside / "v2/p", policy(self.second.endpoint))
        (self.work / "draft").symlink_to(elsewhere)
        (self.work / "draft").rename(self.work / "hosts.json")
        self.proxy.reload()
        self.assertEqual(self.statuses(), [403, 200])

    def test_flags_outlast_a_reload_and_the_log_is_reopened(self):
        self.proxy = Proxy(self, "-p", "hosts.json", "--deny-host", self.second.endpoint, name="b")
        self.proxy.log.rename(self.outside / "rotated")
        self.replace(policy("localhost"))
        self.proxy.reload()
        self.assertEqual(self.statuses(), [200, 403])
        self.assertEqual(len(self.proxy.decisions()), 2)


class Stopping(Case):
    def setUp(self):
        super().setUp()
        self.server = StreamServer()

    def serve(self, *flags):
        self.proxy = Proxy(self, "-n", self.server.endpoint, *flags)
        self.keeper, = children_of(self.proxy.pid)
        return self.proxy.tunnel(self.server.endpoint, tcp=True), accept(self.server)

    def test_sigterm_lets_what_is_under_way_finish(self):
        client, server = self.serve()
        fetching, resting = self.proxy.open(), self.proxy.open()
        self.assertEqual(ask(resting, get("http://app.test/"))[0], 403)
        fetching.sendall(get(f"http://{self.server.endpoint}/").encode())
        web = accept(self.server)
        read_head(web)

        os.killpg(self.proxy.pid, signal.SIGTERM)
        self.proxy.says("waiting for 3 connections")
        self.assertFalse(self.proxy.path.exists())
        self.assertRaises(ConnectionRefusedError, self.proxy.open, tcp=True)
        self.assertEqual(read_to_end(resting), b"")
        web.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")
        self.assertEqual((read_reply(fetching), read_to_end(fetching)), ((200, "done"), b""))
        server.sendall(b"late")
        self.assertEqual(read_exactly(client, 4), b"late")

        successor = Proxy(self)
        for end in (client, server, fetching, resting):
            end.close()
        self.assertTrue(self.succeeds(self.proxy.finish()).stderr.endswith("postern: stopped\n"))
        self.assertFalse(is_running(self.keeper))
        self.assertEqual(successor.connect("app.test:443")[0], 403)

    def test_drain_has_a_limit(self):
        client, server = self.serve("--drain-timeout", "0.1s")
        self.proxy.signal(signal.SIGTERM)
        self.assertIn("1 connection was cut", self.succeeds(self.proxy.finish()).stderr)
        self.assertRaises(ConnectionResetError, client.recv, 1)

    def test_second_signal_ends_the_drain(self):
        tunnel = self.serve("--drain-timeout", "1h")
        self.proxy.signal(signal.SIGINT)
        self.proxy.says("waiting for 1 connection")
        self.proxy.signal(signal.SIGINT)
        self.succeeds(self.proxy.finish())
        self.assertRaises(ConnectionResetError, tunnel[0].recv, 1)

    def test_killed_proxy_leaves_neither_socket_nor_process(self):
        self.serve()
        self.proxy.signal(signal.SIGKILL)
        wait_until(lambda: not is_running(self.keeper), "the keeper has ended")
        self.assertFalse(self.proxy.path.exists())
