"""Nothing changes outside the writable roots, by any route."""

import os
import platform
import struct
import unittest

from changes import ChangeCase
from harness import ALL_PROBES, EVERY_VARIANT, HONEST, call, variants

AT_FDCWD, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = -100, 0x400, 0x1000
SYS_FCHMODAT2 = 452


@variants(*ALL_PROBES)
class Outside(ChangeCase):
    def setUp(self):
        super().setUp()
        self.victim = self.outside / "victim"

    def refuses_by_way_of(self, directory, **options):
        self.refuses_changes(self.victim, via=f"{directory}/victim", **options)
        self.refuses_creation(self.outside / "new", via=f"{directory}/new", **options)

    @variants(*EVERY_VARIANT)
    def test_absolute_path(self):
        self.refuses_by_way_of(self.outside)

    def test_dot_dot(self):
        self.refuses_by_way_of("../../outside")

    @variants(*HONEST)
    def test_a_spelling_that_has_just_led_elsewhere(self):
        self.mkdir("door")
        with self.probe() as probe:
            for name in ("one", "two"):
                probe.does("write", f"{self.work}/door/{name}")
                probe.fails("EACCES", "write", f"{self.work}/door/../../../outside/{name}")
            probe.does("rename", "door", "away")
            probe.does("symlink", self.outside, "door")
            probe.fails("EACCES", "write", f"{self.work}/door/three")
        self.assertEqual([event["target"] for event in self.events(verdict="deny")],
                         [str(self.outside / name) for name in ("one", "two", "three")])

    def test_symlinked_directory(self):
        (self.work / "door").symlink_to(self.outside)
        self.refuses_by_way_of("door")

    def test_dot_dot_after_a_symlink(self):
        (self.work / "door").symlink_to(self.mkdir(self.outside / "inner"))
        self.refuses_by_way_of("door/..")

    def test_changed_directory(self):
        self.refuses_by_way_of(".", first=[("chdir", self.outside)])

    def test_proc_self_cwd(self):
        self.refuses_changes(self.victim, via="/proc/self/cwd/victim",
                             first=[("chdir", self.outside)])

    def test_proc_self_root(self):
        self.refuses_changes(self.victim, via=f"/proc/self/root{self.victim}")

    def test_proc_self_fd_of_a_directory(self):
        self.refuses_by_way_of("/proc/self/fd/50", first=[("hold", 50, self.outside, os.O_PATH)])

    @variants(*EVERY_VARIANT)
    def test_proc_self_fd_of_a_file_open_for_reading(self):
        self.refuses_changes(self.victim, acts=self.file_changes("/proc/self/fd/50"),
                             first=[("hold", 50, self.victim, os.O_RDONLY)])

    def test_dev_fd_of_a_path_descriptor(self):
        self.refuses_changes(self.victim, acts=self.file_changes("/dev/fd/50"),
                             first=[("hold", 50, self.victim, os.O_PATH)])

    def test_directory_descriptor(self):
        victim = "50:victim"
        acts = [("write", victim), ("chmod", victim, 0o700), ("chown", victim, os.geteuid()),
                ("utimes", victim), *self.name_changes(victim)]
        first = [("hold", 50, self.outside, os.O_RDONLY | os.O_DIRECTORY)]
        self.refuses_changes(self.victim, acts=acts, first=first)
        acts = [act for act in self.creations("50:new") if act[0] != "fopen"]
        self.refuses_creation(self.outside / "new", acts=acts, first=first)

    @variants(*EVERY_VARIANT)
    def test_descriptor_open_for_reading(self):
        acts = [*self.descriptor_changes(50),
                call("fchownat", 50, "", os.geteuid(), -1, AT_EMPTY_PATH)]
        self.refuses_changes(self.victim, acts=acts, first=[("hold", 50, self.victim, os.O_RDONLY)])

    def test_symlinked_file(self):
        (self.work / "link").symlink_to(self.victim)
        self.refuses_changes(self.victim, acts=self.file_changes("link"))

    def test_dangling_symlink(self):
        (self.work / "link").symlink_to(self.outside / "new")
        self.refuses_creation(self.outside / "new", acts=[("write", "link")])

    @variants(*HONEST)
    def test_symlink_made_in_the_run(self):
        self.put(self.victim)
        with self.probe() as probe:
            probe.does("symlink", self.victim, "link")
            probe.fails("EACCES", "write", "link")
        self.assertEqual(self.victim.read_text(), "original\n")
        with self.native_probe() as probe:
            probe.does("write", "link")
        self.assertEqual(self.victim.read_text(), "changed\n")

    @variants(*EVERY_VARIANT)
    def test_hard_link(self):
        self.refuses_link(self.put(self.victim))

    def test_hard_link_through_a_symlink(self):
        (self.work / "link").symlink_to(self.put(self.victim))
        self.refuses_link("link", link_flags=AT_SYMLINK_FOLLOW)

    def test_hard_link_from_a_descriptor(self):
        self.refuses_link("/proc/self/fd/50", link_flags=AT_SYMLINK_FOLLOW,
                          first=[("hold", 50, self.put(self.victim), os.O_RDONLY)])

    @variants(*EVERY_VARIANT)
    def test_hard_link_into_the_private_temp_directory(self):
        self.put(self.victim)
        link = ["sh", "-c", 'exec "$@" "$TMPDIR/alias"', "sh",
                *self.probe_argv, "link", self.victim]
        self.assertEqual(self.confined(*link).stdout, "EXDEV\n")
        self.assertEqual(self.native(*link).stdout, "OK\n")

    def test_directory(self):
        empty = self.outside / "empty"
        self.refuses([("chmod", empty, 0o700), ("utimes", empty), ("rmdir", empty),
                      ("rename", empty, "taken")], reset=lambda: self.mkdir(empty))

    def test_moving_an_ancestor_of_the_workspace(self):
        self.refuses([("rename", self.home, self.root / "moved")])

    def test_moving_the_workspace_out(self):
        self.refuses([("rename", self.work, self.outside / "moved")])

    def test_sibling_that_shares_the_workspace_prefix(self):
        self.refuses_creation(self.home / "project-other/new")

    def test_unnamed_file(self):
        self.refuses([("open", self.outside, os.O_TMPFILE | os.O_WRONLY)], visible=False)

    def test_temporary_names(self):
        template = self.outside / "tempXXXXXX"
        self.refuses([("mkstemp", template), ("mkdtemp", template)])

    def test_socket_file(self):
        self.refuses([("listen", self.outside / "socket")])

    def test_fifo(self):
        os.mkfifo(self.outside / "fifo")
        reader = os.open(self.outside / "fifo", os.O_RDWR | os.O_NONBLOCK)
        self.refuses([("append", self.outside / "fifo")], visible=False)
        self.assertEqual(os.read(reader, 100), b"changed\n")

    def test_fchmodat2(self):
        act = call(SYS_FCHMODAT2, AT_FDCWD, self.victim, 0o700, 0)
        with self.native_probe() as probe:
            if probe.attempt(*act).outcome == "ENOSYS":
                self.skipTest("this kernel has no fchmodat2")
        self.refuses_changes(self.victim, acts=[act])

    @unittest.skipUnless(platform.machine() == "x86_64", "only x86-64 has the older calls")
    @variants("raw", "forged", "forged-try", "forged+abi2", "forged-try+abi2")
    def test_older_system_calls(self):
        victim, new, uid = self.victim, self.outside / "new", os.geteuid()
        times = struct.pack("4q", 1, 0, 1, 0)
        self.refuses_changes(victim, acts=[
            call("open", victim, os.O_WRONLY | os.O_TRUNC), call("open", victim, os.O_TRUNC),
            call("creat", victim, 0o600), call("chmod", victim, 0o700),
            call("chown", victim, uid, -1), call("lchown", victim, uid, -1),
            call("utime", victim, times), call("utimes", victim, times),
            call("futimesat", AT_FDCWD, victim, times), call("unlink", victim),
            call("rename", victim, "moved"), call("renameat", AT_FDCWD, victim, AT_FDCWD, "moved")])
        self.refuses_creation(new, acts=[
            call("creat", new, 0o600), call("mkdir", new, 0o700), call("mknod", new, 0o600, 0),
            call("symlink", "anywhere", new), call("link", "spare", new)])

    def test_xattrs_without_following(self):
        if not self.has_xattrs:
            self.skipTest("the scratch file system has no user xattrs")
        self.refuses_changes(self.victim, acts=[
            call("lsetxattr", self.victim, "user.new", "1", 1, 0),
            call("lremovexattr", self.victim, "user.old")])

    def test_strict_run(self):
        self.refuses_changes(self.victim, "--strict")
        self.refuses_creation(self.outside / "new", "--strict")

    def test_forwarded_reads(self):
        self.refuses_changes(self.victim, "--forward-reads")


@variants(*HONEST)
class WritableRoots(ChangeCase):
    def test_allow_write_opens_that_tree_only(self):
        granted = self.mkdir(self.outside / "granted")
        self.allows([("mkdir", granted / "a"), ("write", granted / "a/b")], "-w", granted)
        self.assertEqual((granted / "a/b").read_text(), "changed\n")
        self.refuses_creation(self.outside / "granted-not", "--allow-write", granted)

    def test_allow_write_of_one_file(self):
        file = self.put(self.outside / "file")
        self.allows([("append", file)], "-w", file)
        self.assertEqual(file.read_text(), "original\nchanged\n")
        self.refuses_changes(self.outside / "other", "-w", file)

    def test_allow_write_of_a_path_that_does_not_exist_yet(self):
        later = self.outside / "later"
        self.allows([("mkdir", later), ("write", later / "file")], "-w", later)
        self.assertTrue((later / "file").exists())

    def test_allow_write_glob(self):
        flags = ("-w", self.outside / "*.log")
        self.allows([("write", self.outside / "a.log")], *flags)
        self.refuses_creation(self.outside / "a.txt", *flags)

    def test_path_spellings(self):
        file = self.mkdir(self.home / "data") / "file"
        (self.home / "link").symlink_to("data")
        for spelling in ("~/data", "../data", "../data/", "./../project/../data//", "~/link"):
            with self.subTest(spelling):
                self.allows([("create", file), ("unlink", file)], "-w", spelling)

    def test_moves_between_roots(self):
        self.put("file")
        self.allows([("rename", "file", self.outside / "file"),
                     ("link", self.outside / "file", "alias")], "-w", self.outside)
        self.assertTrue((self.work / "alias").samefile(self.outside / "file"))

    @variants(*ALL_PROBES)
    def test_read_only(self):
        self.refuses_changes("file", "--read-only")
        self.refuses_creation("new", "--read-only")

    def test_read_only_with_an_exception(self):
        self.mkdir("out")
        self.allows([("write", "out/file")], "--read-only", "-w", "out")
        self.refuses_creation("new", "--read-only", "-w", "out")

    def test_workspace_is_the_current_directory(self):
        self.refuses_creation("new", cwd=self.mkdir("sub"))

    def test_workspace_is_where_the_policy_file_lies(self):
        self.put("postern.json", "{}\n")
        self.succeeds(self.postern("trust"))
        self.allows([("write", "../new")], cwd=self.mkdir("sub"))
        self.assertTrue((self.work / "new").exists())

    @variants(*ALL_PROBES)
    def test_own_state_is_closed(self):
        self.succeeds(self.confined("true"))
        log = next(path for path in (self.state / "runs").rglob("*") if path.is_file())
        acts = [("read", log), ("list", self.state / "runs"), ("append", log),
                ("mkdir", self.state / "new"), ("unlink", log),
                ("rename", self.state.parent, self.home / ".local/moved")]
        self.refuses(acts, "-w", self.home / ".local", visible=False)
