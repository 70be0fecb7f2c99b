"""Roundabout ways to a host, to the launcher and to a hidden name."""

import os
import resource
import socket
import sys
import unittest
from pathlib import Path

from harness import HONEST, Case, call, needs, variants
from networks import FAR, FAR6, PrivateNetworkCase
from servers import DatagramServer

# One socket borrows the victim's address and writes to another, which then "answers" the victim.
BORROW_ADDRESS = """
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
borrowed, victim, port = sys.argv[1], sys.argv[2], int(sys.argv[3])
server, forger = socket.socket(family, socket.SOCK_DGRAM), socket.socket(family, socket.SOCK_DGRAM)
server.bind(("", 4000))
try:
    forger.setsockopt(socket.IPPROTO_IP, 15, 1)  # IP_FREEBIND
    forger.bind((borrowed, port))
    forger.sendto(b"hello", ("::1" if family == socket.AF_INET6 else "127.0.0.1", 4000))
    server.recvfrom(10)
except OSError:
    pass
server.sendto(b"escaped", (victim, port))
"""

FORK_WHILE_LOADER_IS_LOCKED = r"""
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int inside[2];

static int stay(struct dl_phdr_info *object, size_t size, void *context)
{
    return write(inside[1], "", 1) + pause();
}

static void *iterate(void *context)
{
    dl_iterate_phdr(stay, NULL);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    int status;
    if (pipe(inside) || pthread_create(&thread, NULL, iterate, NULL) ||
        !read(inside[0], &status, 1))
        _exit(2);
    if (fork() == 0) {
        alarm(10);
        _exit(kill(getpid(), 0));
    }
    wait(&status);
    _exit(status != 0);
}
"""


class Network(PrivateNetworkCase):
    def cannot_borrow(self, victim, arguments, *flags):
        command = (sys.executable, "-c", BORROW_ADDRESS, *arguments, victim.port)
        self.assertIn("PermissionError", self.confined(*command, flags=flags).stderr)
        self.assertEqual(victim.arrivals(), 0)
        self.succeeds(self.native(*command))
        self.assertEqual(victim.next_message(), b"escaped")

    def test_borrowed_loopback_address(self):
        self.cannot_borrow(DatagramServer(), ("127.255.255.255", "127.0.0.1"))

    def test_borrowed_remote_address(self):
        with self.far():
            victim = DatagramServer(FAR6)
        self.cannot_borrow(victim, (FAR6, FAR6), "--allow-listen", "udp://*")

    @variants(*HONEST)
    def test_socket_cannot_choose_its_device(self):
        with self.probe() as probe:
            fd = int(probe.does(*call("socket", socket.AF_INET, socket.SOCK_STREAM, 0)))
            probe.fails("EPERM", *call("setsockopt", fd, socket.SOL_SOCKET,
                                       socket.SO_BINDTODEVICE, b"lo", 2))

    def search_under(self, domain):
        with open("/etc/resolv.conf", "a") as file:
            file.write(f"\nsearch {domain}\n")

    def test_short_name_does_not_reach_a_denied_one(self):
        self.search_under("corp.test")
        self.dns.records["secret.corp.test"] = [FAR]
        with self.probe("-n", "*", "--deny-host", "*.corp.test") as probe:
            probe.fails("EAI_NONAME", "lookup", "secret")
        self.assertNotIn("secret.corp.test", self.dns.asked)
        with self.native_probe() as probe:
            self.assertEqual(probe.does("lookup", "secret"), f"{FAR}:0")

    def test_full_name_is_not_searched_for(self):
        self.search_under("corp.test")
        with self.probe("-n", "api.test") as probe:
            probe.fails("EAI_NONAME", "lookup", "api.test")
        self.assertEqual(self.dns.asked, {"api.test"})

    def test_allowed_short_name_is_searched_for(self):
        self.search_under("corp.test")
        self.dns.records["db.corp.test"] = [FAR]
        server = self.far_server(FAR, 5432)
        self.reaches(server, ("dial", "db", 5432), "-n", "db")

    def test_listener_wider_than_its_rule_is_explained(self):
        with self.probe("--allow-listen", "0.0.0.0:8080") as probe:
            probe.does("listen", "[::]:8080")
        self.assertIn("--allow-listen '[::]:8080'", probe.stderr())

    def test_reply_arrives_after_shutting_down_writing(self):
        self.succeeds_quietly(self.confined(sys.executable, "-c", """
import socket
server, client = (socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(2))
server.bind(("127.0.0.1", 0))
client.connect(server.getsockname())
client.send(b"ping")
client.shutdown(socket.SHUT_WR)
server.sendto(b"pong", server.recvfrom(10)[1])
assert client.recv(10) == b"pong"
"""))


class Launcher(Case):
    def test_script_with_very_many_arguments(self):
        self.put("script", "echo $#\n", 0o755)
        self.assertEqual(self.confined("./script", *["a"] * 150000).stdout, "150000\n")

    def test_stopped_command_still_times_out(self):
        result = self.shell("(sleep 10; echo x >late) & kill -STOP $$", "--timeout", "300ms")
        self.assertEqual((result.status, os.listdir(self.work)), (124, []))

    def test_traced_command_cannot_pass_it_a_signal(self):
        result = self.confined(
            sys.executable, "-c",
            "import ctypes, os; ctypes.CDLL(None).ptrace(0, 0, 0, 0); os.kill(os.getpid(), 10)",
            flags=("--timeout", "500ms"))
        self.assertEqual(result.status, 124, result.stderr)

    @unittest.skipIf(resource.getrlimit(resource.RLIMIT_CORE)[1] == 0, "core files are disabled")
    def test_only_the_command_may_dump_core(self):
        def core_limit(pid):
            lines = Path(f"/proc/{pid}/limits").read_text().splitlines()
            return next(line.split()[4] for line in lines if line.startswith("Max core"))

        def allow_cores():
            _, most = resource.getrlimit(resource.RLIMIT_CORE)
            resource.setrlimit(resource.RLIMIT_CORE, (1, most))
        self.env["ASAN_OPTIONS"] = "disable_coredump=0"
        with self.probe(preexec_fn=allow_cores) as probe:
            command = probe.getpid()
            self.assertEqual((core_limit(probe.pid), core_limit(command)), ("0", "1"))


class Preload(Case):
    @needs("gcc")
    def test_kill_in_a_child_forked_while_the_loader_is_locked(self):
        self.put("fork.c", FORK_WHILE_LOADER_IS_LOCKED)
        self.succeeds(self.native("gcc", "-pthread", "fork.c"))
        self.succeeds_quietly(self.confined("./a.out"))


@variants(*HONEST)
class Watches(Case):
    def test_credential_store_cannot_be_watched(self):
        create = 0x100
        store = self.mkdir(self.home / ".aws")
        with self.probe() as probe:
            fd = int(probe.does(*call("inotify_init1", 0)))
            probe.fails("EACCES", *call("inotify_add_watch", fd, store, create))
            probe.does(*call("inotify_add_watch", fd, self.work, create))
            self.put("appeared")
            self.assertIn(b"appeared".hex(), probe.does(*call("read", fd, bytearray(64), 64)))
