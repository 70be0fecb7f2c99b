"""What postern trace makes of its events: text, the digest, Chrome's JSON, a depfile, a page."""

import json
import os
import re
import subprocess

from harness import Case, needs
from servers import WebServer

HOSTILE = "\x1b[2J\n</script><img src=x onerror=alert(1)>\"'\\\u202e"
HOSTILE_SHOWN = "\\x1b[2J\\n</script><img src=x onerror=alert(1)>\"'\\\\u202e"
LINE = re.compile(r"[ \d]{4}\.\d{6} [ \d]{7} (?P<program>.{12}) (?P<op>.{7}) (?P<result>.{8}) "
                  r"(?P<rest>\S.*)")


class Traced(Case):
    def trace(self, script, *flags, words=(), **options):
        return self.postern("trace", *flags, "--", "sh", "-c", script, *words, **options)

    def written(self, name, script, *flags, **options):
        self.succeeds(self.trace(script, "-o", self.outside / name, *flags, **options))
        return (self.outside / name).read_text()

    def rows(self, script, *flags, **options):
        """The op, result and rest of each line of text, all of which must be aligned."""
        lines = self.written("trace.txt", script, *flags, **options).splitlines()
        self.assertEqual([line for line in lines if not LINE.fullmatch(line)], [])
        return [tuple(LINE.fullmatch(line)[part].strip() for part in ("op", "result"))
                + (re.sub(r"  [\d.]+ m?s(?=$|  )", "", LINE.fullmatch(line)["rest"]),)
                for line in lines]

    def on_terminal(self, script, **variables):
        master, slave = os.openpty()
        process = self.start([*self.postern_argv, "trace", "--op", "write", "sh", "-c", script],
                             stdout=slave, stderr=slave, env={**self.env, **variables})
        os.close(slave)
        screen = b""
        try:
            while data := os.read(master, 4096):
                screen += data
        except OSError:
            pass
        self.assertEqual(process.wait(), 0, screen)
        return screen.decode()


class Text(Traced):
    def test_each_kind_of_event(self):
        self.put("input")
        self.put(self.home / ".aws/credentials")
        rows = self.rows("cat input missing ~/.aws/credentials; mkdir d; mv d e; rmdir e")
        for row in (("read", "ok", "./input"), ("read", "ENOENT", "./missing"),
                    ("read", "DENIED", "~/.aws/credentials  a credential store (built-in rule)"),
                    ("write", "ok", "./d/  create"), ("write", "ok", "./d/ -> ./e"),
                    ("write", "ok", "./e/  remove"),
                    ("exec", "ok", f"{os.path.realpath('/bin/mv')}  mv d e")):
            self.assertIn(row, rows)
        self.assertRegex(str(rows), r"'exit', '', 'exited 1 after ")

    def test_a_long_program_name_keeps_the_columns(self):
        self.succeeds(self.native("cp", "/bin/cat", "a-rather-long-name"))
        self.assertIn(("read", "ok", "/dev/null"), self.rows("./a-rather-long-name /dev/null"))

    def test_op_filter(self):
        rows = self.rows("cat /dev/null > out", "--op", "write,exec")
        self.assertEqual({op for op, _, _ in rows}, {"write", "exec"})

    def test_path_filters(self):
        for name in ("a.c", "a.h", "part/b.c", "part/deep/c.h", self.outside / "d.c"):
            self.put(name)
        (self.work / "link").symlink_to("part")
        script = f"cat a.c a.h part/b.c part/deep/c.h {self.outside}/d.c"
        for globs, wanted in ((["*.c"], "a.c b.c d.c"), (["./*.c"], "a.c"), (["part"], "b.c c.h"),
                              (["link/**/*.h"], "c.h"), (["~/project/a.?", "deep"], "a.c a.h c.h")):
            rows = self.rows(script, *(word for glob in globs for word in ("--path", glob)))
            self.assertEqual(" ".join(os.path.basename(row[2]) for row in rows), wanted, globs)

    def test_bad_usage_runs_nothing(self):
        for flags, cause in ((["--op", "read,wirte"], "'wirte': expected read, write"),
                             (["--path", "a["], "--path 'a\\[': a '\\[' is unclosed"),
                             (["--format", "xml"], "'xml': expected text, jsonl"),
                             (["-o", "trace.xml"], "cannot tell a format from the name"),
                             (["-o", "a.d", "--target", "a\nb"], "make cannot take"),
                             (["-o", "a.html", "--target", "a"], "--target .* depfile")):
            self.assert_one_line_refusal(self.trace("touch ran", *flags), cause)
            self.assertEqual(os.listdir(self.work), [])

    def test_colour_only_where_it_is_wanted(self):
        self.assertIn("\x1b[0;33mwrite", self.on_terminal(": > out", TERM="xterm"))
        for variables in ({"TERM": "xterm", "NO_COLOR": "1"}, {"TERM": "dumb"}):
            screen = self.on_terminal(": > out", **variables)
            self.assertIn("./out", screen)
            self.assertNotIn("\x1b", screen)
        self.env["TERM"] = "xterm"
        self.assertNotIn("\x1b", self.trace(": > out").stderr)

    def test_it_is_live(self):
        argv = [*self.postern_argv, "trace", "--path", "./out", "sh", "-c", ": > out; read line"]
        process = self.start(argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertIn("./out", process.stderr.readline())
        process.communicate("\n")
        self.assertEqual(process.returncode, 0)


class Digest(Traced):
    def digest(self, script, *flags):
        stderr = self.trace(script, "-o", self.outside / "trace.txt", *flags).stderr
        return re.sub(r" *[\d.]+ [mun]?s\b", " T", stderr)

    @needs("curl")
    def test_processes_files_and_hosts(self):
        port = WebServer(b"text").port
        self.put("old")
        digest = self.digest(f"(curl -so page api.test:{port}; rm old; : > $TMPDIR/t; false); true",
                             "--add-host", "api.test:127.0.0.1", "-n", f"api.test:{port}")
        self.assertRegex(digest, r"\Apostern: sh exited 0 after T; 4 processes, \d+ events")
        # The subshell leaves by _exit, which an older kernel tells only its parent.
        if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 15):
            digest = digest.replace(" T    sh\n", " T    sh  exited 1\n")
        self.assertIn(f" T    sh  exited 1\n T      curl -so page api.test:{port}\n T      rm old\n"
                      "files written\n  ./old  removed\n  ./page\n  and 1 temporary file\n"
                      "hosts contacted\n", digest)
        self.assertIn(f"  api.test:{port}", digest)
        self.assertRegex(digest, r"  1 connect \(curl\)\n")

    def test_much_is_folded(self):
        digest = self.digest("mkdir many; for i in $(seq 40); do touch many/$i; done; : > stray")
        self.assertIn("files written\n  ./stray\n  ./many/  40 files: 1, 10, 11, ...\n", digest)
        self.assertRegex(digest, r"\n +and 29 more: touch x2\d")
        self.assertLess(len(digest.splitlines()), 24)


class Chrome(Traced):
    def test_accesses_lie_within_their_process(self):
        source = self.put("input")
        events = json.loads(self.written("trace.json", "cat input; true"))["traceEvents"]
        read, = [event for event in events if event["name"] == "read ./input"]
        self.assertEqual((read["args"]["target"], read["args"]["verdict"]), (str(source), "allow"))
        own = [event for event in events if event["pid"] == read["pid"]]
        life, = [event for event in own if event.get("cat") == "process"]
        self.assertEqual((life["ph"], life["name"]), ("X", "cat"))
        self.assertTrue(life["ts"] <= read["ts"] <= life["ts"] + life["dur"], (life, read))
        names = [event["args"]["name"] for event in own if event["name"] == "process_name"]
        self.assertEqual(names[-1], "cat input")


class HostileNames(Traced):
    def output(self, name):
        """A program and a file with the name, which is also an argument."""
        (self.work / HOSTILE).parent.mkdir(exist_ok=True)
        self.succeeds(self.native("cp", "/bin/touch", "\x1b[2J\n<b>"))
        result = self.trace('./*"<b>" "$0" "$(printf "\\377")"; true', "-o", self.outside / name,
                            words=[HOSTILE])
        text = (self.outside / name).read_text()
        for shown in (self.succeeds(result).stderr, text):
            self.assertNotRegex(shown, "[\x1b\u202e\ufffd]")
        self.assertIn(f"  ./{HOSTILE_SHOWN}\n", result.stderr)
        return text

    def test_text(self):
        text = self.output("trace.txt")
        self.assertEqual([line for line in text.splitlines() if not LINE.fullmatch(line)], [])
        self.assertIn(f"./{HOSTILE_SHOWN}  create", text)

    def test_chrome(self):
        events = json.loads(self.output("trace.json"))["traceEvents"]
        targets = {event["args"].get("target") for event in events}
        self.assertLessEqual({f"{self.work}/{HOSTILE}", f"{self.work}/\\xff"}, targets)

    def test_page(self):
        page = self.output("trace.html")
        self.assertEqual(page.count("</script>"), 2)
        self.assertNotIn("<img", page)
        data = json.loads(re.search(r'(?s)id="trace">(.*?)</script>', page)[1])
        self.assertIn(f"~/project/{HOSTILE_SHOWN}", [file[0] for file in data["files"]])

    def test_depfile(self):
        self.assertIn(HOSTILE_SHOWN, self.output("trace.d"))


class Calls(Traced):
    def test_every_format_shows_them(self):
        self.env["TABSIZE"] = "<\x1b"
        for name, wanted in (("trace.txt", 'getenv("TABSIZE") = "<\\x1b"'),
                             ("trace.json", '"call":"getenv(\\"TABSIZE\\") = \\"\\u003c\\\\x1b'),
                             ("trace.html", '\n["getenv",[0,0,0,0,0,0,')):
            result = self.postern("trace", "-o", self.outside / name, "--op", "call",
                                  "--call", "char *getenv(const char *)", "ls", "-C")
            self.assertIn(wanted, (self.outside / name).read_text())
            self.assertRegex(result.stderr, r"\ncalls\n  getenv  \d+ calls in [\d.]+ [mun]?s \(ls")


class Secrets(Traced):
    def test_no_format_shows_one(self):
        secret = self.env["API_TOKEN"] = "value-of-the-token"
        self.put(secret)
        for name in ("trace.txt", "trace.json", "trace.html", "trace.d"):
            result = self.trace(f"cp {secret} {secret}.2", "-o", self.outside / name)
            text = (self.outside / name).read_text()
            self.assertIn("holds a secret" if name == "trace.d" else "[secret:API_TOKEN]", text)
            self.assertNotIn(secret, text + self.succeeds(result).stderr)


@needs("make")
class Depfile(Traced):
    AWKWARD = ("a b", "b ", " c", "d#e", "$(shell touch ran)f", "g:h", "i=j", "k;touch ran", "l|m",
               "n%o", "p*", "q?", "r[s]", "t&", "u (1).txt", "~v", "-lw", ".IGNORE", "include",
               "define", "'x\"`", "日本語", "dir/.PHONY")

    def is_stale(self, target="out"):
        result = self.native("make", "-rq", target)
        self.assertEqual(result.stderr, "")
        self.assertFalse((self.work / "ran").exists())
        return {0: False, 1: True}[result.status]

    def depend(self, script, *flags, words=()):
        self.put("Makefile", "include out.d\nout:\n\ttrue\n")
        self.trace(script, "-o", "out.d", *flags, words=words)
        return (self.work / "out.d").read_text()

    def test_inputs_and_outputs(self):
        for name in ("in", "unused", "both"):
            self.put(name)
        self.succeeds(self.native("cp", "/bin/cat", "tool"))
        rules = self.depend("./tool in both missing > $TMPDIR/t; ls; cp $TMPDIR/t mid; "
                            "cat mid > new; mv new out; rm mid; echo >> both", "--path", ".")
        self.assertEqual(rules, "both \\\n out: \\\n  tool \\\n  in\n\ntool:\nin:\n")

    def test_system_files_count_but_not_kernel_ones(self):
        rules = self.depend("cat /proc/version /dev/null /etc/passwd > out")
        self.assertIn("\n/etc/passwd:\n", rules)
        self.assertNotRegex(rules, "/proc/|/dev/|libpostern")
        self.assertFalse(self.is_stale())

    def test_awkward_inputs(self):
        paths = [self.put(name) for name in self.AWKWARD]
        self.assertNotIn("always", self.depend('cat -- "$@" > out', words=["sh", *self.AWKWARD]))
        future = os.stat(self.work / "out").st_mtime + 1000
        for decoy in ("pp", "qq", "rs", "no"):
            os.utime(self.put(decoy), (future, future))
        os.utime(self.work / "out")
        for path in paths:
            with self.subTest(path.name):
                self.assertFalse(self.is_stale())
                path.unlink()
                self.assertTrue(self.is_stale())
                os.utime(self.put(path), (0, 0))
        os.utime(self.work / "out", (10, 10))
        self.depend('cat -- "$@"', "--path", ".", "--target", "out", words=["sh", *self.AWKWARD])
        for path in paths:
            with self.subTest(path.name):
                self.assertFalse(self.is_stale())
                os.utime(path, (20, 20))
                self.assertTrue(self.is_stale())
                os.utime(path, (0, 0))

    def test_awkward_outputs(self):
        self.put("in")
        self.depend('for name; do cat in > "./$name"; done', "--path", ".",
                    words=["sh", *self.AWKWARD[:-1]])
        database = self.native("make", "-rpq", "-f", "out.d", "in").stdout
        for name in self.AWKWARD[:-1]:
            self.assertRegex(database, rf"(?m)^({self.work}/)?{re.escape(name)}: in$")

    def test_an_input_that_make_cannot_name(self):
        for name in ("a\nran:", "b\\", "c(d)", "e\tf", "g%*"):
            with self.subTest(name):
                self.put(name)
                self.assertIn("make cannot name", self.depend('cat "$0" > out', words=[name]))
                self.assertTrue(self.is_stale())

    def test_a_failed_command_is_run_again(self):
        self.assertIn("the command failed", self.depend(": > out; false"))
        self.assertTrue(self.is_stale())

    def test_a_command_that_only_prints(self):
        self.put("in")
        self.assertRegex(self.depend("cat in", "--path", "."), r"\Aout: \\\n  in\n")
