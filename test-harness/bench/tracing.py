#!/usr/bin/env python3
"""Times `postern trace` against `strace -f --seccomp-bpf`, and watches its memory.

Each round runs the work natively, under `postern run`, and under each tracer, in rotating order.
Both tracers write to a file, and strace is asked only for the calls that postern reports.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys

import home as timing
from home import Failed, Home, Unavailable, deadline, fresh_home, require
from workloads import WORKLOADS

CALLS = ("?open,?creat,openat,execve,execveat,connect,bind,listen,?mkdir,mkdirat,?unlink,unlinkat,"
         "?rmdir,?rename,renameat,renameat2,?link,linkat,?symlink,symlinkat,?chmod,fchmod,fchmodat,"
         "?chown,fchown,fchownat,truncate,utimensat")
EVENTS = 10_000_000
READER = r"""
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (long left = atol(argv[argc - 1]); left > 0; left--)
        if (close(open("reader.c", O_RDONLY | O_NOFOLLOW)) != 0)
            return 1;
}
"""


def compare(name: str, home: Home, postern: str, rounds: int | None) -> dict[str, float]:
    workload = WORKLOADS[name][1](home, contextlib.ExitStack())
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
    """The most that the broker had resident, with every event checked off."""
    script = f"./reader {events} && grep VmHWM /proc/$PPID/status > peak"
    command = [postern, "trace", "-q", "--json", "-o", "-", "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=home.workspace, env=home.environment,
                          stdout=subprocess.PIPE, start_new_session=True) as process, \
            deadline(process):
        counted = int(subprocess.run(["grep", "-cF", '/reader.c"'], stdin=process.stdout,
                                     stdout=subprocess.PIPE, check=False).stdout)
        status = process.wait()
    if status != 0 or counted != events:
        raise Failed(f"{counted} of {events} reads were traced, and the status was {status}")
    return int((home.workspace / "peak").read_text().split()[1])


def memory(home: Home, postern: str) -> dict[str, float]:
    timing.RUN_SECONDS_MAX = 600
    (home.workspace / "reader.c").write_text(READER)
    home.time([require("cc"), "-o", "reader", "reader.c"], "")
    return {"tenth_kib": peak_kib(home, postern, EVENTS // 10),
            "all_kib": peak_kib(home, postern, EVENTS)}


def describe(name: str, figures: dict[str, float]) -> str:
    if name == "memory":
        return (f"the broker's peak: {figures['tenth_kib']:,} KiB over {EVENTS // 10:,} events, "
                f"{figures['all_kib']:,} KiB over {EVENTS:,}")
    return ("{title}: native {native_ms:.0f} ms, run {run_ms:.0f}, trace {trace_ms:.0f}, "
            "strace {strace_ms:.0f}\n  tracing adds {share:.2f} of what strace adds; "
            "with confinement, {share_with_confinement:.2f}"
            ).format(title=WORKLOADS[name][0], **figures)


def main() -> int:
    names = ["grep", "build", "memory"]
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
        with fresh_home() as home:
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
