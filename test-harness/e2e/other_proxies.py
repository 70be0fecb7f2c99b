"""Squid and tinyproxy, on a loopback port, with no cache and no log."""

import contextlib
import os
import shutil
import socket
import subprocess

from harness import PATIENCE, SYSTEM_PATH, wait_until
from proxies import free_port

SQUID = """
http_port 127.0.0.1:{port}
visible_hostname squid.test
pid_filename none
access_log none
cache_log /dev/null
cache deny all
cache_mem 0
pinger_enable off
shutdown_lifetime 0 seconds
{settings}
http_access allow all
"""
TINYPROXY = """
Listen 127.0.0.1
Port {port}
Timeout 600
MaxClients 1000
LogLevel Critical
{settings}
"""


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def listening(argv, port):
    """Runs a server for the length of a `with` block. Its `port` is an attribute."""
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, env={}, cwd="/") as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), "it listens")
            if process.returncode is not None:
                raise AssertionError(f"{argv[0]} did not start: {process.stderr.read()!r}")
            process.port = port
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE)
            process.kill()


def other_proxy(name, directory, settings=""):
    port, path = free_port(), directory / f"{name}.conf"
    path.write_text((SQUID if name == "squid" else TINYPROXY).format(port=port, settings=settings))
    # Squid names its shared memory after the service.
    flags = ["-N", "-n", f"test{os.getpid()}", "-f"] if name == "squid" else ["-d", "-c"]
    return listening([shutil.which(name, path=SYSTEM_PATH), *flags, path], port)
