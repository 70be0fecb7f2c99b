"""The chained log: `postern log --verify`, its filters, and `--follow`."""

import fcntl
import hashlib
import json
import os
import resource
import signal
import tempfile

from harness import Case, Conversation, children_of, json_lines, wait_until
from roles import API, WEB, RoleCase


class LogCase(Case):
    def setUp(self):
        super().setUp()
        self.copy = self.outside / "audit"

    def denied_run(self, name, *flags):
        script = f"echo $POSTERN_RUN; echo > file; echo > {self.outside}/{name}"
        return self.shell(script, *flags).stdout.strip()

    def stored(self, run):
        return self.state / f"runs/{run}.jsonl"

    def problems(self, *arguments):
        result = self.postern("log", "--verify", "--json", *arguments)
        found = [(problem["line"], problem["kind"]) for report in json_lines(result.stdout)
                 for problem in report["problems"]]
        self.assertEqual((result.status, result.stderr), (1 if found else 0, ""))
        return found

    def lines(self):
        return self.copy.read_bytes().splitlines(keepends=True)

    def assert_chained(self, data):
        """Checks the format as the manual gives it, with another SHA-256 than postern's."""
        previous = "0" * 64
        for line in data.splitlines():
            event = json.loads(line)
            self.assertEqual(event["prev"], previous)
            body = line.rpartition(b',"sum":')[0]
            self.assertEqual(event["sum"], hashlib.sha256(body).hexdigest()[:16])
            previous = hashlib.sha256(line).hexdigest()
        return previous


class Verify(LogCase):
    def test_intact_log(self):
        run = self.denied_run("a")
        data = self.stored(run).read_bytes()
        self.assertEqual(self.succeeds_quietly(self.postern("log", "--verify")).stdout,
                         f"run {run}: intact; {len(data.splitlines())} lines are in order\n"
                         f"  head: {self.assert_chained(data)}\n")

    def test_edit_is_found_in_the_run_that_has_it(self):
        first, _ = self.denied_run("a"), self.denied_run("b")
        text = self.stored(first).read_text()
        number = text[:text.index('"deny"')].count("\n") + 1
        self.stored(first).write_text(text.replace('"deny"', '"allow"'))
        self.assertEqual(self.problems(), [])
        self.assertEqual(self.problems("--all"), [(number, "edited")])
        result = self.postern("log", "--verify", first)
        self.assertEqual(result.status, 1)
        self.assertIn(f"  line {number}: it was edited\n", result.stdout)

    def test_another_runs_log_is_no_substitute(self):
        first, second = self.denied_run("a"), self.denied_run("b")
        self.stored(first).write_bytes(self.stored(second).read_bytes())
        self.assertEqual(self.problems(first), [(1, "added")])

    def test_a_run_cannot_write_its_own_log_in_shared_memory(self):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
            log = f"{directory}/audit"
            with self.probe("--log", log, "-w", directory) as probe:
                probe.fails("EACCES", "write", log)
            self.assertEqual(self.problems("--file", log), [])

    def test_writers_take_turns_by_a_lock_that_no_run_can_have(self):
        with self.probe("--log", self.copy) as probe:
            probe.fails("EACCES", "open", self.state, os.O_RDONLY)
            turn = os.open(self.state, os.O_RDONLY)
            self.addCleanup(os.close, turn)
            fcntl.flock(turn, fcntl.LOCK_EX)
            probe.begin("write", self.outside / "a")
            wait_until(lambda: self.events(op="write"), "the stored log has the denial")
            self.assertNotIn(b"outside/a", self.copy.read_bytes())
            fcntl.flock(turn, fcntl.LOCK_UN)
            probe.reply()
        self.assertIn(b"outside/a", self.copy.read_bytes())

    def test_whole_run_removed_from_a_shared_file(self):
        runs = [self.denied_run(name, "--log", self.copy).encode() for name in "abc"]
        self.assertEqual(self.problems("--file", self.copy), [])
        lines = self.lines()
        each = len(lines) // 3
        for run, problem in zip(runs, [(1, "removed"), (each + 1, "removed"), (2 * each, "cut")]):
            self.copy.write_bytes(b"".join(line for line in lines if run not in line))
            self.assertEqual(self.problems("--file", self.copy), [problem])

    def test_anchor_exposes_a_log_that_was_written_anew(self):
        self.denied_run("a", "--log", self.copy)
        anchor = self.assert_chained(self.copy.read_bytes())
        self.denied_run("b", "--log", self.copy)
        self.assertEqual(self.problems("--file", self.copy, "--anchor", anchor), [])
        self.copy.unlink()
        self.denied_run("c", "--log", self.copy)
        self.assertEqual(self.problems("--file", self.copy), [])
        self.assertEqual(self.problems("--file", self.copy, "--anchor", anchor),
                         [(len(self.lines()), "anchor")])

    def test_runs_at_once_make_one_chain(self):
        script = f"echo; read go; for i in $(seq 60); do true > {self.outside}/$i; done 2>&-"
        runs = [Conversation(self, self.run_argv(["sh", "-c", script], ["-q", "--log", self.copy]))
                for _ in range(8)]
        for run in runs:
            run.hear()
        for run in runs:
            run.say("")
        self.assertEqual(self.problems("--file", self.copy), [])
        for run in runs:
            run.finish()
        self.assert_chained(self.copy.read_bytes())
        self.assertEqual(self.copy.read_text().count('"deny"'), 8 * 60)
        self.assertEqual(self.problems("--file", self.copy), [])

    def test_descriptors_are_chained_too(self):
        with open(self.copy, "a") as file:
            for _ in range(2):
                self.confined("true", flags=["--log", "/dev/stdout"], stdout=file)
        self.assert_chained(self.copy.read_bytes())
        piped = self.confined("true", flags=["--log", "/dev/stdout"]).stdout
        self.succeeds(self.postern("log", "--verify", "--file", "/dev/stdin", input=piped))

    def test_torn_line_blocks_no_later_run(self):
        self.denied_run("a", "--log", self.copy)
        torn = len(self.lines())
        os.truncate(self.copy, self.copy.stat().st_size - 120)
        run = self.denied_run("b", "--log", self.copy)
        later = json_lines(b"".join(self.lines()[torn:]).decode())
        self.assertEqual([event["run"] for event in later], [run] * torn)
        self.assertEqual(self.problems("--file", self.copy), [(torn, "torn"), (2 * torn, "cut")])
        self.assertEqual(self.problems(), [])

    def test_log_from_before_the_chain(self):
        old = ('{"time":"2026-03-14T09:26:53.589793Z","run":"20260314-092653-000001","pid":7,'
               '"program":"cc","op":"write","target":"/srv/old","verdict":"deny","rule":"r"}\n')
        self.put(self.stored("20260314-092653-000001"), old)
        self.assertIn("/srv/old", self.succeeds_quietly(self.postern("log")).stdout)
        self.assertEqual(self.problems(), [(1, "unchained")])
        self.put(self.copy, old)
        self.denied_run("a", "--log", self.copy)
        self.assertEqual(self.problems("--file", self.copy), [(1, "unchained")])

    def test_killed_broker(self):
        probe = self.probe("--log", self.copy)
        probe.fails("EACCES", "write", self.outside / "a")
        broker, = children_of(probe.pid)
        os.kill(broker, signal.SIGKILL)
        probe.finish()
        self.assertEqual(self.problems() + self.problems("--file", self.copy), [])

    def test_rotation(self):
        name = "/".join(["\x01" * 250] * 12)  # each byte takes six in the log
        self.mkdir(name)
        with self.probe() as probe:
            probe.getpid()
            run = self.events()[0]["run"]
            second = self.state / f"runs/{run}.1.jsonl"
            follower = Conversation(self, [*self.postern_argv, "log", run, "-f", "--json"])
            for number in range(520):
                probe.does("write", f"{name}/file")
                if number == 100:
                    wait_until(second.exists, "the next part is ready")
        data = self.stored(run).read_bytes() + second.read_bytes()
        self.assertTrue(7 << 20 < self.stored(run).stat().st_size <= 8 << 20 < len(data))
        self.assert_chained(data)
        self.assertEqual(self.problems(), [])
        self.assertTrue(self.succeeds_quietly(follower.finish()).stdout == data.decode())

    def test_enforcement_goes_on_when_the_log_cannot_be_written(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))
        script = f"for i in $(seq 20); do true > {self.outside}/$i || echo no; done 2>&-"
        result = self.shell(script, "--log", "/dev/full", preexec_fn=limit)
        self.assertEqual((result.stdout, os.listdir(self.outside)), ("no\n" * 20, []))
        stored = next((self.state / "runs").iterdir()).read_text().count("\n")
        self.assertIn("24 lines could not be written to the --log file: No space left",
                      result.stderr)
        self.assertIn(f"{24 - stored} lines could not be written to the log", result.stderr)
        self.assertEqual(self.problems()[-1][1], "cut")

    def test_mistakes(self):
        for arguments, cause in (
                (["--verify"], "no runs yet"), (["--verify", "--all"], "no runs yet"),
                (["--verify", "--file", "absent"], "absent: No such file"),
                (["--verify", "--file", "."], "Is a directory"), (["--file"], "needs a value"),
                (["--verify", "--op", "read"], "no filter"), (["--anchor", "0"], "needs --verify"),
                (["--verify", "--anchor", "0"], "expected a head"),
                (["--op", "read,wirte"], "expected one of read, write"),
                (["--verdict=denied"], "allow, deny"), (["--role="], "expected a name"),
                (["--since", "20260314"], "expected an age"), (["--all", "2026"], "--all")):
            with self.subTest(arguments):
                self.assert_one_line_refusal(self.postern("log", *arguments), cause)


class Reading(LogCase):
    def shown(self, *arguments):
        return json_lines(self.succeeds_quietly(self.postern("log", "--json", *arguments)).stdout)

    def denied(self, *arguments):
        return [os.path.basename(event["target"])
                for event in self.shown("--verdict", "deny", *arguments)]

    def test_trace_context(self):
        trace, span = "12" * 16, "34" * 8
        for value, expected in ((f"00-{trace}-{span}-01", (trace, span)), ("junk", (None, None))):
            self.env["TRACEPARENT"] = value
            self.denied_run("a")
            self.assertEqual({(event.get("trace_id"), event.get("span_id"))
                              for event in self.events()}, {expected})

    def test_filters(self):
        first, second = (self.denied_run(name, "--log", self.copy) for name in "ab")
        between = self.shown(second)[0]["time"]
        self.assertEqual(self.denied(), ["b"])
        self.assertEqual(self.denied("--all"), ["a", "b"])
        self.assertEqual(self.denied("--since", "1h"), ["a", "b"])
        self.assertEqual(self.denied("--until", "1h"), [])
        self.assertEqual(self.denied("--since", between), ["b"])
        self.assertEqual(self.denied("--until", between), ["a"])
        self.assertEqual(self.denied("--file", self.copy), ["a", "b"])
        self.assertEqual(self.denied("--file", self.copy, first), ["a"])
        self.assertEqual(self.denied("--op", "exec"), [])
        allowed = self.shown("--op=exec,write", "--verdict=allow")
        self.assertEqual([event["op"] for event in allowed], ["exec", "write"])
        text = self.succeeds(self.postern("log", "--all", "--verdict", "deny")).stdout
        self.assertRegex(text, rf"\Arun +{first}\n.*outside/a.*\n\nrun +{second}\n.*/b .*\n\Z")

    def test_follow_takes_up_new_runs(self):
        for source in ([], ["--file", self.copy]):
            with self.probe("--log", self.copy) as probe:
                probe.getpid()
                follower = Conversation(self, [*self.postern_argv, "log", "--follow", "--json",
                                               "--verdict", "deny", *source])
                for name in ("first", "other", "again"):
                    if name == "other":
                        self.denied_run(name, "--log", self.copy)
                    else:
                        probe.fails("EACCES", "write", self.outside / name)
                    self.assertEqual(json.loads(follower.hear())["target"],
                                     str(self.outside / name))
            follower.process.stdout.close()
            self.assertEqual(follower.process.wait(), 0)
            self.copy.unlink()


class Roles(RoleCase):
    def test_lines_carry_the_role_and_are_filtered_by_it(self):
        self.roles()
        self.shell("echo > api/main", *WEB)
        self.shell("echo > web/main", *API)
        self.assertEqual({event.get("role") for event in self.events()}, {"api"})
        for roles, expected in (("web", [("web", "api")]), ("we", []),
                                ("api,web", [("web", "api"), ("api", "web")])):
            shown = self.postern("log", "--json", "--verdict", "deny", "--role", roles).stdout
            self.assertEqual([(event["role"], event["owner"]) for event in json_lines(shown)],
                             expected)
        self.assertRegex(self.postern("log", "--role", "web").stdout,
                         r"(?s)\Arun +\S+, as web\n.*api/main .*; owned by api")
        self.succeeds(self.postern("log", "--verify", "--all"))
