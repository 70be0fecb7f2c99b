"""Lesser machines and other C libraries, and the hooks that imitate them."""

import json
import os
import signal
import sys

from harness import Case, call, is_running, needs, on_limited_hosts, variants
from servers import StreamServer

CAP = "POSTERN_TEST_LANDLOCK_ABI"
FLOOR = 2
NO_NUMBERS = ("", "0", "-1", "none", "99999999999999999999", str(2**32 + 1))
SYS_PIDFD_GETFD = 438

DATAGRAM_SOURCES = """
import socket
server, *clients = (socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(3))
for end in (server, *clients):
    end.bind(("127.0.0.1", 0))
for batch in (clients[:1], clients[1:], clients * 2):
    for client in batch:
        client.sendto(b"ping", server.getsockname())
    sources = [server.recvfrom(10)[1] for _ in batch]
    assert sources == [client.getsockname() for client in batch], sources
"""

# Sets every named field and leaves junk between them, first around a descriptor, then everywhere.
PADDED_MESSAGES = r"""
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
static char byte;
static struct iovec part = {&byte, 1};
static union { struct cmsghdr head; char room[CMSG_SPACE(sizeof(int))]; } control;
static struct mmsghdr one;
static struct mmsghdr *fresh(int junk) {
    struct msghdr *message = memset(&one, junk, sizeof one);
    memset(&control, 0xff, sizeof control);
    control.head.cmsg_len = CMSG_LEN(sizeof(int));
    control.head.cmsg_level = SOL_SOCKET, control.head.cmsg_type = SCM_RIGHTS;
    memset(CMSG_DATA(&control.head), 0, sizeof(int));
    message->msg_name = NULL, message->msg_namelen = 0, message->msg_flags = 0;
    message->msg_iov = &part, message->msg_iovlen = 1;
    message->msg_control = &control, message->msg_controllen = sizeof control;
    return &one;
}
int main(void) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    for (int junk = 0; junk <= 0xff; junk += 0xff) {
        printf("%zd ", sendmsg(ends[0], &fresh(junk)->msg_hdr, 0));
        printf("%zd ", recvmsg(ends[1], &fresh(junk)->msg_hdr, 0));
        printf("%d ", sendmmsg(ends[0], fresh(junk), 1, 0));
        printf("%d ", recvmmsg(ends[1], fresh(junk), 1, 0, NULL));
    }
}
"""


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


class Messages(Case):
    @variants("dynamic", "dynamic+docker")
    def test_datagrams_name_their_source(self):
        self.succeeds_quietly(self.confined(sys.executable, "-c", DATAGRAM_SOURCES))

    @needs("musl-gcc")
    def test_padding_in_musl_headers(self):
        self.put("padded.c", PADDED_MESSAGES)
        self.succeeds(self.native("musl-gcc", "-o", "padded", "padded.c"))
        for run in (self.native, self.confined):
            self.assertEqual(run("./padded"), (0, "1 " * 8, ""))


class Spellings(Case):
    def test_two_leading_slashes(self):
        key = self.put(self.home / ".ssh/id_ed25519")
        denied, linked = (self.put(self.outside / name) for name in ("denied", "linked"))
        (self.outside / "link").symlink_to(f"/{linked}")
        self.hides([key, denied, linked], "--deny-read", f"/{denied}",
                   "--deny-read", self.outside / "link", env={**self.env, "HOME": f"/{self.home}"})


@needs("nm")
class OtherLibraries(Case):
    def test_the_preload_needs_nothing_that_an_old_c_library_lacks(self):
        """glibc has had these since 2.4, or its port to arm64. None asks for a version."""
        old = """__environ __errno_location __getauxval __stack_chk_fail __stack_chk_guard
            dl_iterate_phdr environ fdopen inet_ntop memchr memcmp memcpy memmove memset
            pthread_setcanceltype sched_yield stpcpy strchr strcmp strcpy strcspn strdup strlen
            strncmp strnlen strspn strstr tcsetattr"""
        listed = self.succeeds(self.native("nm", "-Du", self.build / "libpostern-preload.so"))
        needed = {words[1] for words in map(str.split, listed.stdout.splitlines())
                  if words[0] == "U"}
        self.assertIn("strlen", needed)
        self.assertEqual(needed - set(old.split()), set())
