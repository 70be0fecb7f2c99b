"""postern trace against strace -f: the same build must give the same files and programs."""

import codecs
import os
import re

from everyday import PROGRAMS, Everyday
from harness import json_lines, needs, variants

MAKEFILE = """
report: bin/dynamic bin/static
\tbin/static bin/dynamic /bin/sh -c 'grep -rc include src | sort > $@.new && mv $@.new $@'
bin/dynamic: obj/unhooked.o libextra.a | bin
\t$(CC) -o $@ $^
bin/static: obj/unhooked.o | bin
\t$(CC) -static -o $@ $^ && chmod 700 $@
libextra.a: obj/leak.o obj/fetch.o
\t$(AR) rcs $@ $^
obj/%.o: src/%.c | obj
\t$(CC) -w -D_GNU_SOURCE -c -o $@ $<
bin obj:
\tmkdir $@
"""
OPENED = re.compile(r'open(?:at)?\(.*", (O_[A-Z_|]+).* = \d+<(.*?)(?:<.*>)?>$')
EXECUTED = re.compile(r'execve\("(.*?)", \[(.*)\], .* = 0$')


def unescape(text):
    return os.fsdecode(codecs.escape_decode(text)[0])


@needs("strace", "make", "cc", "ar")
class AgainstStrace(Everyday):
    def setUp(self):
        super().setUp()
        self.put("Makefile", MAKEFILE)
        for name in "unhooked.c", "leak.c", "fetch.c":
            self.put(f"src/{name}", (PROGRAMS / name).read_text())

    def plain(self, text):
        """Without what differs from one run to the next: temporary names and pids."""
        text = re.sub(r"/[^ =]*/cc\w{6}\b", "TMPDIR/cc", text)
        return re.sub(r"^/proc/\d+", "/proc/PID", re.sub(r"/st\w{6}$", "/st", text))

    def by_strace(self):
        logs = self.mkdir(self.root / "strace")
        self.succeeds(self.native("strace", "-ff", "-y", "-s", "100000", "-o", logs / "log", "-e",
                                  "trace=?open,openat,execve", "make", "-j2"))
        read, written, programs = set(), set(), []
        for line in (line for log in logs.iterdir() for line in log.read_text().splitlines()):
            if (call := OPENED.match(line)) and "O_PATH" not in call[1]:
                (read if "O_RDONLY" in call[1] else written).add(self.plain(unescape(call[2])))
            elif call := EXECUTED.match(line):
                words = re.findall(r'"((?:[^"\\]|\\.)*)"', call[2])
                programs.append([os.path.realpath(self.work / call[1]),
                                 *(self.plain(unescape(word)) for word in words)])
        return read, written, sorted(programs)

    def by_postern(self):
        output = self.root / "trace.jsonl"
        self.succeeds(self.postern("trace", "-o", output, *["--strict"] * (self.mode == "strict"),
                                   "make", "-j2"))
        events = json_lines(output.read_text())
        self.assertEqual(events[-1]["gaps"], 0)
        done = [event for event in events if event.get("result") == "ok"]
        return ({self.plain(event["target"]) for event in done if event["op"] == "read"},
                {self.plain(event["target"]) for event in done
                 if event.get("change") in ("create", "content") and "directory" not in event},
                sorted([event["target"], *map(self.plain, event["args"])]
                       for event in done if event["op"] == "exec"))

    @variants("default", "strict")
    def test_a_c_build(self):
        read, written, programs = self.by_strace()
        self.assertGreater(len(read), 100)
        self.assertIn(str(self.work / "bin/static"), written & {call[0] for call in programs})
        self.prepare("rm -r bin obj libextra.a report")
        for traced, expected in zip(self.by_postern(), (read, written, programs)):
            self.assertEqual(traced, expected)
