#!/usr/bin/env python3
"""Times postern side by side with a baseline, and prints the ratios.

Each round runs both sides back to back, taking turns to go first, and gives one ratio, so a
machine whose speed drifts slows both alike. Every run is checked for having done its work.
"""

from __future__ import annotations

import argparse
import contextlib
import http.server
import io
import json
import os
import platform
import shutil
import signal
import statistics
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

BWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
DOWNLOAD_BYTES = 2 << 30
SEND_BYTES = 4 << 20
TREE_DIRECTORIES = 40
TREE_FILES = 4000
EXECS = 500
RUN_SECONDS_MAX = 120

HOME_FILES = """
    .bashrc .profile .bash_history .gitconfig .netrc .npmrc .git-credentials
    .ssh/config .ssh/known_hosts .ssh/id_ed25519 .ssh/id_ed25519.pub .aws/credentials
    .gnupg/pubring.kbx .kube/config .docker/config.json .cargo/credentials.toml
    .cargo/registry/index .config/gh/hosts.yml .config/git/ignore .mozilla/firefox/profiles.ini
    Documents/notes.txt Downloads/paper.pdf src/project/Makefile src/project/.git/HEAD
    src/project/.git/config src/project/.git/hooks/pre-commit.sample
    src/project/.git/objects/info/packs src/project/.git/refs/heads/main
""".split()
GIT_FILES = {
    "HEAD": "ref: refs/heads/main\n",
    "config": "[core]\n\trepositoryformatversion = 0\n",
}


class Failed(Exception):
    """A run did not do its work."""


class Unavailable(Exception):
    """This machine cannot take the measurement."""


@dataclass(frozen=True)
class Workload:
    command: list[str]
    output: str  # what the command prints when it has done its work
    rounds: int = 11
    flags: Sequence[str] = ()
    baseline: Sequence[str] = ()  # the wrapper to compare with; none means native


@dataclass(frozen=True)
class Result:
    name: str
    baseline: str
    rounds: int
    baseline_ms: float
    postern_ms: float
    ratio: float
    ratio_low: float
    ratio_high: float


class Home:
    """A lived-in home directory, since postern's start-up depends on what lies in it."""

    def __init__(self, path: Path) -> None:
        self.workspace = path / "src" / "project"
        self.environment = {
            "HOME": str(path),
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C",
        }
        applications = [
            f"{place}/app{number}/settings"
            for place in (".config", ".cache", ".local/share")
            for number in range(20)
        ]
        for name in HOME_FILES + applications + [f".tool{number}rc" for number in range(20)]:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).touch()
        for name, text in GIT_FILES.items():
            (self.workspace / ".git" / name).write_text(text)

    def time(self, command: list[str], output: str) -> float:
        """Returns the seconds that a command took, after checking what it printed."""
        start = time.perf_counter()
        with subprocess.Popen(
            command, cwd=self.workspace, env=self.environment, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        ) as process, deadline(process):
            printed = process.communicate()[0].decode(errors="replace").strip()
            seconds = time.perf_counter() - start
        if process.returncode != 0 or printed != output:
            raise Failed(
                f"{command[0]} exited {process.returncode} and printed {printed[:300]!r},"
                f" where {output!r} was expected"
            )
        return seconds


@contextlib.contextmanager
def deadline(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """Uses an alarm, because subprocess's own timeout polls, which would blur short runs."""

    def expire(*_: object) -> None:
        raise Failed(f"a run took more than {RUN_SECONDS_MAX} s")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(RUN_SECONDS_MAX)
    try:
        yield
    finally:
        signal.alarm(0)
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class Zeros(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(DOWNLOAD_BYTES))
        self.end_headers()
        block = bytes(SEND_BYTES)
        for _ in range(DOWNLOAD_BYTES // SEND_BYTES):
            self.wfile.write(block)

    def log_message(self, *_: object) -> None:
        """Keeps requests out of the report."""


def require(program: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise Unavailable(f"{program} is not installed")
    return path


def tree_files() -> Iterator[tuple[str, bytes]]:
    for number in range(TREE_FILES):
        text = "int filler(void);\n" * 50 + f"int needle{number};\n"
        yield f"d{number % TREE_DIRECTORIES}/f{number}.c", text.encode()


def start_up(home: Home, _: contextlib.ExitStack) -> Workload:
    require("bwrap")
    try:
        home.time(BWRAP + ["true"], "")
    except Failed as failure:
        raise Unavailable(f"bwrap does not work here: {failure}") from failure
    return Workload(["true"], "", rounds=201, baseline=BWRAP)


def download(_: Home, cleanup: contextlib.ExitStack) -> Workload:
    curl = [require("curl"), "-fsS", "-o", "/dev/null", "-w", "%{size_download}"]
    server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Zeros))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanup.callback(server.shutdown)
    port = server.server_port
    return Workload(
        curl + [f"http://127.0.0.1:{port}/"], str(DOWNLOAD_BYTES), flags=["-n", f"localhost:{port}"]
    )


def untar(home: Home, _: contextlib.ExitStack) -> Workload:
    with tarfile.open(home.workspace / "tree.tar", "w") as archive:
        for name, content in tree_files():
            member = tarfile.TarInfo(f"unpacked/{name}")
            member.size, member.uid, member.gid = len(content), os.getuid(), os.getgid()
            archive.addfile(member, io.BytesIO(content))
    script = "tar xf tree.tar && rm -rv unpacked | grep -c '[.]c' && test ! -e unpacked"
    return Workload(["sh", "-c", script], str(TREE_FILES))


def execs(_: Home, __: contextlib.ExitStack) -> Workload:
    script = f'n=0; while [ $n -lt {EXECS} ]; do "$0" || exit; n=$((n + 1)); done; echo $n'
    return Workload(["sh", "-c", script, require("true")], str(EXECS))


def grep(home: Home, _: contextlib.ExitStack) -> Workload:
    for name, content in tree_files():
        path = home.workspace / "sources" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return Workload(["sh", "-c", "grep -r needle sources | wc -l"], str(TREE_FILES), rounds=31)


WORKLOADS: dict[str, tuple[str, Callable[[Home, contextlib.ExitStack], Workload]]] = {
    "start": ("start and run true", start_up),
    "download": (f"download {DOWNLOAD_BYTES >> 30} GiB", download),
    "untar": (f"untar, remove {TREE_FILES:,} files", untar),
    "exec": (f"{EXECS} execs from a shell", execs),
    "grep": (f"grep -r {TREE_FILES:,} files", grep),
}


def measure(name: str, home: Home, postern: str, rounds: int | None) -> Result:
    with contextlib.ExitStack() as cleanup:
        workload = WORKLOADS[name][1](home, cleanup)
        sides = [
            [*workload.baseline, *workload.command],
            [postern, "run", *workload.flags, "--", *workload.command],
        ]
        for command in sides:
            home.time(command, workload.output)  # warms the caches
        times: list[list[float]] = [[], []]
        for number in range(rounds or workload.rounds):
            for side in (number % 2, 1 - number % 2):
                times[side].append(home.time(sides[side], workload.output))

    ratios = [confined / baseline for baseline, confined in zip(*times)]
    low, middle, high = statistics.quantiles(ratios, n=4, method="inclusive")
    baseline_ms, postern_ms = (1000 * statistics.median(side) for side in times)
    against = workload.baseline[0] if workload.baseline else "native"
    return Result(name, against, len(ratios), baseline_ms, postern_ms, middle, low, high)


def print_heading() -> None:
    print(f"{platform.system()} {platform.release()}, {platform.machine()},"
          f" {os.cpu_count()} CPUs, uid {os.getuid()}, load {os.getloadavg()[0]:.1f}")
    print("Medians. The ratio is postern's time over the baseline's, round by round.\n")
    print(f"{'workload':27}{'baseline':>19}{'postern':>13}  ratio  middle half  rounds")


def print_result(result: Result, as_json: bool) -> None:
    spread = f"{result.ratio_low:.2f}-{result.ratio_high:.2f}"
    row = (
        f"{WORKLOADS[result.name][0]:27}{result.baseline:7}{result.baseline_ms:9.2f} ms"
        f"{result.postern_ms:10.2f} ms{result.ratio:7.2f}{spread:>13}{result.rounds:8}"
    )
    print(json.dumps(asdict(result)) if as_json else row, flush=True)


def print_absence(name: str, outcome: str, cause: Exception, as_json: bool) -> None:
    row = f"{WORKLOADS[name][0]:27}{outcome}: {cause}"
    print(json.dumps({"name": name, outcome: str(cause)}) if as_json else row, flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--postern", default="./postern", type=os.path.abspath, metavar="PATH")
    parser.add_argument("--rounds", type=int, help="for every workload, instead of its own number")
    parser.add_argument("--json", action="store_true", help="print one JSON object a workload")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in WORKLOADS:
            parser.error(f"unknown workload {name!r}; choose from {', '.join(WORKLOADS)}")
    if arguments.rounds is not None and arguments.rounds < 2:
        parser.error("a spread takes at least 2 rounds")
    if shutil.which(arguments.postern) is None:
        parser.error(f"cannot run {arguments.postern}; build it first")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    status = 0
    if not arguments.json:
        print_heading()
    for name in arguments.names or WORKLOADS:
        # Not in /tmp, which has rules of its own and is often in memory.
        with tempfile.TemporaryDirectory(prefix="postern-bench-", dir="/var/tmp") as scratch:
            home = Home(Path(scratch) / "home")
            try:
                result = measure(name, home, arguments.postern, arguments.rounds)
            except Unavailable as cause:
                print_absence(name, "skipped", cause, arguments.json)
            except Failed as cause:
                print_absence(name, "failed", cause, arguments.json)
                status = 1
            else:
                print_result(result, arguments.json)
    return status


if __name__ == "__main__":
    sys.exit(main())
