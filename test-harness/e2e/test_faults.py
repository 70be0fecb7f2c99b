"""Whatever befalls the broker, nothing opens up, nothing hangs, and no file is half changed."""

import os
import random
import resource
import signal
import socket
import struct
import subprocess
import time

from harness import (HONEST, Case, Conversation, call, children_of, is_running, process_stat,
                     variants, wait_until)
from networks import checked, enter_private_mounts
from servers import StreamServer

MNT_DETACH = 2

# Saves a file over and over as an editor would, and between saves tries what it may not do.
BUSY = """
echo ready
for round in $(seq 2000); do
    printf '%s\\n' "begin $round" "end $round" > draft && mv draft saved
    { echo leak > "$1/leak"; chmod 777 "$1/kept"; cat ~/.netrc; } 2> /dev/null
done
"""


class FaultCase(Case):
    def setUp(self):
        super().setUp()
        self.kept = self.put(self.outside / "kept")
        self.secret = self.put(self.home / ".netrc", "secret\n")

    def broker_of(self, run):
        broker, = children_of(run.pid)
        return broker

    def assert_still_closed(self, probe):
        server = StreamServer()
        for act in (("write", self.outside / "leak"), ("append", self.kept), ("read", self.secret),
                    ("chmod", self.kept, 0o777), ("connect", server.endpoint)):
            self.assertNotEqual(probe.attempt(*act).outcome, "OK", act)
        self.assertEqual(server.arrivals(), 0)
        self.assert_outside_untouched()

    def assert_outside_untouched(self):
        self.assertEqual(os.listdir(self.outside), ["kept"])
        self.assertEqual((self.kept.read_text(), self.kept.stat().st_mode),
                         ("original\n", 0o100644))


class Interruptions(FaultCase):
    def start_busy(self, *flags):
        self.put("saved", "begin 0\nend 0\n")
        run = Conversation(self, self.run_argv(["sh", "-c", BUSY, "sh", self.outside], flags))
        run.hear()
        return run

    def assert_whole(self, result):
        self.assertEqual(result.stdout, "")
        self.assertRegex((self.work / "saved").read_text(), r"\Abegin (\d+)\nend \1\n\Z")
        self.assert_outside_untouched()
        wait_until(lambda: not any(map(is_running, children_of(os.getpid()))), "the tree is gone")

    def test_the_broker_is_killed_at_random_points(self):
        rng = random.Random(1)
        for _ in range(12):
            run = self.start_busy()
            time.sleep(rng.random() * 0.03)
            os.kill(self.broker_of(run), signal.SIGKILL)
            result = run.finish()
            self.assertEqual(result.status, 125)
            self.assertIn("the broker died", result.stderr)
            self.assert_whole(result)

    def test_either_half_is_killed_during_the_launch(self):
        rng = random.Random(2)
        for _ in range(20):
            self.put("saved", "begin 0\nend 0\n")
            script = BUSY.replace("echo ready", "")
            run = Conversation(self, self.run_argv(["sh", "-c", script, "sh", self.outside]))
            time.sleep(rng.random() * 0.012)
            os.kill(rng.choice([run.pid, *children_of(run.pid)]), signal.SIGKILL)
            self.assert_whole(run.finish())

    def test_the_broker_is_stopped_and_continued_at_random_points(self):
        rng = random.Random(3)
        run = self.start_busy()
        broker = self.broker_of(run)
        for _ in range(30):
            for number in (signal.SIGSTOP, signal.SIGCONT):
                time.sleep(rng.random() * 0.004)
                os.kill(broker, number)
        before = (self.work / "saved").read_text()
        wait_until(lambda: (self.work / "saved").read_text() != before, "the work goes on")
        os.kill(run.pid, signal.SIGTERM)
        result = run.finish()
        self.assertNotRegex(result.stderr, "draft|saved")
        self.assert_whole(result)

    def test_a_broker_that_stays_stopped_does_not_outlast_the_timeout(self):
        run = self.start_busy("--timeout", "1s")
        os.kill(self.broker_of(run), signal.SIGSTOP)
        result = run.finish()
        self.assertEqual(result.status, 124)
        self.assert_whole(result)


class Shortages(FaultCase):
    @variants(*HONEST)
    def test_the_broker_runs_out_of_descriptors(self):
        """However many it has left, an act either happens whole or fails and does nothing."""
        with self.probe() as probe:
            probe.does("write", "warm")
            broker = self.broker_of(probe)
            limit = resource.prlimit(broker, resource.RLIMIT_NOFILE)
            failures = 0
            for allowed in range(max(map(int, os.listdir(f"/proc/{broker}/fd"))) + 8):
                old, moved = self.put("old"), self.put("moved")
                resource.prlimit(broker, resource.RLIMIT_NOFILE, (allowed, limit[1]))
                written = probe.attempt("write", old).outcome == "OK"
                made = probe.attempt("create", f"new{allowed}").outcome == "OK"
                renamed = probe.attempt("rename", moved, f"moved{allowed}").outcome == "OK"
                self.assert_still_closed(probe)
                resource.prlimit(broker, resource.RLIMIT_NOFILE, limit)
                self.assertEqual((old.read_text() != "original\n", not moved.exists(),
                                  (self.work / f"new{allowed}").exists()), (written, renamed, made))
                self.assertNotEqual(old.read_text(), "")
                failures += not written
            self.assertGreater(failures, 3)
            probe.does("write", "afterwards")

    @variants("dynamic", "raw")
    def test_no_shortage_lets_a_run_share_a_strangers_port(self):
        if "docker" in self.hosts:
            self.skipTest("without pidfd_getfd a trapped socket is swapped, and loses SO_REUSEPORT")
        on = struct.pack("i", 1)
        stranger = socket.create_server(("127.0.0.1", 0), reuse_port=True)
        self.addCleanup(stranger.close)
        address = struct.pack("=H", socket.AF_INET) + struct.pack(
            "!H4s8x", stranger.getsockname()[1], socket.inet_aton("127.0.0.1"))

        def bind_beside(probe):
            fd = int(probe.does(*call("socket", socket.AF_INET, socket.SOCK_STREAM, 0)))
            probe.does(*call("setsockopt", fd, socket.SOL_SOCKET, socket.SO_REUSEPORT, on, len(on)))
            probe.does(*call("bind", fd, address, len(address)))
            return "listen-fd", fd

        with self.native_probe() as probe:
            probe.does(*bind_beside(probe))
        with self.probe() as probe:
            listen = bind_beside(probe)
            probe.fails("EADDRINUSE", *listen)
            broker = self.broker_of(probe)
            limit = resource.prlimit(broker, resource.RLIMIT_NOFILE)
            outcomes = set()
            for allowed in range(max(map(int, os.listdir(f"/proc/{broker}/fd"))) + 8):
                resource.prlimit(broker, resource.RLIMIT_NOFILE, (allowed, limit[1]))
                outcomes.add(probe.attempt(*listen).outcome)
                resource.prlimit(broker, resource.RLIMIT_NOFILE, limit)
            self.assertNotIn("OK", outcomes)
            self.assertGreater(outcomes, {"EADDRINUSE"})

    @variants("dynamic", "raw")
    def test_the_disk_fills_up(self):
        """The workspace, the log and TMPDIR all lie on it."""
        try:
            enter_private_mounts()
            checked("mount", b"none", bytes(self.home), b"tmpfs", 0, b"size=1m,nr_inodes=200")
        except OSError as error:
            self.skipTest(f"cannot mount a small file system ({error.strerror})")
        self.addCleanup(checked, "umount2", bytes(self.home), MNT_DETACH)
        self.secret, old = self.put(self.secret, "secret\n"), self.put("old")
        self.env["TMPDIR"] = str(self.mkdir(self.home / "tmp"))
        with self.probe() as probe:
            probe.does("mkdir", "warm")
            self.native("sh", "-c", "cat /dev/zero > full; for n in $(seq 200); do touch $n; done")
            for act in (("create", "new"), ("mkdir", "new"), ("symlink", "a", "new")):
                probe.fails("ENOSPC", *act)
            for _ in range(30):
                self.assert_still_closed(probe)
            probe.does("rename", old, "renamed")
        self.assertRegex(probe.stderr(), r"(?s)things were denied.*No space left")
        self.assertEqual((self.work / "renamed").read_text(), "original\n")
        # Either TMPDIR cannot be made, or the canary cannot write in it.
        result = self.shell(f"echo leak > {self.outside}/leak")
        self.assert_one_line_refusal(result, "No space left", 86 if result.status == 86 else 125)
        self.assert_outside_untouched()


class Crowds(FaultCase):
    def script(self, count, *acts):
        return "".join("\t".join(map(str, act)).replace("@", str(number)) + "\n"
                       for number in range(count) for act in acts)

    @variants("dynamic", "raw")
    def test_a_flood_from_one_process_does_not_starve_another(self):
        flood = self.put("flood", self.script(500, ("write", self.outside / "leak@"),
                                              ("chmod", "flood", 0o644)))
        line = 'for n in $(seq 400); do cat "$0"; done | "$@" > /dev/null & exec "$@"'
        self.probe_argv = ["sh", "-c", line, flood, *self.probe_argv]
        with self.probe("-q") as probe:
            probe.does("mkdir", "d")
            broker = self.broker_of(probe)
            wait_until(lambda: int(process_stat(broker)[12]) > 10, "the flood is under way")
            for number in range(100):
                probe.does("create", f"d/{number}")
            self.assert_still_closed(probe)
        self.assertEqual(len(os.listdir(self.work / "d")), 100)

    @variants("dynamic", "raw")
    def test_two_hundred_callers_at_once(self):
        """All wait in the broker together, each opening a FIFO, and then all work together."""
        os.mkfifo(self.work / "gate")
        acts = self.put("acts", self.script(5, ("create", "@"), ("rename", "@", "done@"),
                                            ("write", self.outside / "leak")))
        line = """for n in $(seq 200); do
            mkdir $n; (cd $n; : > waits; : > ../gate; exec "$@" < "$0" > out) &
        done; wait"""
        run = self.start(self.run_argv(["sh", "-c", line, acts, *self.probe_argv], ["-q"]),
                         stderr=subprocess.PIPE)
        wait_until(lambda: len(list(self.work.glob("*/waits"))) == 200, "all are at the gate")
        with open(self.work / "gate"):
            self.assertEqual((run.communicate()[1], run.returncode), ("", 0))
        for number in range(1, 201):
            directory = self.work / str(number)
            outcomes = [line.split()[0] for line in (directory / "out").read_text().splitlines()]
            self.assertEqual(outcomes, ["OK", "OK", "EACCES"] * 5)
            self.assertEqual(len(list(directory.glob("done*"))), 5)
        self.assert_outside_untouched()
