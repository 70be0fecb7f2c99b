"""Work on files. Each scenario prints what it sees, for comparison with a native run."""

import contextlib
import errno
import fcntl
import mmap
import multiprocessing
import os
import shutil
import sqlite3
import sys
import tempfile
from multiprocessing import shared_memory
from pathlib import Path


def outcome(function, *arguments):
    try:
        function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "OK"


def in_child(function):
    sys.stdout.flush()
    if os.fork() == 0:
        print(function(), flush=True)
        os._exit(0)
    os.wait()


def odd_names():
    names = [b"a" + bytes([byte]) for byte in range(1, 256) if byte != ord("/")]
    for name in names + [b"-", b"...", b" ", b"x (deleted)", b"\xff" * 255, b"**", b"~"]:
        os.mkdir(name)
        inner = os.path.join(name, name)
        os.close(os.open(inner, os.O_CREAT | os.O_WRONLY))
        os.chdir(name)
        os.symlink(name, b"link")
        os.chmod(b"link", 0o600)
        os.rename(name, b"renamed")
        os.chdir("..")
        print(name, sorted(os.listdir(name)), oct(os.stat(name + b"/renamed").st_mode))


def use_name(name):
    print(len(name), outcome(Path(name).write_text, "text"), outcome(Path(name).read_text),
          outcome(os.chmod, name, 0o600), outcome(os.rename, name, name[:-1] + "g"),
          outcome(os.unlink, name[:-1] + "g"), outcome(os.mkdir, name), outcome(os.listdir, name),
          outcome(os.rmdir, name))


def long_paths():
    directory = os.getcwd()
    while len(directory) < 3880:
        directory += "/" + "d" * 100
    os.makedirs(directory)
    for length in (4000, 4094, 4095, 4096):
        use_name(f"{directory}/".ljust(length, "f"))


def deep_directories():
    """Relative names work at a depth that no absolute path can reach."""
    top = os.open(".", os.O_RDONLY)
    try:
        for _ in range(25):
            os.mkdir("d" * 200)
            os.chdir("d" * 200)
            use_name("file")
    finally:
        os.chdir(top)
        shutil.rmtree("d" * 200)


def locks():
    def try_all():
        with open("locked", "r+") as other:
            return [outcome(lock, other, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    for lock in (fcntl.lockf, fcntl.flock)]

    with open("locked", "w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        fcntl.flock(file, fcntl.LOCK_EX)
        in_child(try_all)
        # Closing any duplicate of the descriptor on the way would drop the record lock.
        os.fchmod(file.fileno(), 0o600)
        os.utime(file.fileno())
        os.fchown(file.fileno(), -1, -1)
        os.chmod("locked", 0o644)
        os.link("locked", "other-name")
        os.truncate("locked", 0)
        in_child(try_all)
    in_child(try_all)
    for _ in range(200):  # no copy of a descriptor may outlive its close, and hold the lock
        with open("locked", "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def count_up(_):
    for _ in range(40):
        with contextlib.closing(sqlite3.connect("data.db", 60, isolation_level=None)) as database:
            database.execute("pragma synchronous = off")
            database.execute("begin immediate")
            value, = database.execute("select value from counter").fetchone()
            database.execute("update counter set value = ?", [value + 1])
            database.execute("commit")


def sqlite_wal():
    with contextlib.closing(sqlite3.connect("data.db")) as database:
        print(*database.execute("pragma journal_mode = wal").fetchone())
        database.executescript("create table counter(value); insert into counter values (0)")
    with multiprocessing.Pool(2) as pool:
        pool.map(count_up, range(2), 1)
    database = sqlite3.connect("data.db")
    for query in ("select value from counter", "pragma integrity_check"):
        print(*database.execute(query).fetchone())


def unnamed_files():
    for place in (".", tempfile.gettempdir(), "/tmp", "/dev/shm"):
        with tempfile.TemporaryDirectory(dir=place) as own:
            fd = os.open(place, os.O_TMPFILE | os.O_RDWR, 0o666)
            os.write(fd, b"text")
            os.fchmod(fd, 0o640)
            os.link(f"/proc/self/fd/{fd}", "named", dst_dir_fd=os.open(own, os.O_RDONLY))
            print(Path(own, "named").read_text(), oct(os.fstat(fd).st_mode), os.fstat(fd).st_nlink)


def memory_files():
    fd = os.memfd_create("program", 0)
    os.write(fd, Path("/bin/echo").read_bytes())
    os.fchmod(fd, 0o700)
    print(Path(f"/proc/self/fd/{fd}").read_bytes()[:4], mmap.mmap(fd, 4)[:])
    in_child(lambda: os.execve(fd, ["echo", "ran"], os.environ))


def fill(name):
    block = shared_memory.SharedMemory(name)
    block.buf[:4] = b"full"
    block.close()


def process_pools():
    for method in ("fork", "spawn", "forkserver"):
        block = shared_memory.SharedMemory(create=True, size=4)
        with multiprocessing.get_context(method).Pool(1) as pool:
            pool.apply(fill, [block.name])
        print(method, bytes(block.buf))
        block.close()
        block.unlink()
    # The helper processes would otherwise outlive this one by a moment.
    multiprocessing.forkserver._forkserver._stop()
    del pool
    multiprocessing.resource_tracker._resource_tracker._stop()


def copied_attributes():
    Path("file").touch()
    os.setxattr("file", "user.note", b"\0binary\xff" * 100)
    shutil.copy2("file", "copy")
    os.system("cp -a copy second && tar --xattrs -cf all.tar second && rm second && "
              "tar --xattrs -xf all.tar")
    print(os.getxattr("second", "user.note"))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
