#!/usr/bin/env python3
"""Times `postern trace` against `strace -f --seccomp-bpf`, and watches its memory.

Each round runs the work natively, under `postern run`, and under each tracer, in rotating order.
Both tracers write to a file, and strace is asked only for the calls that postern reports.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

from bench import TREE_FILES, Failed, Home, Unavailable, Workload, deadline, require, tree_files

CALLS = ("?open,?creat,openat,execve,execveat,connect,bind,listen,?mkdir,mkdirat,?unlink,unlinkat,"
         "?rmdir,?rename,renameat,renameat2,?link,linkat,?symlink,symlinkat,?chmod,fchmod,fchmodat,"
         "?chown,fchown,fchownat,truncate,utimensat")
SEARCHES = 5  # copies of the tree
SOURCES = 20
HEADERS = ("assert ctype dirent errno fcntl inttypes limits math netdb poll pthread signal stdio "
           "stdlib string time unistd sys/socket sys/stat sys/wait").split()
EVENTS = 10_000_000
READER = r"""
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (long left = atol(argv[argc - 1]); left > 0; left--)
        if (close(open("reader.c", O_RDONLY)) != 0)
            return 1;
}
"""


def grep(home: Home) -> Workload:
    for copy in range(SEARCHES):
        for name, content in tree_files():
            path = home.workspace / "sources" / str(copy) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return Workload(["sh", "-c", "grep -r needle sources | wc -l"], str(SEARCHES * TREE_FILES))


def build(home: Home) -> Workload:
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS)
    for number in range(SOURCES):
        (home.workspace / f"part{number}.c").write_text(
            f'{includes}int {f"part{number}" if number else "main"}(void) '
            '{ return puts("built") < 0; }\n')
    objects = " ".join(f"part{number}.o" for number in range(SOURCES))
    (home.workspace / "Makefile").write_text(
        f"program: {objects}\n\t{require('cc')} -o $@ $^\n\t./$@\n")
    return Workload([require("make"), "-sB"], "built", rounds=21)


WORKLOADS: dict[str, tuple[str, Callable[[Home], Workload]]] = {
    "grep": (f"grep -r {SEARCHES * TREE_FILES:,} files", grep),
    "build": (f"make, {SOURCES} C files", build),
}


def compare(name: str, home: Home, postern: str, rounds: int | None) -> dict[str, float]:
    workload = WORKLOADS[name][1](home)
    output = home.workspace.parent / "trace.jsonl"
    sides = {
        "native": [],
        "run": [postern, "run", "--"],
        "trace": [postern, "trace", "-q", "-o", str(output), "--"],
        "strace": [require("strace"), "-f", "--seccomp-bpf", "-e", f"trace={CALLS}", "-o",
                   str(output)],
    }
    times: dict[str, list[float]] = {side: [] for side in sides}
    order = list(sides)
    for _ in range(1 + (rounds or workload.rounds)):  # the first warms the caches
        for side in order:
            output.unlink(missing_ok=True)
            times[side].append(1000 * home.time(sides[side] + workload.command, workload.output))
            if side in ("trace", "strace") and output.read_bytes().count(b"\n") < 1000:
                raise Failed(f"{side} recorded next to nothing")
        order.append(order.pop(0))

    def added(side: str, base: str) -> float:
        return statistics.median(one - two for one, two in zip(times[side][1:], times[base][1:]))

    return {**{f"{side}_ms": statistics.median(times[side][1:]) for side in sides},
            "share": added("trace", "run") / added("strace", "native"),
            "share_with_confinement": added("trace", "native") / added("strace", "native")}


def peak_kib(home: Home, postern: str, events: int) -> int:
    """The most that any process of the run had resident, with every event checked off."""
    command = [postern, "trace", "-q", "--json", "-o", "-", "--", "./reader", str(events)]
    with subprocess.Popen(command, cwd=home.workspace, env=home.environment,
                          stdout=subprocess.PIPE, start_new_session=True) as process, \
            deadline(process):
        counted = subprocess.run(["grep", "-cF", '/reader.c"'], stdin=process.stdout,
                                 stdout=subprocess.PIPE, check=False).stdout
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    if status != 0 or int(counted) != events:
        raise Failed(f"{int(counted)} of {events} reads were traced, and the status was {status}")
    return usage.ru_maxrss


def memory(home: Home, postern: str) -> dict[str, float]:
    (home.workspace / "reader.c").write_text(READER)
    home.time([require("cc"), "-o", "reader", "reader.c"], "")
    return {"tenth_kib": peak_kib(home, postern, EVENTS // 10),
            "all_kib": peak_kib(home, postern, EVENTS)}


def describe(name: str, figures: dict[str, float]) -> str:
    if name == "memory":
        return (f"peak memory: {figures['tenth_kib']:,} KiB over {EVENTS // 10:,} events, "
                f"{figures['all_kib']:,} KiB over {EVENTS:,}")
    return ("{title}: native {native_ms:.0f} ms, run {run_ms:.0f}, trace {trace_ms:.0f}, "
            "strace {strace_ms:.0f}\n  tracing adds {share:.2f} of what strace adds; "
            "with confinement, {share_with_confinement:.2f}"
            ).format(title=WORKLOADS[name][0], **figures)


def main() -> int:
    names = [*WORKLOADS, "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(names))
    parser.add_argument("--postern", default="./postern", type=os.path.abspath, metavar="PATH")
    parser.add_argument("--rounds", type=int, help="instead of each workload's own number")
    parser.add_argument("--json", action="store_true", help="print one JSON object a workload")
    arguments = parser.parse_args()
    if set(arguments.names) - set(names):
        parser.error(f"choose workloads from {', '.join(names)}")
    status = 0
    for name in arguments.names or names:
        with tempfile.TemporaryDirectory(prefix="postern-bench-", dir="/var/tmp") as scratch:
            home = Home(Path(scratch) / "home")
            try:
                figures = (memory(home, arguments.postern) if name == "memory" else
                           compare(name, home, arguments.postern, arguments.rounds))
                line = describe(name, figures)
            except (Unavailable, Failed) as cause:
                outcome = "failed" if isinstance(cause, Failed) else "skipped"
                figures, line = {outcome: str(cause)}, f"{name} {outcome}: {cause}"
                status |= outcome == "failed"
        print(json.dumps({"name": name, **figures}) if arguments.json else line, flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
