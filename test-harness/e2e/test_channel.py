"""A malformed or oversized message costs its sender the channel and disturbs nothing else."""

import os
import random
import socket
import struct

from harness import Case, call, children_of, variants, wait_until

CHANNEL_PROTOCOL = 0x70737472
CALL_MKDIR, CALL_FIRST_TRAP_ONLY = 1, 19
ANSWER_FAILED, ANSWER_DONE = 0, 1
STRING_MAX, DATA_MAX = 4096, 65536
DIRECTORY_FD = 50
FIELDS = ("call", "thread", "umask", "flags", "mode", "x", "y", "descriptors", "path",
          "second_path", "name", "data")


def pack(value):
    if value is None:
        return b"\xc0"
    if isinstance(value, int):
        return b"\xd3" + struct.pack(">q", value)
    if isinstance(value, bytes):
        return b"\xc6" + struct.pack(">I", len(value)) + value
    return b"\xdc" + struct.pack(">H", len(value)) + b"".join(map(pack, value))


@variants("static")
class Channel(Case):
    def fields(self, **changes):
        """A request to make the directory `made`, starting from the one attached descriptor."""
        return list({**dict.fromkeys(FIELDS[:8], 0), **dict.fromkeys(FIELDS[8:]),
                     "call": CALL_MKDIR, "thread": self.thread, "umask": 0o22, "mode": 0o777,
                     "descriptors": 1, "path": b"made\0", **changes}.values())

    def request(self, **changes):
        return pack(self.fields(**changes))

    def setUp(self):
        super().setUp()
        self.sender = self.probe()
        self.thread = self.sender.getpid()
        self.sender.does("hold", DIRECTORY_FD, ".", os.O_PATH)
        self.bystander = self.open_channel()

    def open_channel(self):
        return int(self.sender.does(*call("socket", socket.AF_UNIX, socket.SOCK_SEQPACKET,
                                          CHANNEL_PROTOCOL)))

    def exchange(self, channel, packet, descriptors=1):
        """The reply, which is empty if the broker hung up."""
        self.sender.does("packet", channel, packet.hex(), DIRECTORY_FD, descriptors)
        reply = self.sender.attempt("receive", channel)
        self.assertIn(reply.outcome, ("OK", "ECONNRESET"))
        return bytes.fromhex(reply.detail)

    def exchange_once(self, packet, descriptors=1):
        channel = self.open_channel()
        reply = self.exchange(channel, packet, descriptors)
        self.sender.does(*call("close", channel))
        return reply

    def assert_undisturbed(self):
        reply = self.exchange(self.bystander, self.request(path=b"by-channel\0"))
        self.assertEqual(reply[:2], bytes([0x93, ANSWER_DONE]))
        self.sender.does("mkdir", "by-trap")
        self.assertEqual(self.sender.finish().status, 0)
        self.assertLessEqual({"by-channel", "by-trap"}, set(os.listdir(self.work)))

    def each_costs_the_channel(self, packets, descriptors=1):
        replies = {name: self.exchange_once(packet, descriptors)
                   for name, packet in packets.items()}
        self.assertEqual({name: reply for name, reply in replies.items() if reply}, {})
        self.assertEqual(os.listdir(self.work), [])
        self.assert_undisturbed()

    def test_bad_encoding(self):
        good = self.request()
        self.each_costs_the_channel({
            "empty": b"", "reserved byte": b"\xc1", "no array": pack(1), "a map": b"\x81\x01\x02",
            "cut short": good[:-1], "cut in the path": good[:-6], "trailing byte": good + b"\0",
            "two in one": good + good, "too few": pack(self.fields()[:-1]),
            "too many": pack(self.fields() + [0]), "nested": self.request(path=[b"made\0"]),
            "deeply nested": b"\x91" * 10000, "huge count": b"\xdd\xff\xff\xff\xff",
            "huge length": good[:-1] + b"\xc6\xff\xff\xff\xff"})

    def test_bad_fields(self):
        self.each_costs_the_channel({
            "unknown call": self.request(call=200), "negative call": self.request(call=-1),
            "call beyond 32 bits": self.request(call=CALL_MKDIR + 2 ** 32),
            "trap-only call": self.request(call=CALL_FIRST_TRAP_ONLY),
            "bytes for a number": self.request(mode=b"7"),
            "number for a path": self.request(path=1),
            "path with no NUL": self.request(path=b"made"), "empty path": self.request(path=b"")})

    def test_oversized(self):
        self.each_costs_the_channel({
            "path": self.request(path=b"x" * STRING_MAX + b"\0"),
            "data": self.request(data=bytes(DATA_MAX + 1)),
            "packet": self.request(data=bytes(2 * DATA_MAX)),
            "padding": self.request() + bytes(2 * DATA_MAX)})

    def test_missing_descriptor(self):
        self.each_costs_the_channel({"missing": self.request()}, descriptors=0)

    def test_too_many_descriptors(self):
        self.each_costs_the_channel({"too many": self.request()}, descriptors=64)

    def test_request_is_held_to_the_policy(self):
        reply = self.exchange_once(self.request(path=b"../../outside/made\0"))
        self.assertEqual(reply[:3], bytes([0x93, ANSWER_FAILED, 13]))
        self.assertEqual(os.listdir(self.outside), [])
        self.assert_undisturbed()

    def test_borrowed_thread_id_lends_nothing(self):
        outsider = self.start(["sleep", "600"], cwd=self.mkdir("theirs")).pid
        for name in (b"self", b"thread-self"):
            self.exchange_once(self.request(thread=outsider, path=b"/proc/%s/cwd/made\0" % name))
        self.assertEqual(os.listdir(self.work / "theirs"), [])
        self.assert_undisturbed()

    def test_damaged_requests(self):
        """The numbers are damaged but not the path, so that no request aims beyond the scratch."""
        generator = random.Random(1)
        for number in range(300):
            packet = bytearray(self.request(path=b"name%d\0" % number))
            packet[generator.randrange(3 + 8 * 9)] = generator.randrange(256)
            channel = self.open_channel()
            self.sender.does("packet", channel, packet.hex(), DIRECTORY_FD, 1)
            self.sender.does(*call("close", channel))
        self.assert_undisturbed()

    def test_calls_with_their_arguments_missing(self):
        for number in range(CALL_FIRST_TRAP_ONLY):
            for descriptors in (0, 1):
                channel = self.open_channel()
                packet = self.request(call=number, path=None, descriptors=descriptors, mode=0o755,
                                      x=-1, y=-1)
                self.sender.does("packet", channel, packet.hex(), DIRECTORY_FD, descriptors)
        self.assert_undisturbed()

    def test_sender_that_never_reads(self):
        channel = self.open_channel()
        self.sender.does(*call("fcntl", channel, 4, os.O_NONBLOCK))
        for _ in range(1000):
            self.sender.attempt("packet", channel, self.request().hex(), DIRECTORY_FD, 1)
        self.assert_undisturbed()

    def test_no_descriptor_lingers_in_the_broker(self):
        if os.geteuid() != 0:
            self.skipTest("only root may list the broker's descriptors")
        broker, = children_of(self.sender.pid)
        before = len(os.listdir(f"/proc/{broker}/fd"))
        for count in range(40):
            self.exchange_once(b"\xc1", descriptors=count)
        wait_until(lambda: len(os.listdir(f"/proc/{broker}/fd")) <= before, "they are closed")
        self.assert_undisturbed()


class NoCrossing(Case):
    """The preload opens a channel for a process's first call, and keeps it."""

    SCRIPT = """if True:
        import os, sys
        def sockets():
            return sum(os.path.exists(f"/proc/self/fd/{fd}") for fd in range(3, 64))
        before = sockets()
        exec(sys.argv[1])
        print(sockets() - before)"""

    def channels_for(self, statement):
        return int(self.succeeds(self.confined("python3", "-ISc", self.SCRIPT, statement)).stdout)

    def test_a_directory_that_is_there(self):
        self.assertEqual([self.channels_for("os.makedirs('d', exist_ok=True)") for _ in range(2)],
                         [1, 0])

    def test_the_null_device(self):
        self.assertEqual(self.channels_for("open('/dev/null', 'w').close()"), 0)
        for flag in ("--deny-write", "--deny-read"):
            self.refuses([("write", "/dev/null")], flag, "/dev/null", visible=False)
