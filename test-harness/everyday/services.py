"""Real servers and package indexes on loopback. They last as long as the test's process."""

import glob
import http.server
import os
import socketserver
import subprocess
import urllib.parse

from everyday import library
from harness import NOBODY, wait_until
from proxies import free_port
from servers import in_background

POSTGRESQL = max(glob.glob("/usr/lib/postgresql/*/bin"), default="/usr/bin")


class Service:
    def listen(self, handler):
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler)
        server.daemon_threads = True
        server.socket.listen(128)
        self.port = server.server_address[1]
        in_background(server.serve_forever)

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def host(self):
        return f"service.test:{self.port}"

    @property
    def flags(self):
        """Lets a run reach the service, as `host` and as `address`."""
        return ["--add-host", "service.test:127.0.0.1", "-n", self.host, "-n", self.address]

    @property
    def flags_by_name(self):
        return self.flags[:4]


class Site(Service):
    """Serves `pages`, {path: bytes or HTML text}, and notes the paths that were asked for."""

    def __init__(self, pages=(), tls=None):
        self.pages, self.asked = dict(pages), []
        site = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def setup(self):
                if tls:
                    self.request = tls.wrap_socket(self.request, server_side=True)
                super().setup()

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.asked.append(self.path)
                status, kind, reply = site.answer(self, body)
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self.listen(Handler)

    def answer(self, request, body):
        page = self.pages.get(urllib.parse.unquote(request.path))
        if isinstance(page, str):
            return 200, "text/html", page.encode()
        return 404 if page is None else 200, "application/octet-stream", page or b""


def git_reply(case, directory, request, body):
    """The type and the body of git's answer, for the repositories in `directory`."""
    path, _, query = request.path.partition("?")
    env = {**case.env, "GIT_PROJECT_ROOT": directory, "GIT_HTTP_EXPORT_ALL": "1",
           "REMOTE_USER": "test", "REQUEST_METHOD": request.command, "PATH_INFO": path,
           "QUERY_STRING": query, "CONTENT_TYPE": request.headers.get("Content-Type", "")}
    output = subprocess.check_output(["git", "http-backend"], input=body, env=env)
    head, _, reply = output.partition(b"\r\n\r\n")
    return head.decode().partition("Content-Type: ")[2].split()[0], reply


class GitSite(Site):
    """Git's smart HTTP protocol."""

    def __init__(self, case, directory):
        self.case, self.directory = case, directory
        super().__init__()

    def answer(self, request, body):
        return (200, *git_reply(self.case, self.directory, request, body))


class Inetd(Service):
    """Runs a command for each connection, with the socket as its input and output."""

    def __init__(self, case, argv, **options):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                case.start(argv, stdin=self.request, stdout=self.request,
                           stderr=subprocess.DEVNULL, **options).wait()

        self.listen(Handler)


def server_account(case, name):
    """A directory for a server, and the options that start a command there. Never root's."""
    directory = case.mkdir(case.root / name)
    options = {"cwd": directory, "env": {**case.env, "HOME": str(directory)}}
    if os.geteuid() == 0:
        os.chown(directory, NOBODY, NOBODY)
        options.update(user=NOBODY, group=NOBODY, extra_groups=[])
    return directory, options


class Sshd(Inetd):
    """Lets `public_key` in as "tester", an account that only this server knows."""

    def __init__(self, case, public_key):
        self.directory, self.options = directory, options = server_account(case, "sshd")
        case.prepare("ssh-keygen -q -t ed25519 -N '' -f host_key", **options)
        self.host_key = (directory / "host_key.pub").read_text()
        uid, gid = directory.stat().st_uid, directory.stat().st_gid
        passwd = case.put(directory / "passwd", f"tester:*:{uid}:{gid}::{directory}:/bin/sh\n")
        group = case.put(directory / "group", f"tester:*:{gid}:\n")
        keys = case.put(directory / "keys", public_key)
        config = case.put(directory / "config", f"HostKey {directory}/host_key\nUseDNS no\n"
                                                f"AuthorizedKeysFile {keys}\nStrictModes no\n")
        env = {**options["env"], "LD_PRELOAD": library("nss_wrapper"),
               "NSS_WRAPPER_PASSWD": passwd, "NSS_WRAPPER_GROUP": group}
        sshd = case.prepare("command -v sshd").strip()
        super().__init__(case, [sshd, "-i", "-e", "-f", config], **{**options, "env": env})


class PostgreSQL(Service):
    """Listens on loopback, and on a Unix socket in `directory`."""

    def __init__(self, case):
        self.directory, options = server_account(case, "postgresql")
        case.prepare(f"{POSTGRESQL}/initdb --no-sync -A trust -U tester data", **options)
        self.port = free_port()
        server = case.start([f"{POSTGRESQL}/postgres", "-D", "data", "-F", "-h", "127.0.0.1",
                             "-p", self.port, "-k", self.directory],
                            stderr=subprocess.DEVNULL, **options)
        # An orderly end gives its shared memory back.
        case.addCleanup(lambda: (server.terminate(), server.wait()))
        ready = (f"{POSTGRESQL}/pg_isready", "-h", self.directory, "-p", self.port)
        wait_until(lambda: case.native(*ready).status == 0, "PostgreSQL is ready")
