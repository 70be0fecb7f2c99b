"""Traces together with roles, strict runs, datagrams, server names and secrets."""

import json
import socket
import sys

import test_learn
import test_trace
from harness import Case, Conversation, Probe, having, json_lines, wait_until
from servers import DatagramServer, StreamServer

# Puts one read in the last lane of the run's own ring, as common/ring.h lays it out.
REPORTER = f"""
import ctypes, mmap, os, struct, sys, time
number = {{"x86_64": 41}}.get(os.uname().machine, 198)
ring = mmap.mmap(ctypes.CDLL(None).syscall(
    *map(ctypes.c_long, (number, {int(socket.AF_UNIX)}, {int(socket.SOCK_SEQPACKET)},
                         {test_trace.GREETING_PROTOCOL}, 1, 0))), 0)
path = sys.argv[1].encode().ljust(1024, b"\\0")
record = struct.pack("IBBHiiQQQ", 40 + len(path), 0, 0, 0, os.getpid(), 0, 0, 0,
                     time.monotonic_ns()) + path
start = int(sys.argv[2])
ring[start:start + len(record)] = record
struct.pack_into("I", ring, 64 * 32 + 4, len(record))
"""

# Fills the pipe, then the backlog, and sends on a socket that the broker relays.
SENDER = """
import os, socket, sys
link = socket.socket(type=socket.SOCK_DGRAM)
link.connect(("127.0.0.1", int(sys.argv[1])))
aimless = socket.socket(type=socket.SOCK_DGRAM)
def attempt(count):
    try:
        os.execv("plain", ["x" * 100000] * count)
    except PermissionError:
        pass
attempt(3)
input()
attempt(12)
for _ in range(int(sys.argv[2])):
    os.write(aimless.fileno(), b"x")
os.write(link.fileno(), b"sent")
input()
"""


class Reports(test_trace.Tracing, Case):
    def report_read(self, path, *flags):
        settings = 16384
        last_lane = 64 * 33 + settings + 31 * ((1 << 18) + 40960)
        self.succeeds(self.native(
            *self.trace_argv([sys.executable, "-Sc", REPORTER, path, last_lane], *flags)))
        return self.traced(target=str(path))

    def test_a_strict_trace_takes_no_read_on_a_programs_word(self):
        self.assertEqual(len(self.report_read(self.work / "invented")), 1)
        self.assertEqual(self.report_read(self.work / "invented", "--strict"), [])
        self.assertEqual(len(self.traced(event="gap")), 1)

    def test_a_roles_read_of_a_temporary_name(self):
        self.put("api/main")
        self.put("p.json", json.dumps({"roles": {"web": {
            "writes": ["api/main"], "read": "territory",
            "toolchain": [str(self.build), sys.base_prefix]}}}))
        self.assertEqual(
            len(self.report_read(self.work / "api/main.new", "-p", "p.json", "--role", "web")), 1)


class StalledReader(Case):
    def stall(self, aimless):
        self.put("plain")
        server = DatagramServer()
        run = Conversation(self, [
            *self.postern_argv, "trace", "-q", "--json", "-o", "-", "-n",
            f"udp://{server.endpoint}", "--", sys.executable, "-Sc", SENDER, server.port, aimless])
        wait_until(run.stdout_is_full, "the pipe is full")
        run.say("")
        self.assertEqual(server.next_message(), b"sent")
        return run

    def test_a_datagram_does_not_make_postern_unkillable(self):
        run = self.stall(0)
        wait_until(lambda: run.process.terminate() or run.process.poll() is not None,
                   "postern ends")
        self.assertIn("the trace is incomplete", run.stderr())

    def test_too_many_datagrams_are_a_gap(self):
        run = self.stall(12000)
        run.say("")
        gaps = having(json_lines(self.succeeds(run.finish()).stdout), event="gap")
        self.assertEqual(len(gaps), 1)
        self.assertIn("datagrams", gaps[0]["reason"])


class Observing(test_trace.Tracing, Case):
    def test_a_move_that_carries_a_denied_file_is_marked(self):
        for name in "a/x.key", "a/y.key":
            self.put(name)
        flags = ("--deny-write", "**/*.key")
        self.assertEqual(self.trace("mv a b", *flags).status, 1)
        self.succeeds(self.trace("mv a b", "--observe", *flags))
        self.assertEqual([event["rule"] for event in self.traced(observed=True)],
                         ["--deny-write **/*.key"])

    def test_a_datagram_to_a_unix_socket_is_marked(self):
        server = DatagramServer(self.outside / "log")
        script = f"""import socket
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"line", "{server.endpoint}")"""
        self.succeeds(self.native(*self.trace_argv([sys.executable, "-Sc", script], "--observe")))
        self.assertEqual(server.next_message(), b"line")
        self.assertEqual([event["target"] for event in self.traced(observed=True)],
                         [server.endpoint])

    def test_a_server_name_that_is_not_allowed_is_marked(self):
        server = StreamServer()
        script = f"""import socket
link = socket.create_connection(("good.test", {server.port}))
link.sendall(b"GET / HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n")
input()"""
        run = Conversation(self, self.trace_argv(
            [sys.executable, "-Sc", script], "--observe", "--check-server-name",
            "-n", "good.test", "--add-host", "good.test:127.0.0.1"))
        self.assertIn(b"other.test", server.next_message())
        run.say("")
        self.succeeds(run.finish())
        self.assertEqual([event["target"] for event in self.traced(observed=True)],
                         [f"other.test:{server.port}"])


class Secrets(test_trace.Tracing, Case):
    def test_a_directory_is_no_secret(self):
        self.put("web/in")
        self.put("p.json", '{"roles": {"web": {"writes": ["web"]}}}')
        self.env["OLDPWD"] = str(self.home)
        self.succeeds(self.trace("cat web/in", "-p", "p.json", "--role", "web"))
        self.assertEqual(len(self.traced(target=str(self.work / "web/in"))), 1)

    def test_a_filter_sees_the_real_name(self):
        self.env["API_TOKEN"] = test_trace.SECRET
        self.put(f"{test_trace.SECRET}/in")
        self.succeeds(self.trace("cat s3*/in", "--path", f"./{test_trace.SECRET}/in"))
        self.assertEqual(self.story(op="read"), [("[secret:API_TOKEN]/in",)])


class Learning(test_learn.Learning):
    def test_a_pattern_covers_nothing_that_a_fold_could_not(self):
        self.env["PATH"] += f":{self.mkdir(self.home / 'opt/tool-20250101/bin')}"
        self.mkdir(self.home / "logs/day-20250101")
        self.assertEqual(self.learn("mkdir ~/opt/tool-20260101 ~/logs/day-20260101")["values"],
                         [".", "~/logs/day-[0-9]*", "~/opt/tool-20260101"])

    def test_touching_a_directory_is_said_to_open_all_of_it(self):
        self.put(self.home / "papers/thesis")
        report = self.learn("touch ~/papers; mkdir ~/new")
        self.assertEqual([(rule["value"], "CAUTION" in (rule["note"] or ""))
                          for rule in report["rules"][1:]], [("~/new", False), ("~/papers", True)])


class KeyAgents(Case):
    def test_observing_opens_no_agents_socket(self):
        *agents, other = (StreamServer(self.outside / name)
                          for name in ("named", "agent.77", "S.gpg-agent.ssh", "other"))
        self.env["SSH_AUTH_SOCK"] = agents[0].endpoint
        trace = [*self.postern_argv, "trace", "--observe", "-o", "out.jsonl", "--"]
        with Probe(self, trace + self.probe_argv) as probe:
            for agent in agents:
                probe.fails("EACCES", "connect", agent.endpoint)
            probe.does("connect", other.endpoint)
        self.assertEqual([server.arrivals() for server in (*agents, other)], [0, 0, 0, 1])
