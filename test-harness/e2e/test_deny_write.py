"""--deny-write is about a name, for the whole run."""

import os

from changes import ChangeCase
from harness import ALL_PROBES, EVERY_VARIANT, HONEST, changed_paths, variants


@variants(*ALL_PROBES)
class DenyWrite(ChangeCase):
    @variants(*EVERY_VARIANT)
    def test_file(self):
        self.refuses_changes("kept", "--deny-write", "kept")

    def test_all_beneath_a_directory(self):
        self.refuses_changes("kept/deep/file", "--deny-write", "kept/")
        self.refuses_creation("kept/deep/new", "--deny-write", "kept/")

    @variants(*EVERY_VARIANT)
    def test_path_that_does_not_exist_yet(self):
        self.refuses_creation("later", "--deny-write", "later")

    def test_glob(self):
        self.refuses_changes("a/b/old.lock", "--deny-write", "**/*.lock")
        self.refuses_creation("a/new.lock", "--deny-write", "**/*.lock")

    def test_beats_a_deeper_allow(self):
        self.refuses_changes("kept/file", "--deny-write", "kept", "-w", "kept/file")

    def test_beats_the_same_allow(self):
        self.refuses_creation(self.outside / "new",
                              "-w", self.outside, "--deny-write", self.outside)

    def test_inside_another_writable_root(self):
        kept = self.outside / "kept"
        self.refuses_changes(kept, "-w", self.outside, "--deny-write", kept)

    def test_through_a_symlink(self):
        (self.work / "link").symlink_to("kept")
        self.refuses_changes("kept", "--deny-write", "kept", acts=self.file_changes("link"))

    def test_through_a_descriptor(self):
        acts = self.file_changes("/proc/self/fd/50") + self.descriptor_changes(50)
        self.refuses_changes("kept", "--deny-write", "kept", acts=acts,
                             first=[("hold", 50, "kept", os.O_RDONLY)])

    def test_hard_link(self):
        self.refuses_link(self.put("kept"), "--deny-write", "kept")

    def test_covers_what_the_name_resolves_to(self):
        (self.work / "name").symlink_to("real")
        self.refuses_changes("real", "--deny-write", "name")
        self.refuses([("unlink", "name")], "--deny-write", "name")

    def test_symlink_on_the_way_cannot_be_changed(self):
        self.put("real/kept")
        (self.work / "way").symlink_to("real")
        (self.work / "other").symlink_to(self.mkdir("elsewhere"))
        self.refuses([("exchange", "other", "way"), ("rename", "other", "way"), ("unlink", "way")],
                     "--deny-write", "way/kept")

    def test_symlink_on_the_way_cannot_be_made(self):
        self.put("real/kept")
        (self.work / "ready").symlink_to("real")
        self.refuses([("symlink", "real", "way"), ("rename", "ready", "way")],
                     "--deny-write", "way/kept")

    @variants(*EVERY_VARIANT)
    def test_ancestors_cannot_be_moved(self):
        self.mkdir("other")
        self.refuses([("rename", "a/b", "a/moved"), ("rename", "a", "moved"),
                      ("exchange", "other", "a")],
                     "--deny-write", "a/b/kept", reset=lambda: self.put("a/b/kept"))

    def test_move_that_brings_contents_under_a_rule(self):
        self.put("staging/kept")
        self.refuses([("rename", "staging", "final")], "--deny-write", "final/kept")

    def test_move_that_brings_contents_under_a_glob(self):
        self.put("staging/deep/a.lock")
        self.mkdir("final")
        self.refuses([("rename", "staging", "final/in")], "--deny-write", "final/**/*.lock")

    def test_move_that_takes_contents_out_of_a_glob(self):
        self.put("src/deep/a.lock")
        self.refuses([("rename", "src/deep", "free")], "--deny-write", "src/**/*.lock")

    def test_file_replaced_from_outside(self):
        self.put("kept")
        with self.probe("--deny-write", "kept") as probe:
            probe.fails("EACCES", "write", "kept")
            self.put("fresh", "fresh\n").replace(self.work / "kept")
            probe.fails("EACCES", "write", "kept")
        self.assertEqual((self.work / "kept").read_text(), "fresh\n")
        with self.native_probe() as probe:
            probe.does("write", "kept")


@variants(*HONEST)
class Reach(ChangeCase):
    def test_file_stays_readable(self):
        self.put("kept")
        self.assertEqual(self.allows([("read", "kept")], "--deny-write", "kept"), ["original"])

    def test_glob_forms(self):
        self.mkdir("sub/deep")
        for glob, denied, spared in (
                ("*.lock", ["a.lock", ".b.lock"], ["a.locks", "sub/a.lock"]),
                ("v?", ["v1"], ["v", "v12"]),
                ("n[0-4]", ["n3"], ["n5"]),
                ("**/key", ["key", "sub/key", "sub/deep/key"], ["sub/keys", "monkey"]),
                ("*/only", ["sub/only"], ["only", "sub/deep/only"]),
                ("plain", ["plain"], ["plainer", "sub/plain"])):
            with self.subTest(glob):
                self.refuses([("create", path) for path in denied], "--deny-write", glob)
                self.allows([("create", path) for path in spared], "--deny-write", glob)

    def test_starting_directory_is_no_pattern(self):
        odd = self.mkdir("a[1]*")
        self.refuses([("create", "kept")], "--deny-write", "kept", cwd=odd)
        self.allows([("create", "free")], "--deny-write", "kept", cwd=odd)

    def test_missing_ancestors_can_be_made(self):
        with self.probe("--deny-write", "a/b/kept") as probe:
            probe.does("mkdir", "a")
            probe.does("mkdir", "a/b")
            probe.does("write", "a/b/free")
            probe.fails("EACCES", "write", "a/b/kept")
        self.assertEqual(os.listdir(self.work / "a/b"), ["free"])

    def test_directory_with_nothing_denied_can_be_moved(self):
        self.put("a/deep/file")
        self.allows([("rename", "a", "b")], "--deny-write", "**/*.lock")
        self.assertTrue((self.work / "b/deep/file").exists())

    def test_no_placeholder_appears(self):
        before = self.snapshot()
        with self.probe("--deny-write", "later", "--deny-read", "hidden/later") as probe:
            probe.fails("ENOENT", "read", "later")
            self.assertEqual(changed_paths(before, self.snapshot()), [])
