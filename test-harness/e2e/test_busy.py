"""A thread that makes many calls gets a mailbox, and nothing else about them changes."""

import os
import sys

from harness import Case, needs, variants

PRELUDE = """
import ctypes, errno, os, random, resource, signal, socket, subprocess, sys, threading
libc = ctypes.CDLL(None, use_errno=True)
def outcome(call, *arguments, **options):
    try:
        return call(*arguments, **options) or 0
    except OSError as error:
        return errno.errorcode[error.errno]
def busy(name="busy"):
    for _ in range(100):
        os.mkdir(name)
        os.rmdir(name)
def mailboxes():
    return open("/proc/self/maps").read().count("postern-mailbox")
"""

RANDOM_CALLS = """
generator = random.Random(1)
names = ["a", "b", "a/a", "a/b", "b/a", "a/", "a/..", "", "x" * 300, "y/" * 1990]
top, held = os.open(".", os.O_PATH), []
def create(name, **where):
    held.append(os.open(name, os.O_RDWR | os.O_CREAT | generator.choice([0, os.O_EXCL]), **where))
    return held[-1]
for _ in range(4000):
    name, other = generator.choice(names), generator.choice(names)
    where = generator.choice([{}, {"dir_fd": top}, {"dir_fd": 30}])
    fd = generator.choice([*held, top, 30])
    print(outcome(generator.choice([
        lambda: create(name, **where), lambda: os.mkdir(name, **where),
        lambda: os.unlink(name, **where), lambda: os.rmdir(name, **where),
        lambda: os.link(name, other), lambda: os.umask(generator.choice([0o2, 0o22, 0o77])),
        lambda: os.fchmod(fd, 0o700) or os.fstat(fd).st_mode,
        lambda: os.utime(fd, (1, 2)) or os.fstat(fd).st_mtime,
        lambda: os.stat(name).st_mode])))
    if len(held) > 5:
        os.close(held.pop(0))
"""


@variants("dynamic", "dynamic+docker")
class Busy(Case):
    def python(self, script):
        return [sys.executable, "-Sc", PRELUDE + script]

    def as_natively(self, script):
        """Returns what it prints, which is the same confined."""
        native = self.succeeds(self.native(*self.python(script), cwd=self.mkdir("native")))
        confined = self.confined(*self.python(script), cwd=self.mkdir("confined"))
        self.assertEqual(self.succeeds_quietly(confined).stdout, native.stdout)
        return native.stdout

    def test_only_a_busy_thread_with_a_spare_processor_has_a_mailbox(self):
        command = self.python("os.mkdir('one'); print(mailboxes()); busy(); print(mailboxes())\n"
                              "os.rmdir('one'); sys.stdout.flush()\n"
                              "os.fork() and os._exit(os.wait()[1]); print(mailboxes())")
        processors = os.sched_getaffinity(0)
        wanted = int(len(processors) > 1 and "docker" not in self.hosts)
        self.assertEqual(self.succeeds(self.confined(*command)).stdout, f"0\n{wanted}\n0\n")
        os.sched_setaffinity(0, [min(processors)])
        self.assertEqual(self.succeeds(self.confined(*command)).stdout, "0\n0\n0\n")

    def test_random_calls(self):
        printed = self.as_natively(RANDOM_CALLS).split()
        self.assertLessEqual({"0", "EBADF", "EEXIST", "ENOENT", "ENOTDIR"}, set(printed))

    def test_denials_hold_and_every_call_is_recorded(self):
        target = self.put(self.outside / "file")
        before = self.snapshot()[str(target)]
        result = self.confined(*self.python(f"""
fd = os.open({str(target)!r}, os.O_RDONLY)
os.chdir({str(self.outside)!r})
for _ in range(100):
    print(outcome(os.fchmod, fd, 0), outcome(os.unlink, "file"), outcome(os.mkdir, "new"))
os.chdir({str(self.work)!r})
busy()
"""))
        self.assertEqual(self.succeeds(result).stdout.split(), ["EACCES"] * 300)
        self.assertEqual((os.listdir(self.outside), self.snapshot()[str(target)]),
                         (["file"], before))
        self.assertEqual([event["verdict"] for event in self.events(op="write")],
                         ["deny"] * 300 + ["allow"] * 200)

    @variants("dynamic")
    def test_each_thread_has_its_own_directory(self):
        if "docker" in self.hosts:
            self.skipTest("Docker refuses unshare")
        self.assertEqual(self.as_natively("""
def work(name):
    assert libc.unshare(0x200) == 0
    os.chdir(name)
    for number in range(400):
        os.mkdir(name + str(number))
threads = [threading.Thread(target=work, args=[os.mkdir(name) or name]) for name in "abc"]
busy()
[thread.start() for thread in threads], [thread.join() for thread in threads]
print([{entry[0] for entry in os.listdir(name)} for name in "abc"], len(os.listdir("a")))
"""), "[{'a'}, {'b'}, {'c'}] 400\n")

    def test_children_do_not_use_their_parents(self):
        self.assertEqual(self.as_natively("""
os.mkdir("inner")
for number in range(5):
    busy()
    if not os.fork():
        os.chdir("inner"), os.mkdir(f"forked{number}"), busy(), os._exit(0)
    subprocess.run(["mkdir", f"spawned{number}"], cwd="inner", check=True)
    assert os.wait()[1] == 0
print(os.listdir(), len(os.listdir("inner")))
"""), "['inner'] 10\n")

    def test_no_call_is_made_twice_when_the_channel_is_closed(self):
        self.as_natively("""
for number in range(20):
    busy()
    os.closerange(3, 100)
    print(os.open(str(number), os.O_WRONLY | os.O_CREAT | os.O_EXCL))
""")

    def test_nothing_is_made_without_a_descriptor_for_it(self):
        self.assertEqual(self.as_natively("""
busy()
resource.setrlimit(resource.RLIMIT_NOFILE, (60, 60))
while outcome(os.dup, 0) != "EMFILE":
    last = None
for _ in range(50):
    os.mkdir("/" + os.getcwd() + "/warm"), os.rmdir("/" + os.getcwd() + "/warm")
    last = outcome(os.open, "new", os.O_WRONLY | os.O_CREAT)
print(last, os.path.exists("new"))
"""), "EMFILE False\n")

    def test_a_process_may_turn_non_dumpable(self):
        self.as_natively("busy(); assert libc.prctl(4, 0, 0, 0, 0) == 0; busy(); print('done')")

    def test_a_signal_ends_one_call_and_not_the_next(self):
        self.assertEqual(self.as_natively("""
os.mkfifo("pipe")
signal.signal(signal.SIGALRM, lambda *_: None)
for _ in range(3):
    busy()
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    print(libc.open(b"pipe", os.O_WRONLY), errno.errorcode[ctypes.get_errno()])
    signal.setitimer(signal.ITIMER_REAL, 0)
    reader = threading.Timer(0.05, lambda: os.close(os.open("pipe", os.O_RDONLY)))
    reader.start()
    print(libc.close(libc.open(b"pipe", os.O_WRONLY)))
    reader.join()
"""), "-1 EINTR\n0\n" * 3)

    def test_a_new_program_can_be_run_at_once(self):
        self.as_natively("""
for _ in range(20):
    busy()
    fd = os.open("program", os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"#!/bin/true\\n"), os.fchmod(fd, 0o700), os.close(fd)
    print(os.waitpid(os.posix_spawn("program", ["program"], {}), 0)[1])
""")

    def test_a_close_lets_go_of_a_lock_at_once(self):
        self.as_natively("""
import fcntl, struct
lock = struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0)
other = os.open("file", os.O_RDWR | os.O_CREAT)
for _ in range(1000):
    fd = os.open("file", os.O_RDONLY)
    fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("hhqqi", fcntl.F_RDLCK, 0, 0, 0, 0))
    os.utime(fd), os.close(fd)
    assert fcntl.fcntl(other, fcntl.F_OFD_GETLK, lock)[0] == fcntl.F_UNLCK
""")


@needs("cc")
class Compiled(Case):
    def build_program(self, source, *flags):
        includes = "fcntl pthread signal stdlib sys/stat sys/time sys/wait time unistd".split()
        self.put("source.c", "".join(f"#include <{name}.h>\n" for name in includes) + source)
        self.succeeds(self.native("cc", "-pthread", *flags, "-o", "built", "source.c"))

    def passes(self, source):
        self.build_program("static void busy(int n) { while (n--) rmdir(\"missing\"); }" + source)
        self.succeeds(self.native("./built"))
        self.succeeds_quietly(self.confined("./built"))

    def test_an_open_is_still_a_cancellation_point(self):
        self.passes("""
static void *work(void *unused) {
    busy(500);
    pthread_cancel(pthread_self());
    return open("missing", O_WRONLY), unused;
}
int main(void) {
    for (int round = 0; round < 20; round++) {
        pthread_t thread;
        void *result;
        if (pthread_create(&thread, 0, work, 0) || pthread_join(thread, &result) || !result)
            return 1;
    }
}""")

    def test_a_signal_handler_may_fork(self):
        self.passes("""
static volatile pid_t child;
static void split(int number) { child = fork() + 1; }
int main(void) {
    signal(SIGALRM, split);
    for (int round = 0, status; round < 20; round++) {
        busy(500);
        setitimer(ITIMER_REAL, &(struct itimerval){{0}, {0, 500}}, 0);
        while (!child)
            busy(1);
        if (child == 1)
            _exit(0);
        if (wait(&status) < 0 || status)
            return 1;
        child = 0;
    }
}""")

    def test_a_stopped_clock_does_not_keep_a_call_from_being_interrupted(self):
        self.build_program("int clock_gettime(clockid_t id, struct timespec *now)"
                           "{ *now = (struct timespec){1, 0}; return 0; }", "-shared", "-fPIC")
        script = PRELUDE + """
os.mkfifo("pipe"), signal.signal(signal.SIGALRM, lambda *_: None), busy()
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
print(libc.open(b"pipe", os.O_WRONLY), errno.errorcode[ctypes.get_errno()])
signal.setitimer(signal.ITIMER_REAL, 0)
"""
        result = self.confined("sh", "-c", 'LD_PRELOAD=$LD_PRELOAD:./built exec "$@"', "sh",
                               sys.executable, "-Sc", script)
        self.assertEqual(self.succeeds(result).stdout, "-1 EINTR\n")
