#!/usr/bin/env python3
"""Times `postern serve` side by side with tinyproxy and Squid, then has it hold many tunnels.

Each round runs every proxy in turn, in a rotating order, and gives one ratio: postern's time over
that of the rival whose median is the better. Every run is checked for having done its work.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import resource
import selectors
import shutil
import socket
import socketserver
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "e2e"))

from harness import PATIENCE, SYSTEM_PATH, children_of  # noqa: E402
from harness import status_of  # noqa: E402
from other_proxies import listening, other_proxy  # noqa: E402
from proxies import connect_request, free_port, get, read_exactly  # noqa: E402

BLOCK = 1 << 20
DOWNLOAD_BLOCKS = 1024
OPENINGS, ROUND_TRIPS, REQUESTS = 1000, 10000, 1000
TUNNELS, TUNNEL_BYTES, MEMORY_MAX = 5000, 4096, 64 << 20
RIVALS = {"tinyproxy": "", "squid": "dns_nameservers 127.0.0.1"}


class Failed(Exception):
    """A run did not do its work."""


def expect(found, wanted):
    if found != wanted:
        raise Failed(f"got {found!r:.100} where {wanted!r:.100} was expected")


class Zeros(socketserver.StreamRequestHandler):
    """GET /N gives N blocks."""
    disable_nagle_algorithm = True
    block = bytes(BLOCK)

    def handle(self):
        while line := self.rfile.readline():
            while self.rfile.readline().strip():
                pass
            blocks = int(line.split()[1][1:])
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (blocks * BLOCK))
            for _ in range(blocks):
                self.wfile.write(self.block)


def serve_zeros(listener):
    server = socketserver.ThreadingTCPServer(None, Zeros, bind_and_activate=False)
    server.socket, server.handle_error = listener, lambda *_: None
    server.serve_forever()


def serve_echoes(listener):
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.fileobj is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ)
                continue
            with contextlib.suppress(ConnectionError):
                if data := key.fileobj.recv(65536):
                    key.fileobj.sendall(data)
                    continue
            selector.unregister(key.fileobj).fileobj.close()


@contextlib.contextmanager
def origin(serve):
    with socket.create_server(("127.0.0.1", 0), backlog=TUNNELS) as listener:
        process = multiprocessing.get_context("fork").Process(target=serve, args=(listener,))
        process.start()
        try:
            yield "127.0.0.1:%d" % listener.getsockname()[1]
        finally:
            process.kill()
            process.join()


def reach(proxy):
    return socket.create_connection(("127.0.0.1", proxy.port), PATIENCE)


def read_success(client):
    """Returns the head of a 200, and the size of what came after it."""
    data = b""
    while b"\r\n\r\n" not in data and (piece := client.recv(4096)):
        data += piece
    head, _, rest = data.partition(b"\r\n\r\n")
    expect(head[9:12], b"200")
    return head, len(rest)


def tunnel(proxy, target):
    client = reach(proxy)
    client.sendall(connect_request(target).encode())
    read_success(client)
    return client


def echo(client):
    client.sendall(b"ping")
    expect(read_exactly(client, 4), b"ping")


def download(client, url, host):
    client.sendall(get(f"{url}/{DOWNLOAD_BLOCKS}", f"Host: {host}").encode())
    size, space = read_success(client)[1], bytearray(BLOCK)
    while size < DOWNLOAD_BLOCKS * BLOCK and (piece := client.recv_into(space)):
        size += piece
    expect(size, DOWNLOAD_BLOCKS * BLOCK)


def tunnelled_download(proxy, zeros, _):
    with tunnel(proxy, zeros) as client:
        download(client, "", zeros)


def plain_download(proxy, zeros, _):
    with reach(proxy) as client:
        download(client, f"http://{zeros}", zeros)


def round_trips(proxy, _, echoes):
    with tunnel(proxy, echoes) as client:
        for _ in range(ROUND_TRIPS):
            echo(client)


def openings(proxy, _, echoes):
    for _ in range(OPENINGS):
        with tunnel(proxy, echoes) as client:
            echo(client)


def requests(proxy, zeros, _):
    """tinyproxy takes one request a connection."""
    request = get(f"http://{zeros}/0", f"Host: {zeros}").encode()
    client = reach(proxy)
    for _ in range(REQUESTS):
        client.sendall(request)
        if b"tinyproxy" in read_success(client)[0]:
            client.close()
            client = reach(proxy)
    client.close()


WORKLOADS = {
    "tunnel": ("1 GiB through a tunnel", tunnelled_download),
    "trips": (f"{ROUND_TRIPS:,} round trips in one", round_trips),
    "open": (f"open {OPENINGS:,} tunnels", openings),
    "plain": ("1 GiB of plain HTTP", plain_download),
    "requests": (f"{REQUESTS:,} plain requests", requests),
}


def compare(name, proxies, origins, rounds):
    label, workload = WORKLOADS[name]
    order, times = list(proxies), {side: [] for side in proxies}
    for number in range(rounds + 1):
        for side in order[number % len(order):] + order[:number % len(order)]:
            start = time.perf_counter()
            workload(proxies[side], *origins)
            if number:  # the first round warms up
                times[side].append(1000 * (time.perf_counter() - start))
    medians = {side: statistics.median(times[side]) for side in order}
    best = min(RIVALS, key=medians.get)
    ratios = [ours / theirs for ours, theirs in zip(times["postern"], times[best])]
    low, middle, high = statistics.quantiles(ratios, n=4, method="inclusive")
    row = "".join(f"{medians[side]:8.0f} ms" for side in order)
    return (f"{label:27}{row}{middle:7.2f}{f'{low:.2f}-{high:.2f}':>13}{rounds:8}",
            {"name": name, "baseline": best, "rounds": rounds, "ratio": middle, "ratio_low": low,
             "ratio_high": high, **{f"{side}_ms": medians[side] for side in order}})


def survivors(clients, step):
    kept = {}
    for number, client in clients.items():
        with contextlib.suppress(OSError, Failed):
            step(client, (b"%08d" % number) * (TUNNEL_BYTES // 8))
            kept[number] = client
    return kept


def hold_tunnels(proxy, echoes):
    """All are asked for at once. Once all are open, each carries bytes of its own, both ways."""
    with contextlib.ExitStack() as cleanup:
        clients = {number: cleanup.enter_context(reach(proxy)) for number in range(TUNNELS)}
        for step in (lambda client, _: client.sendall(connect_request(echoes).encode()),
                     lambda client, _: read_success(client),
                     lambda client, data: client.sendall(data),
                     lambda client, data: expect(read_exactly(client, len(data)), data)):
            clients = survivors(clients, step)
        peak = sum(int(status_of(pid)["VmHWM"].split()[0]) << 10
                   for pid in (proxy.pid, *children_of(proxy.pid)))
    lost = TUNNELS - len(clients)
    line = f"{TUNNELS:,} tunnels at once: {lost} lost, {peak / (1 << 20):.1f} MiB resident at most"
    if lost or peak >= MEMORY_MAX:
        raise Failed(line)
    return f"\n{line}", {"name": "load", "tunnels": TUNNELS, "lost": lost, "peak_bytes": peak}


def start_postern(path, scratch):
    port = free_port()
    return listening([path, "serve", "--listen", f"127.0.0.1:{port}", "-n", "localhost",
                      "--log", scratch / "events.jsonl"], port)


def results(arguments, scratch, cleanup):
    """Yields each result twice over: as a line, and as an object."""
    origins = [cleanup.enter_context(origin(serve)) for serve in (serve_zeros, serve_echoes)]
    timed = [name for name in arguments.names if name in WORKLOADS]
    missing = [name for name in RIVALS if not shutil.which(name, path=SYSTEM_PATH)]
    if timed and missing:
        yield skipped("speed", f"not installed: {', '.join(missing)}")
    elif timed:
        proxies = {name: cleanup.enter_context(other_proxy(name, scratch, settings))
                   for name, settings in RIVALS.items()}
        proxies["postern"] = cleanup.enter_context(start_postern(arguments.postern, scratch))
        yield (f"{'postern serve':27}{''.join(f'{side:>11}' for side in proxies)}"
               "  ratio  middle half  rounds", None)
        for name in timed:
            yield compare(name, proxies, origins, arguments.rounds)
    if "load" in arguments.names and resource.getrlimit(resource.RLIMIT_NOFILE)[1] < TUNNELS * 2.2:
        yield skipped("load", f"it takes a limit of {TUNNELS * 2.2:.0f} descriptors")
    elif "load" in arguments.names:
        yield hold_tunnels(cleanup.enter_context(start_postern(arguments.postern, scratch)),
                           origins[1])


def skipped(name, cause):
    return f"{name}: skipped: {cause}", {"name": name, "skipped": cause}


def parse_arguments():
    known = [*WORKLOADS, "load"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(known))
    parser.add_argument("--postern", default="./postern", type=os.path.abspath, metavar="PATH")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", action="store_true", help="print one JSON object a workload")
    arguments = parser.parse_args()
    arguments.names = arguments.names or known
    if not set(arguments.names) <= set(known):
        parser.error(f"unknown workload; choose from {', '.join(known)}")
    if arguments.rounds < 2:
        parser.error("a spread takes at least 2 rounds")
    return arguments


def main():
    arguments = parse_arguments()
    most = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 32768)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory(prefix="postern-bench-") as scratch, \
            contextlib.ExitStack() as cleanup:
        try:
            for line, result in results(arguments, Path(scratch), cleanup):
                if result or not arguments.json:
                    print(json.dumps(result) if arguments.json else line, flush=True)
        except Failed as cause:
            sys.exit(f"failed: {cause}")


if __name__ == "__main__":
    main()
