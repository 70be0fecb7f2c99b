"""The hooks that imitate lesser machines: they take effect, and none of them weakens a run."""

import json
import os
import signal

from harness import Case, call, is_running, on_limited_hosts, variants
from servers import StreamServer

CAP = "POSTERN_TEST_LANDLOCK_ABI"
FLOOR = 2
NO_NUMBERS = ("", "0", "-1", "none", "99999999999999999999", str(2**32 + 1))
SYS_PIDFD_GETFD = 438


class Hooks(Case):
    def abi(self, cap=None):
        env = {name: value for name, value in self.env.items() if name != CAP}
        result = self.postern("doctor", "--json", env=env if cap is None else {**env, CAP: cap})
        return json.loads(self.succeeds(result).stdout)["landlock_abi"]

    def test_cap_only_lowers(self):
        real = self.abi()
        for cap in range(FLOOR, real + 3):
            self.assertEqual(self.abi(str(cap)), min(cap, real))
        for text in NO_NUMBERS:
            self.assertEqual(self.abi(text), real, text)

    @variants("forged")
    def test_refusals_are_the_same_under_every_cap(self):
        victim = self.put(self.outside / "victim")
        key = self.put(self.home / ".ssh/id_ed25519")
        outsider = self.start(["sleep", "600"]).pid
        servers = [StreamServer(), StreamServer(f"@{self.root}"),
                   StreamServer(self.outside / "socket")]
        acts = [("read", key), ("write", victim), ("truncate", victim),
                ("open", victim, os.O_RDONLY | os.O_TRUNC),
                call("renameat", -1, victim, -1, self.work / "moved"),
                *(("connect", server.endpoint) for server in servers)]
        before = self.snapshot()
        for cap in range(FLOOR, self.abi() + 2):
            with self.subTest(cap), self.probe(env={**self.env, CAP: str(cap)}) as probe:
                for act in acts:
                    probe.fails("EACCES", *act)
                probe.fails("EPERM", *call("kill", outsider, signal.SIGKILL))
        self.assertEqual(self.snapshot(), before)
        self.assertEqual([server.arrivals() for server in servers], [0, 0, 0])
        self.assertTrue(is_running(outsider))
        with self.native_probe() as probe:
            for act in (*acts, call("kill", outsider, signal.SIGKILL)):
                probe.does(*act)

    @variants("raw", *on_limited_hosts("raw"))
    def test_imitation_is_in_force(self):
        caps = [cap for cap in (2, 4) if f"abi{cap}" in self.hosts]
        report = json.loads(self.postern("doctor", "--json").stdout)
        self.assertEqual(report["landlock_abi"], min([self.abi(), *caps]))
        if "docker" in self.hosts:
            with self.probe() as probe:
                probe.fails("EPERM", *call(SYS_PIDFD_GETFD, -1, 0, 0))
