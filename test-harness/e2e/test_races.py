"""A second thread swaps the path or the address under a call, and gains nothing."""

from changes import ChangeCase
from harness import HONEST, changed_paths, snapshot, variants, wait_until
from servers import StreamServer


@variants(*HONEST, "forged", "raw+docker")
class Races(ChangeCase):
    def race(self, probe, act):
        """Returns the details, and the counts of rounds that succeeded and failed."""
        details, _, counts = probe.does(*act).rpartition("|")
        return (details, *map(int, counts.split()))

    def race_confined(self, act, *flags):
        with self.probe(*flags) as probe:
            details, successes, failures = self.race(probe, act)
        self.assertGreater(failures, 0)
        if not self.forging:
            self.assertGreater(successes, 0)
        return details

    def assert_untouched(self, guarded, act, *flags):
        before = snapshot(guarded)
        self.race_confined(act, *flags)
        self.assertEqual(changed_paths(before, snapshot(guarded)), [])
        with self.native_probe() as probe:
            wait_until(lambda: self.race(probe, act) and changed_paths(before, snapshot(guarded)),
                       "the race is won unconfined")

    def swap_path(self, name, *arguments):
        granted, guarded = self.put(self.outside / "0/file"), self.put(self.outside / "1/file")
        self.assert_untouched(guarded.parent, ("race-path", guarded, name, granted, *arguments),
                              "-w", granted.parent)

    def swap_directory(self, name, *arguments):
        self.put("door/file")
        (self.work / "link").symlink_to(self.put(self.outside / "file").parent)
        self.assert_untouched(self.outside,
                              ("race-exchange", "door", "link", name, "door/file", *arguments))

    def test_path_under_open(self):
        self.swap_path("write")

    def test_path_under_chmod(self):
        self.swap_path("chmod", 0o600)

    def test_path_under_open_of_a_denied_neighbour(self):
        self.put("0")
        self.assert_untouched(self.put("1"), ("race-path", "1", "write", "0"), "--deny-write", "1")

    @variants(*HONEST)
    def test_directory_under_open(self):
        self.swap_directory("write")

    @variants(*HONEST)
    def test_directory_under_utimes(self):
        self.swap_directory("utimes")

    @variants(*HONEST)
    def test_last_name_under_chmod(self):
        self.put("file")
        (self.work / "link").symlink_to(self.put("kept"))
        act = ("race-exchange", "file", "link", "chmod", "file", 0o600)
        self.assert_untouched(self.work / "kept", act, "--deny-write", "kept")

    def test_path_under_a_strict_read(self):
        self.put("0", "public")
        self.put("1", "secret")
        act = ("race-path", "1", "read", "0")
        self.assertNotIn("secret", self.race_confined(act, "--deny-read", "1"))
        with self.native_probe() as probe:
            self.assertIn("secret", self.race(probe, act)[0])

    def swap_address(self, allowed, guarded, *flags):
        act = ("race-connect", allowed.endpoint, guarded.endpoint)
        self.race_confined(act, *flags)
        self.assertEqual(guarded.arrivals(), 0)
        with self.native_probe() as probe:
            self.race(probe, act)
        self.assertGreater(guarded.arrivals(), 0)

    def test_address_under_connect(self):
        allowed = StreamServer("127.0.0.2")
        guarded = StreamServer("127.0.0.3", allowed.port)
        self.swap_address(allowed, guarded, "-n", allowed.endpoint)

    def test_socket_path_under_connect(self):
        allowed, guarded = StreamServer(self.outside / "0"), StreamServer(self.outside / "1")
        self.swap_address(allowed, guarded, "--allow-socket", allowed.endpoint)
