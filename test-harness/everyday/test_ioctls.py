"""Every family of ioctls in the kernel's headers has a class, and a run treats it that way."""

import re
import subprocess
from pathlib import Path

from everyday import Everyday, slow
from harness import call

INCLUDE = Path("/usr/include")
FOLDERS = ("asm-generic", "drm", "linux", "misc", "mtd", "rdma", "scsi", "sound", "video", "xen")
PRELUDE = "".join(f"#include <{name}.h>\n" for name in (
    "stddef", "stdint", "sys/types", "sys/time", "sys/socket", "linux/types", "linux/ioctl"))
DEFINITION = re.compile(r"^#\s*define\s+(\w+)[ \t]+(.*)", re.M)


def read_classes():
    """{header: (class, the type bytes of its requests that are plain numbers)}"""
    classes = {}
    for line in Path(__file__).with_name("ioctl-families.txt").read_text().splitlines():
        if line.startswith("["):
            current = line.strip("[]")
        for word in line.split() if line[:1] not in "[#" else ():
            header, *types = word.split(":")
            classes[header] = current, [int(text, 16) for text in types]
    return classes


def headers_with_requests():
    for path in (path for folder in FOLDERS for path in (INCLUDE / folder).rglob("*.h")):
        if re.search(r"\b_IO(R|W|WR|C)?\s*\(", path.read_text(errors="replace")):
            yield str(path.relative_to(INCLUDE))


def compile_to_text(source, *options):
    return subprocess.run(["cc", "-xc", "-w", "-ftrack-macro-expansion=0", *options, "-o-", "-"],
                          input=source, capture_output=True, text=True, env={"PATH": "/usr/bin"})


def requests_in(header, plain_types):
    """One whose argument's type the header leaves out gets the size of an int."""
    text = (INCLUDE / header).read_text(errors="replace").replace("\\\n", " ")
    numbers, lines = set(), []
    for name, body in DEFINITION.findall(text):
        if re.search(r"_IO(R|W|WR|C)?\w*\s*\(", body):
            lines.append(f"const unsigned request_{len(lines)} = {name};\n")
        elif (plain := re.match(r"0x([0-9A-Fa-f]{4})\b", body)):
            numbers.update({int(plain[1], 16)} if int(plain[1], 16) >> 8 in plain_types else ())
    start = f"{PRELUDE}#include <{header}>\n"
    result = compile_to_text(start + "".join(lines), "-S")
    if result.returncode:
        result = compile_to_text(start + "#line 1\n" + "".join(lines), "-E", "-P")
        bodies = re.findall(r"^const unsigned request_\d+ = (.*);", result.stdout, re.M)
        sized = (re.sub(r"sizeof\s*\([^()]*\)", "4", body) for body in bodies)
        result = compile_to_text("".join(f"const unsigned r{i} = {body};\n" for i, body
                                         in enumerate(sized) if not re.search(r"\b[A-Z_a-z]\w\w", body)),
                                 "-S")
    return numbers | {int(number) % 2**32
                      for number in re.findall(r"\.(?:long|word)\s+(-?\d+)$", result.stdout, re.M)}


class Families(Everyday):
    def test_each_family_has_a_class(self):
        headers = set(headers_with_requests())
        self.assertGreater(len(headers), 150)
        self.assertEqual(headers - set(read_classes()), set())

    @slow
    def test_a_run_treats_each_family_as_its_class_says(self):
        """With no descriptor, the kernel answers EBADF; a request that is closed never gets there."""
        self.need("cc")
        wrong = {}
        with self.probe("-q") as probe:
            for header, (wanted, plain_types) in read_classes().items():
                if not (INCLUDE / header).exists():
                    continue
                passes = {probe.attempt(*call("ioctl", -1, number, 0)).outcome == "EBADF"
                          for number in requests_in(header, plain_types)}
                found = {(): "none", (False,): "closed", (False, True): "some",
                         (True,): "open"}[tuple(sorted(passes))]
                if found != wanted:
                    wrong[header] = found
        self.assertEqual(wrong, {})
