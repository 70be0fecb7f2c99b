"""Allowed work gives the results and errnos that it gives unconfined."""

import os
import resource
import shutil
import stat
import subprocess

from changes import ChangeCase
from harness import EVERY_HONEST, HONEST, Case, call, snapshot, variants

AT_SYMLINK_FOLLOW = 0x400


def portable(top):
    """A tree without its inode numbers, and without any times but those set on purpose."""
    return {os.path.relpath(path, top): [mode, links, uid, gid, time == 10 ** 18, *rest]
            for path, (mode, _, links, uid, gid, time, *rest) in snapshot(top).items()}


@variants(*HONEST)
class SameAsNative(ChangeCase):
    def transcript(self, start, acts):
        top = self.mkdir("top")
        with start(cwd=self.work) as probe:
            probe.does("chdir", top)
            replies = [(act, probe.attempt(*act)) for act in acts]
        self.assertEqual(probe.stderr(), "")
        tree = portable(top)
        shutil.rmtree(top)
        # Descriptor numbers and the order of a listing are not promised.
        return [(act, reply if act[0] == "read" else reply.outcome) for act, reply in replies], tree

    def compare(self, acts, *flags):
        native_replies, native_tree = self.transcript(self.native_probe, acts)
        replies, tree = self.transcript(lambda cwd: self.probe(*flags, cwd=cwd), acts)
        self.assertEqual([pair for pair in zip(replies, native_replies) if pair[0] != pair[1]], [])
        self.assertEqual(tree, native_tree)

    def work_acts(self):
        return [
            ("mkdir", "d"), ("create", "d/a"), ("append", "d/a"), ("read", "d/a"),
            ("link", "d/a", "b"), ("symlink", "d/a", "s"), ("chmod", "s", 0o640),
            ("setxattr", "b", "user.x"), ("setxattr", "b", "user.y"),
            ("removexattr", "s", "user.x"), ("chown", "b", os.geteuid()), ("utimes", "b"),
            ("write", "c"), ("truncate", "c"), ("exchange", "c", "d"), ("rename", "c", "e"),
            ("mknod", "fifo", stat.S_IFIFO | 0o640, 0), ("fopen", "f", "w"), ("fopen", "f", "a"),
            ("hold", 50, "e", os.O_RDONLY | os.O_DIRECTORY), ("write", "50:g"), ("mkdir", "50:h"),
            ("rename", "50:g", "50:h/g"), ("symlink", "g", "50:h/s"), ("unlink", "50:a"),
            ("hold", 51, "f", os.O_RDWR), ("ftruncate", 51), ("fchmod", 51, 0o600),
            ("fsetxattr", 51, "user.z"), ("fchown", 51, os.geteuid()), ("futimens", 51),
            ("hold", 52, ".", os.O_TMPFILE | os.O_RDWR), ("append", "/dev/fd/52"),
            ("link", "/proc/self/fd/52", "named", AT_SYMLINK_FOLLOW),
            ("hold", 53, "gone", os.O_CREAT | os.O_RDWR), ("unlink", "gone"), ("fchmod", 53, 0o600),
            ("symlink", "target", "dangling"), ("write", "dangling"), ("mkdir", "slash/"),
            ("mkdir", "x"), ("rmdir", "x/"), ("write", "sp ace \u00e9"), ("listen", "./socket"),
            call("umask", 0o027), ("create", "masked"), ("mkdir", "masked-directory"),
            ("open", "read-only", os.O_CREAT | os.O_WRONLY, 0o444),
            ("chdir", "e/h"), ("write", "../up"), ("append", "/dev/null"), ("list", ".")]

    def mistakes(self):
        return [
            ("mkdir", "d"), ("create", "d/f"), ("create", "f"), ("symlink", "loop", "loop"),
            ("symlink", "f", "s"), ("symlink", "none", "dangling"), ("mkdir", "empty"),
            ("symlink", "empty", "to-empty"),
            ("mkdir", "d"), ("mkdir", "dangling"), ("mkdir", "none/x"), ("mkdir", "f/x"),
            ("mkdir", "dangling/"), ("mkdir", "to-empty/"), ("mkdir", "f/"), ("mkdir", "loop"),
            ("create", "/dev/null"), ("open", "/dev/null", os.O_WRONLY | os.O_DIRECTORY),
            ("mkdir", "."), ("mkdir", ""), ("create", "f"), ("create", "dangling"),
            ("write", "d"), ("write", "f/"), ("write", "new/"), ("write", "loop"), ("write", ""),
            ("write", "n" * 256), ("write", "d/" * 2100), ("append", "none"),
            ("open", "s", os.O_WRONLY | os.O_NOFOLLOW), ("open", "f", os.O_DIRECTORY),
            ("write", "99:f"), ("unlink", "d"), ("unlink", "none"), ("unlink", "f/"),
            ("rmdir", "d"), ("rmdir", "f"), ("rmdir", "."), ("rmdir", "d/.."),
            ("rmdir", "to-empty"), ("rmdir", "to-empty/"), ("rename", "none", "x"),
            ("rename", "d", "d/x"), ("rename", "f", "d"), ("rename", "d", "f"),
            ("rename", "empty", "d"), ("rename", "f", "f"), ("rename", "f", "x/"),
            ("exchange", "f", "none"), ("link", "d", "x"), ("link", "f", "s"),
            ("link", "none", "x"), ("symlink", "x", "f"), ("symlink", "", "x"),
            ("truncate", "d"), ("chmod", "dangling", 0o600), ("fchmod", 99, 0o600),
            ("removexattr", "f", "user.none"), ("read", "none"), ("read", "d"), ("list", "f"),
            ("exec", "./f"), ("exec", "./none"), ("exec", "./d"),
            ("chmod", "f", 0o444), ("append", "f"), call("openat", -100, 1, os.O_WRONLY),
            ("mknod", "fifo", stat.S_IFIFO | 0o600, 0),
            ("open", "fifo", os.O_WRONLY | os.O_NONBLOCK)]

    @variants(*EVERY_HONEST)
    def test_changes(self):
        self.compare(self.work_acts())

    def test_errors(self):
        self.compare(self.mistakes())

    def test_strict_run(self):
        self.compare(self.work_acts(), "--strict")
        self.compare(self.mistakes(), "--strict")

    def test_forwarded_reads(self):
        self.compare(self.work_acts(), "--forward-reads")

    def test_calls_that_would_fail_anyway_are_no_denials(self):
        file = self.put(self.outside / "file")
        self.mkdir(self.home / ".aws")
        missing = self.outside / "missing"
        self.compare([("mkdir", self.outside), ("create", file), ("append", missing),
                      ("unlink", missing), ("rmdir", missing), ("chmod", missing, 0o600),
                      ("write", missing / "file"), ("write", self.outside),
                      ("rename", missing, "here"), ("symlink", "x", file),
                      ("read", self.home / ".aws/missing"), ("read", self.home / ".netrc")])

    def test_refusal_by_file_modes_is_no_denial(self):
        if os.geteuid() == 0:
            self.skipTest("file modes do not bind root")
        self.compare([("append", self.put(self.outside / "file", mode=0o444)),
                      ("read", self.put(self.outside / "closed", mode=0))])

    def test_new_descriptor_is_the_lowest_free_one(self):
        with self.probe() as probe:
            first = int(probe.does("open", "a", os.O_CREAT | os.O_WRONLY))
            probe.does("open", "b", os.O_CREAT | os.O_WRONLY)
            probe.does(*call("close", first))
            self.assertEqual(int(probe.does("open", "c", os.O_CREAT | os.O_WRONLY)), first)

    def test_close_on_exec_is_as_asked(self):
        with self.probe() as probe:
            for flag, wanted in ((0, "0"), (os.O_CLOEXEC, "1")):
                fd = int(probe.does("open", "file", os.O_CREAT | os.O_WRONLY | flag))
                self.assertEqual(probe.does(*call("fcntl", fd, 1)), wanted)

    def test_after_closing_every_descriptor(self):
        close_range = call(436, 3, 2 ** 31 - 1, 0)
        self.allows([("write", "before"), close_range, ("write", "after")])
        self.assertEqual((self.work / "after").read_text(), "changed\n")

    def test_with_few_descriptors(self):
        self.allows([("write", "file")],
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))

    def test_blocked_fifo_stalls_nothing_else(self):
        os.mkfifo(self.work / "fifo")
        probe = " ".join(map(str, self.probe_argv))
        script = f"{probe} append fifo & {probe} write other && cat fifo && wait"
        result = self.succeeds_quietly(self.shell(script))
        self.assertEqual(sorted(result.stdout.split()), ["OK", "OK", "changed"])

    def test_reopening_standard_output(self):
        with open(self.outside / "output", "a") as output:
            self.succeeds_quietly(self.confined(*self.probe_argv, "append", "/dev/stdout",
                                                stdout=output))
        self.assertEqual((self.outside / "output").read_text(), "changed\nOK\n")

    def test_standard_input_is_not_reopened_for_writing(self):
        file = self.put(self.outside / "input")
        argv = [*self.probe_argv, "append", "/dev/stdin"]
        with open(file) as source:
            self.assertEqual(self.confined(*argv, stdin=source).stdout, "EACCES\n")
            self.assertEqual(file.read_text(), "original\n")
            self.assertEqual(self.native(*argv, stdin=source).stdout, "OK\n")

    @variants("dynamic")
    def test_program_that_is_not_dumpable(self):
        pr_set_dumpable = 4
        self.allows([call("prctl", pr_set_dumpable, 0), ("mkdir", "d"), ("write", "d/file")])
        self.assertEqual((self.work / "d/file").read_text(), "changed\n")

    @variants("dynamic")
    def test_standard_streams_pass_through(self):
        result = self.shell("cat; echo error >&2", input="text\n")
        self.assertEqual(result, (0, "text\n", "error\n"))

    @variants("dynamic")
    def test_no_descriptor_leaks_into_the_command(self):
        argv = [self.helper("probe-static"), "list", "/proc/self/fd"]
        self.assertEqual(self.confined(*argv, stdin=subprocess.DEVNULL), self.native(*argv))

    @variants("dynamic")
    def test_many_children_ending_at_once(self):
        script = ("for i in $(seq 25); do sh -c 'true & true & true & exec /bin/echo *' || exit; "
                  "done")
        self.put("file")
        self.assertEqual(self.succeeds_quietly(self.shell(script)).stdout, "file\n" * 25)


class Locks(Case):
    def test_a_lock_ends_with_a_descriptor_that_a_trap_delivered(self):
        """libc's own functions pass the preload by, so nothing waits for the broker's copy."""
        script = """if True:
            import ctypes, os
            from fcntl import LOCK_EX, LOCK_NB, LOCK_UN
            libc, other = ctypes.CDLL("libc.so.6"), os.open("lock", os.O_RDONLY)
            for _ in range(500):
                fd = libc.open(b"lock", os.O_RDONLY | os.O_CLOEXEC)
                assert libc.flock(fd, LOCK_EX) == libc.close(fd) == 0
                assert libc.flock(other, LOCK_EX | LOCK_NB) == libc.flock(other, LOCK_UN) == 0"""
        self.put("lock")
        self.succeeds(self.confined("python3", "-ISc", script, flags=["--strict"]))
