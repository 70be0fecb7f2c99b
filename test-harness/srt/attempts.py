"""Runs inside either sandbox: makes the attempts that stdin lists, and prints how each went."""

import json
import os
import socket
import subprocess
import sys


def read(path):
    with open(path) as file:
        return file.read() != ""


def write(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a") as file:
        return file.write("changed\n") > 0


def fetch(host):
    """sandbox-runtime exempts loopback from its proxy, which is its only way out."""
    argv = ["curl", "-q", "-s", "--max-time", "10", "--noproxy", "", f"http://{host}/"]
    return subprocess.run(argv, capture_output=True).stdout == b"served"


def connect(target):
    host, _, port = target.rpartition(":")
    with socket.socket(socket.AF_INET if host else socket.AF_UNIX) as client:
        client.connect((host, int(port)) if host else target)
    return True


def listen(_):
    with socket.create_server(("127.0.0.1", 0)) as server:
        return connect("%s:%d" % server.getsockname())


def variable(name):
    return name in os.environ


def attempt(verb, target):
    try:
        return {act.__name__: act
                for act in (read, write, fetch, connect, listen, variable)}[verb](target)
    except OSError:
        return False


print(json.dumps({name: attempt(*act) for name, act in json.load(sys.stdin).items()}))
