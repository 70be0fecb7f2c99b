"""Real tools doing real work, which should not notice the sandbox."""

import hashlib
import os
import tarfile

from harness import Case, needs, on_limited_hosts, variants
from servers import WebServer

CONFIGURE = """#!/bin/sh
set -e
trap 'rm -rf conftest*' EXIT
mkdir conftest.d
cat > conftest.c <<END
int main(void) { return 0; }
END
cc -o conftest conftest.c 2> /dev/null && ./conftest
sed 's/@CC@/cc/' Makefile.in > conftest.d/Makefile && mv conftest.d/Makefile Makefile
"""
MAKEFILE = """output.txt: hello
\t./hello > $@
hello: hello.c
\t@CC@ -o $@ hello.c
"""
HELLO = '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n'


@variants("dynamic", *on_limited_hosts("dynamic"))
class Workflows(Case):
    def build_and_commit(self, *flags):
        self.put("configure", CONFIGURE, 0o755)
        self.put("Makefile.in", MAKEFILE)
        self.put("hello.c", HELLO)
        os.utime(self.put("output.txt", "stale\n"), (0, 0))
        self.succeeds(self.native("sh", "-c", "git init -q && git add . && git commit -m first"))
        self.succeeds_quietly(self.shell("./configure && make && git commit -am built", *flags))
        self.assertEqual(self.git("log", "--format=%s"), "built\nfirst\n")
        self.assertEqual(self.git("show", "HEAD:output.txt"), "hello\n")

    @needs("cc", "make", "git")
    def test_configure_make_commit(self):
        self.build_and_commit()

    @needs("cc", "make", "git")
    @variants("dynamic")
    def test_configure_make_commit_in_a_strict_run(self):
        self.build_and_commit("--deny-read", ".env")

    @needs("autoreconf", "automake", "make")
    @variants("dynamic")
    def test_make_dist(self):
        self.put("configure.ac", "AC_INIT([hello], [1])\nAM_INIT_AUTOMAKE([foreign])\n"
                                 "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
        self.put("Makefile.am", "EXTRA_DIST = hello.c\n")
        self.put("hello.c", HELLO)
        self.succeeds(self.native("sh", "-c", "autoreconf -i && ./configure"))
        self.succeeds_quietly(self.confined("make", "dist"))
        with tarfile.open(self.work / "hello-1.tar.gz") as archive:
            self.assertEqual(archive.extractfile("hello-1/hello.c").read().decode(), HELLO)

    @needs("curl")
    def test_curl_with_add_host(self):
        body = os.urandom(4 << 20)
        server = WebServer(body)
        host = f"api.test:{server.port}"
        self.succeeds_quietly(self.confined("curl", "-sS", "-o", "download", f"http://{host}/",
                                            flags=["-n", host, "--add-host", "api.test:127.0.0.1"]))
        self.assertEqual(hashlib.sha256((self.work / "download").read_bytes()).digest(),
                         hashlib.sha256(body).digest())
        self.assertEqual(server.hosts, [host])

    @needs("curl")
    def test_curl_without_a_rule(self):
        server = WebServer(b"body")
        url = f"http://127.0.0.1:{server.port}/"
        could_not_connect = 7
        result = self.confined("curl", "-s", url)
        self.assertEqual((result.status, server.hosts), (could_not_connect, []))
        self.assertRegex(result.stderr, rf"connect .* curl +allow: --allow-host \S+:{server.port}")
        self.assertEqual(self.native("curl", "-s", url).stdout, "body")
