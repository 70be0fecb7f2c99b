"""Tests of connections, and a private network of two machines to run some of them in."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

from harness import Case, wait_until
from servers import GREETING, NameServer, StreamServer, ipv6_loopback_works

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
RTM_NEWLINK, RTM_NEWADDR = 16, 20
NLM_CREATE_AND_ACK = 0x405
IFLA_LINKINFO, IFLA_NET_NS_FD = 18, 28
IFLA_INFO_KIND, IFLA_INFO_DATA, VETH_INFO_PEER = 1, 2, 1
IFA_LOCAL, IFA_F_NODAD = 2, 2
SIOCGIFFLAGS, IFF_UP, IFF_RUNNING = 0x8913, 0x1, 0x40
LOOPBACK_LINK, NEAR_LINK, FAR_LINK = 1, 10, 11

# The test's machine, and the addresses of the one other machine that it can reach.
HERE, HERE6 = "203.0.113.1", "2001:db8::1"
FAR, FAR_OTHER, FAR6, FAR6_OTHER = "203.0.113.10", "203.0.113.200", "2001:db8::10", "2001:db8::200"
FAR_PRIVATE, FAR_LINK_LOCAL, RESOLVER = "10.7.7.10", "169.254.7.10", "203.0.113.53"
NEAR_ADDRESSES = (HERE, HERE6, "10.7.7.1", "169.254.7.1")
FAR_ADDRESSES = (FAR, FAR_OTHER, FAR6, FAR6_OTHER, FAR_PRIVATE, FAR_LINK_LOCAL, RESOLVER)

libc = ctypes.CDLL(None, use_errno=True)


def checked(name, *arguments):
    if getattr(libc, name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def enter_private_mounts():
    """An ordinary user keeps its id in the user namespace that this takes, so the programs that
    it starts there have no privileges either."""
    uid, gid = os.geteuid(), os.getegid()
    checked("unshare", CLONE_NEWNS | (CLONE_NEWUSER if uid else 0))
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    checked("mount", None, b"/", None, MS_REC | MS_PRIVATE, None)


def attribute(kind, payload):
    return struct.pack("HH", 4 + len(payload), kind) + payload + bytes(-len(payload) % 4)


def netlink(kind, body):
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as route:
        route.send(struct.pack("IHHII", 16 + len(body), kind, NLM_CREATE_AND_ACK, 0, 0) + body)
        error = -struct.unpack_from("i", route.recv(4096), 16)[0]
    if error:
        raise OSError(error, f"netlink: {os.strerror(error)}")


def link(index, flags=0):
    return struct.pack("BHiII", 0, 0, index, flags, flags)


def add_cable(far_namespace):
    peer = link(FAR_LINK) + attribute(IFLA_NET_NS_FD, struct.pack("I", far_namespace))
    details = (attribute(IFLA_INFO_KIND, b"veth")
               + attribute(IFLA_INFO_DATA, attribute(VETH_INFO_PEER, peer)))
    netlink(RTM_NEWLINK, link(NEAR_LINK) + attribute(IFLA_LINKINFO, details))


def bring_up(index, addresses):
    netlink(RTM_NEWLINK, link(LOOPBACK_LINK, IFF_UP))
    netlink(RTM_NEWLINK, link(index, IFF_UP))
    for address in addresses:
        family, prefix = (socket.AF_INET6, 64) if ":" in address else (socket.AF_INET, 24)
        netlink(RTM_NEWADDR, struct.pack("4BI", family, prefix, IFA_F_NODAD, 0, index)
                + attribute(IFA_LOCAL, socket.inet_pton(family, address)))


def link_is_running(index):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        request = struct.pack("40s", socket.if_indextoname(index).encode())
        flags, = struct.unpack_from("H", fcntl.ioctl(any_socket, SIOCGIFFLAGS, request), 16)
    return flags & IFF_RUNNING


class NetworkCase(Case):
    def need_ipv6(self):
        if not ipv6_loopback_works():
            self.skipTest("this machine has no IPv6 loopback")

    def reaches(self, server, act, *flags):
        self.allows([act], *flags)
        self.assertEqual(server.next_message(), GREETING)

    def cannot_reach(self, server, acts, *flags, errno="EACCES", first=()):
        """The three parts of a denial, judged by what arrives at `server`."""
        with self.probe(*flags) as probe:
            for act in first:
                probe.does(*act)
            for act in acts:
                probe.fails(errno, *act)
        self.assertEqual(server.arrivals(), 0)
        with self.native_probe() as probe:
            for act in acts:
                probe.does(*act)
                self.assertEqual(server.next_message(), GREETING)


class PrivateNetworkCase(NetworkCase):
    """The test's process moves to a network that has a cable to one other machine and no way out.
    Servers made within `with self.far():` stand on that machine, as does the name server, which
    answers from `self.dns.records`."""

    def setUp(self):
        super().setUp()
        try:
            enter_private_mounts()
            self.build_network()
            self.replace_resolver_files()
        except OSError as error:
            self.skipTest(f"cannot make a private network ({error.strerror})")
        with self.far():
            self.dns = NameServer(RESOLVER, {})

    def build_network(self):
        checked("unshare", CLONE_NEWNET)
        self.far_namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        checked("unshare", CLONE_NEWNET)
        self.near_namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        add_cable(self.far_namespace)
        bring_up(NEAR_LINK, NEAR_ADDRESSES)
        with self.far():
            bring_up(FAR_LINK, FAR_ADDRESSES)
            wait_until(lambda: link_is_running(FAR_LINK), "the far link is up")
        wait_until(lambda: link_is_running(NEAR_LINK), "the near link is up")

    def replace_resolver_files(self):
        # The default is the host name's domain. Saying "none" breaks short names in musl 1.2.3.
        search = "search .\n" if "." in socket.gethostname() else ""
        for name, text in (("resolv.conf", f"nameserver {RESOLVER}\n{search}"),
                           ("nsswitch.conf", "hosts: files dns\n"),
                           ("hosts", "127.0.0.1 localhost\n::1 localhost\n")):
            source = self.put(self.root / "etc" / name, text)
            checked("mount", bytes(source), f"/etc/{name}".encode(), None, MS_BIND, None)
        if os.path.isdir("/var/run/nscd"):  # it would answer from the real network
            checked("mount", bytes(self.outside), b"/var/run/nscd", None, MS_BIND, None)

    def far_server(self, address=FAR, port=443, name=None):
        if name:
            self.dns.records.setdefault(name, []).append(address)
        with self.far():
            return StreamServer(address, port)

    @contextlib.contextmanager
    def far(self):
        checked("setns", self.far_namespace, CLONE_NEWNET)
        try:
            yield
        finally:
            checked("setns", self.near_namespace, CLONE_NEWNET)
