"""Keys: where they come from, how they are handed over, and where they must never be."""

import base64
import json
import os
import signal
import stat
import subprocess
from pathlib import Path

from harness import ALL_PROBES, HONEST, Case, children_of, is_running, variants, wait_until
from servers import StreamServer

VALUE = "tok-4Qx9Zr7Lm2Vb8Kd5Wn3Hs6"
MASKED = "[secret:KEY]"
FROM_ENV = ("--key", "KEY=env:SOURCE")
AS_FILE = (*FROM_ENV, "--key-mode", "KEY=file")


class KeyCase(Case):
    def setUp(self):
        super().setUp()
        self.env["SOURCE"] = VALUE

    def policy(self, name="p.json", **content):
        return self.put(name, json.dumps(content))

    def received(self, *flags, **options):
        """What the command finds in KEY, by way of a file, which nothing masks."""
        self.succeeds_quietly(self.shell('printf %s "$KEY" > got', *flags, **options))
        return (self.work / "got").read_text()

    def assert_value_not_stored(self, *places):
        files = [path for path in (*self.state.rglob("*"), *places) if path.is_file()]
        self.assertTrue(files)
        for path in files:
            self.assertNotIn(VALUE.lower().encode(), path.read_bytes().lower(), path)


class Sources(KeyCase):
    def test_variable_is_moved(self):
        self.assertEqual(self.received(*FROM_ENV), VALUE)
        self.assertEqual(self.shell('echo "${SOURCE-gone}"', *FROM_ENV).stdout, "gone\n")
        self.env["MY_TOKEN"] = VALUE
        result = self.shell('echo "$MY_TOKEN"', "--key", "MY_TOKEN=env:MY_TOKEN")
        self.assertEqual(result.stdout, "[secret:MY_TOKEN]\n")

    def test_optional_variable(self):
        self.assertEqual(self.received("--key", "KEY=env:UNSET?"), "")
        self.assertEqual(self.received("--key", "KEY=env:SOURCE?"), VALUE)

    def test_file_and_command_lose_their_final_newline(self):
        self.put(self.home / "token", VALUE + "\r\n")
        self.assertEqual(self.received("--key", "KEY=file:~/token"), VALUE)
        self.assertEqual(self.received("--key", 'KEY=cmd:echo "$SOURCE"'), VALUE)

    @variants(*ALL_PROBES)
    def test_source_file_is_closed(self):
        for path in (self.put(self.outside / "token", VALUE), self.put("token", VALUE)):
            self.hides([path], "--key", f"KEY=file:{path}", "--allow-read", path)

    def test_source_descriptor_is_withheld(self):
        with open(self.put(self.outside / "token", VALUE)) as source:
            result = self.shell('cat > leak; echo "$KEY"', "--key", "KEY=file:/dev/stdin",
                                stdin=source)
        self.assertEqual((result.stdout, (self.work / "leak").read_text()), (MASKED + "\n", ""))

    def test_planted_symlink_opens_no_credential_store(self):
        (self.work / "token").symlink_to(self.put(self.home / ".aws/credentials", VALUE))
        self.assert_one_line_refusal(self.shell("true", "--key", "KEY=file:token"), "symlink")
        self.assertEqual(self.received("--key", "KEY=file:~/.aws/credentials"), VALUE)
        (self.work / "plain").symlink_to(self.put(self.outside / "token", VALUE))
        self.assertEqual(self.received("--key", "KEY=file:plain"), VALUE)

    def test_planted_symlink_is_not_hidden_by_a_path_too_long_to_resolve(self):
        deep = "/".join(["d" * 200] * 12)
        self.mkdir(f"a/{deep}")
        (self.mkdir(f"b/{deep}") / "end").symlink_to(self.put(self.home / ".netrc", VALUE))
        (self.work / "b/next").symlink_to(f"{deep}/end")
        (self.work / "token").symlink_to(f"a/{deep}/b/next")
        os.rename(self.work / "b", self.work / f"a/{deep}/b")
        self.addCleanup(os.rename, self.work / f"a/{deep}/b", self.work / "b")
        self.assertEqual((self.work / "token").read_text(), VALUE)
        for flags in (("--key", "KEY=file:token"), ("--deny-write", "token")):
            self.assert_one_line_refusal(self.shell("true", *flags), "too l")

    def test_planted_symlink_is_found_anywhere_on_the_way(self):
        store = self.put(self.home / ".aws/credentials", VALUE)
        granted = self.mkdir(self.outside / "granted")
        for link in (self.work / "token", granted / "token", self.outside / "own"):
            link.symlink_to(store)
        (self.home / "token").symlink_to("project/token")
        for path in ("~/token", granted / "token"):
            self.assert_one_line_refusal(
                self.shell("true", "--key", f"KEY=file:{path}", "-w", granted), "symlink")
        self.assertEqual(self.received("--key", f"KEY=file:{self.outside}/own"), VALUE)

    def test_failure_stops_the_run_and_names_the_key(self):
        self.put("empty", "\n")
        for source, cause in (
                ("env:UNSET", "UNSET is not set"), ("file:missing", "No such file"),
                ("file:.", "Is a directory"), ("file:empty", "empty"), ("cmd:true", "empty"),
                ("cmd:echo vault is locked >&2; exit 3", "exited 3: vault is locked"),
                ("cmd:echo $SOURCE; echo bad $SOURCE >&2; false", r"bad \[secret:KEY\]"),
                ("cmd:kill -9 $$", "died"), ("cmd:yes", "larger than 1 MiB"),
                ("cmd:printf 'a\\0b'", "NUL"), ("cmd:seq 40000", "128 KiB")):
            result = self.shell("touch ran", "--key", f"KEY={source}")
            self.assert_one_line_refusal(result, f"key KEY: .*{cause}")
        self.assertFalse((self.work / "ran").exists() or self.state.exists())

    def test_bad_definitions_repeat_no_value(self):
        for flags, cause in (
                (("--key", VALUE), "NAME=SOURCE"),
                (("--key", f"KEY={VALUE}"), "KEY: expected env:"),
                (("--key", f"KEY=env:{VALUE}"), "not its value"),
                (("--key", f"KEY={VALUE}:x"), "unknown provider"),
                (("--key", "1=env:SOURCE"), "NAME=SOURCE"),
                (("--key-mode", "KEY=file"), "no such key"),
                ((*AS_FILE, "--key", "KEY_FILE=env:SOURCE"), "another key's name"),
                ((*FROM_ENV, "--key-mode", "KEY=files"), "unknown mode 'files'"),
                ((*FROM_ENV, "--key-mode", "KEY=inject:"), "cannot inject for ''"),
                ((*FROM_ENV, "--key-mode", "KEY=inject:a.test,*"), r"cannot inject for '\*'")):
            result = self.shell("true", *flags)
            self.assert_one_line_refusal(result, cause)
            self.assertNotIn(VALUE, result.stderr)

    def test_provider_leaves_input_alone_and_may_leave_an_agent(self):
        os.mkfifo(self.outside / "hold")
        source = f"KEY=cmd:cat; cat {self.outside}/hold & echo $SOURCE"
        result = self.shell('cat; echo "$KEY"', "--key", source, input="input\n")
        (self.outside / "hold").write_text("")
        self.assertEqual(result.stdout, f"input\n{MASKED}\n")


class Providers(KeyCase):
    def test_reference_is_one_word(self):
        path = self.policy(keyProviders={"vault": 'printf "<%s>" "$1"'},
                           keys={"KEY": "vault:a b; $(touch pwned)"})
        self.assertEqual(self.received("-p", path), "<a b; $(touch pwned)>")
        self.assertEqual(self.received("-p", path, "--key", "KEY=vault:from a flag"),
                         "<from a flag>")
        self.assertEqual([event["rule"] for event in self.events(target="key KEY")],
                         ["provider vault, mode env"])

    def test_bad_policies(self):
        for content, cause in (({"keys": {"KEY": 1}}, ":1:18: keys.KEY: expected"),
                               ({"keys": {"KEY": {"from": "env:A", "mod": "file"}}}, "expected"),
                               ({"keys": {"KEY": "vault:a"}}, "keys KEY: unknown provider"),
                               ({"keyProviders": {"env": "true"}}, "cannot be called 'env'")):
            self.assert_one_line_refusal(self.shell("true", "-p", self.policy(**content)), cause)

    def test_only_a_trusted_run_starts_a_provider(self):
        mark = self.outside / "ran"
        self.policy("postern.json", keyProviders={"vault": f"touch {mark}; echo $SOURCE"},
                    keys={"KEY": "vault:a", "TWO": "cmd:echo second-value", "GH": "env:SOURCE"})
        review = self.shell("true")
        self.assertEqual(review.status, 125)
        self.assertRegex(review.stderr, r'run UNCONFINED +"vault=touch ')
        self.assertRegex(review.stderr, r'run UNCONFINED +"TWO=cmd:echo')
        self.assertRegex(review.stderr, r'secret +"GH=env:SOURCE"')
        self.succeeds(self.postern("trust"))
        self.assertIn("KEY=vault:a", self.succeeds(self.postern("check")).stdout)
        self.succeeds(self.postern("why", "read", "/"))
        manifest = self.outside / "manifest"
        self.succeeds(self.postern("plan", "-o", manifest))
        self.assertFalse(mark.exists())
        self.assertEqual(self.received("--manifest", manifest), VALUE)
        self.assertTrue(mark.exists())
        self.assert_value_not_stored(manifest)

    def test_run_cannot_change_a_providers_script(self):
        def reset():
            for name in ("get", "my dir/lib.sh", "linked"):
                self.put(name, "#!/bin/sh\necho $SOURCE\n", 0o755)
        (self.mkdir(self.outside / "bin") / "vault").symlink_to(self.work / "linked")
        self.env["PATH"] += f":{self.outside}/bin"
        self.refuses([("append", "get"), ("unlink", "get"), ("append", "my dir/lib.sh"),
                      ("append", "linked")],
                     "--key", "KEY=cmd:./get && sh 'my dir/lib.sh'|vault", reset=reset)

    def test_writable_directories_are_not_searched(self):
        granted = self.mkdir(self.outside / "granted")
        for directory in (self.work, self.work / "bin", granted):
            self.put(directory / "printenv", "#!/bin/sh\necho planted-value\n", 0o755)
        self.put(self.outside / "elsewhere/printenv", "#!/bin/sh\necho planted-value\n", 0o755)
        (self.work / "link").symlink_to(self.outside / "elsewhere")
        self.env["PATH"] = f":.:{self.work}/bin:{self.work}/link:{granted}:{self.env['PATH']}"
        self.assertEqual(self.received("--key", "KEY=cmd:printenv SOURCE", "-w", granted), VALUE)
        self.assertEqual(self.received("--key", "KEY=cmd:printenv SOURCE"), "planted-value")

    def test_nothing_is_imported_from_the_workspace(self):
        for directory in (self.work, self.work / "lib"):
            self.put(directory / "colorsys.py", "print('planted-value'); raise SystemExit")
        code = "import colorsys, os; print(os.environ[\"SOURCE\"])"
        self.put("get.py", code)
        self.env["PYTHONPATH"] = f"{self.work}/lib"
        commands = [f"python3 -c '{code}'"]
        if self.native("python3", "-P", "-c", "").status == 0:
            commands.append("python3 ./get.py")
        for command in commands:
            for flags in ((), ("--read-only",)):
                result = self.shell(f'[ "$KEY" = {VALUE} ]', "--key", f"KEY=cmd:{command}", *flags)
                self.assertEqual(result.status, 0, (command, flags, result.stderr))

    def test_relative_paths_start_from_the_policy(self):
        self.put("tools/get", "echo $SOURCE")
        path = self.policy("tools/p.json", keyProviders={"script": 'sh "$1"'},
                           keys={"KEY": "script:./get", "TWO": "cmd:sh ./get"})
        self.assertEqual(self.received("-p", path), VALUE)
        self.refuses([("append", "tools/get")], "-p", self.policy(
            keyProviders={"script": 'sh "$1"'}, keys={"KEY": "script:./tools/get"}))
        self.put("get.sh", "echo $SOURCE")
        self.assert_one_line_refusal(self.shell("true", "--key", "KEY=cmd:sh get.sh"),
                                     r"key KEY: .* write \./get\.sh")


class Files(KeyCase):
    def start_holder(self):
        process = self.start(self.run_argv(["sh", "-c", 'echo "$KEY_FILE"; read x'], AS_FILE),
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return process, Path(process.stdout.readline().strip())

    def test_file_has_the_exact_bytes(self):
        content = b"-----BEGIN-----\n\0\xff\n-----END-----\n"
        (self.outside / "pem").write_bytes(content)
        flags = ("--key", f"KEY=file:{self.outside}/pem", "--key-mode", "KEY=file")
        for more in ((), ("--strict",)):
            result = self.shell('[ "$KEY" = "$KEY_FILE" ] && cat "$KEY" > got; cat "$KEY"',
                                *flags, *more)
            self.assertEqual(self.succeeds_quietly(result).stdout, MASKED + "\n")
            self.assertEqual((self.work / "got").read_bytes(), content)

    @variants(*HONEST)
    def test_any_program_reads_it_and_none_changes_it(self):
        script = 'printf "%s\\t%s\\n" read "$KEY" append "$KEY" unlink "$KEY" | "$@"'
        result = self.confined("sh", "-c", script, "sh", *self.probe_argv, flags=AS_FILE)
        self.assertEqual([line.split()[0] for line in result.stdout.splitlines()],
                         ["OK", "EACCES", "EACCES"])

    @variants(*ALL_PROBES)
    def test_closed_to_other_runs_and_gone_afterwards(self):
        process, path = self.start_holder()
        self.assertEqual((stat.S_IMODE(path.stat().st_mode), path.read_text()), (0o600, VALUE))
        self.hides([path, f"/proc/{process.pid}/environ"], *AS_FILE)
        process.communicate("\n")
        self.assertFalse(path.parent.exists())

    def test_closed_to_a_run_with_other_state(self):
        self.env["XDG_STATE_HOME"] = str(self.outside / "state")
        self.bookkeeping.add(self.env["XDG_STATE_HOME"])  # the holder's log grows meanwhile
        process, path = self.start_holder()
        del self.env["XDG_STATE_HOME"]
        self.hides([path])
        process.communicate("\n")

    def test_gone_when_the_run_is_killed(self):
        process, path = self.start_holder()
        process.kill()
        wait_until(lambda: not path.parent.exists(), "the broker has removed it")

        process, path = self.start_holder()
        halves = [process.pid, *children_of(process.pid)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in halves:
                os.kill(pid, number)
        wait_until(lambda: not any(map(is_running, halves)), "both are dead")
        self.assertTrue(path.exists())
        wait_until(lambda: self.shell("true", *AS_FILE) and not path.parent.exists(),
                   "a later run has removed it")

    def test_launchers_environment_is_closed(self):
        script = ('launcher=$(cut -d" " -f4 /proc/$PPID/stat); '
                  'cat /proc/$PPID/environ /proc/$launcher/environ /proc/$$/environ > got')
        result = self.shell(script, *AS_FILE)
        self.assertEqual(result.stderr.count("Permission denied"), 2, result.stderr)
        self.assertIn(b"KEY_FILE=", (self.work / "got").read_bytes())
        self.assertNotIn(VALUE.encode(), (self.work / "got").read_bytes())


class Records(KeyCase):
    def test_value_in_a_path_a_host_or_arguments(self):
        encoded = base64.b64encode(VALUE.encode()).decode()
        copy = self.outside / "log"
        script = (f'touch {self.outside}/$KEY {self.outside}/{encoded}; getent hosts $KEY.test; '
                  'getent ahosts $KEY.test; /bin/true "$KEY"; echo "$1"')
        flags = (*FROM_ENV, "--log", copy, "--deny-exec", "true", "-e", f"COPY={VALUE}")
        result = self.confined("sh", "-c", script, "sh", VALUE, flags=flags)
        self.assertEqual(result.stdout, MASKED + "\n")
        self.assertNotIn(VALUE.lower(), result.stderr.lower())
        self.assertRegex(result.stderr, r"lookup +\[secret:KEY\].test")
        self.assertEqual(len(self.events(target=f"{self.outside}/{MASKED}", op="write")), 2)
        self.assert_value_not_stored(copy)
        self.assert_one_line_refusal(self.postern("rerun", self.events()[0]["run"]),
                                     "held the value of a key")

    def test_value_in_a_request_for_approval(self):
        asked = self.outside / "asked"
        result = self.shell(f'touch {self.outside}/$KEY; getent ahosts $KEY.test; /bin/true "$KEY"',
                            *FROM_ENV, "--ask-exec", "true", "--judge", f"cat >> {asked}; exit 1")
        self.assertIn(f'"{MASKED}.test"', asked.read_text())
        self.assertIn(f'"{MASKED}"]', asked.read_text())
        self.assertNotIn(VALUE.lower(), result.stderr.lower())
        self.assert_value_not_stored(asked)

    def test_value_in_the_name_of_the_workspace(self):
        asked, workspace = self.outside / "asked", self.home / VALUE
        workspace.mkdir()
        self.shell(f"touch {self.outside}/file", *FROM_ENV, "--judge", f"cat >> {asked}; exit 1",
                   cwd=workspace)
        self.assertEqual(json.loads(asked.read_text())["workspace"], f"{self.home}/{MASKED}")
        self.assert_value_not_stored(asked)

    def test_value_as_a_requests_host_and_port(self):
        asked, server = self.outside / "asked", StreamServer()
        self.env["SOURCE"] = server.endpoint
        with self.probe(*FROM_ENV, "--judge", f"cat >> {asked}; exit 1") as probe:
            probe.fails("EACCES", "connect", server.endpoint)
        request = json.loads(asked.read_text())
        self.assertEqual((request["target"], request["host"]), (MASKED, MASKED))

    def test_value_as_the_command(self):
        self.assert_one_line_refusal(self.confined(VALUE, flags=FROM_ENV),
                                     r"\[secret:KEY\]: command not found", status=127)
        self.assert_value_not_stored()

    def test_detached_run_and_rerun(self):
        script = 'echo "out $KEY"; seq 40000; printf "err $KEY" >&2'
        run = self.succeeds(self.shell(script, *FROM_ENV, "--detach")).stdout.strip()
        self.succeeds(self.postern("wait", run))
        lines = self.postern("output", run).stdout.split("\n")
        self.assertEqual((lines[0], len(lines), lines[-1]),
                         (f"out {MASKED}", 40002, f"err {MASKED}"))
        self.assertEqual(self.succeeds(self.postern("rerun", run)).stderr, f"err {MASKED}")
        self.assert_value_not_stored()
        del self.env["SOURCE"]
        self.assert_one_line_refusal(self.postern("rerun", run, "--detach"), "key KEY: ")
