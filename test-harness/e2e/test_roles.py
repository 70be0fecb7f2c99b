"""Roles: territories, private files, what a role reads and inherits, and `check` and `why`."""

import json
import os
from pathlib import Path

from harness import ALL_PROBES, HONEST, Conversation, needs, variants
from roles import API, WEB, RoleCase
from servers import StreamServer


class Territory(RoleCase):
    @variants("dynamic", "raw", "forged")
    def test_writes_nothing_else(self):
        self.roles({"filesystem": {"allowWrite": [".", str(self.outside)]}},
                   web={"neverWrites": ["web/vendor"]})

        def reset():
            for path in ("api/main", "README", "web/vendor/lib", "web/main", self.outside / "f"):
                self.put(path)
        self.refuses([("write", "api/main"), ("unlink", "README"), ("write", "web/vendor/lib"),
                      ("rename", "web/main", "api/main"), ("write", self.outside / "f"),
                      ("write", "web/.envrc")], *WEB, reset=reset)

    def test_writes_its_own_and_what_flags_add(self):
        self.roles()
        self.allows([("write", "web/new"), ("read", "api/main"), ("write", self.outside / "new")],
                    *WEB, "-w", self.outside)
        self.refuses([("write", "web/main")], *WEB, "--read-only")
        self.allows([("write", "api/main"), ("write", "web/main")])

    def test_the_git_directory_is_no_part_of_it(self):
        self.put(".git/HEAD", "ref: refs/heads/main\n")
        for name in ("objects", "refs", "hooks"):
            self.mkdir(f".git/{name}")
        self.roles(api={"writes": ["api", ".git"]})
        self.refuses([("write", ".git/index")], *WEB)
        self.allows([("write", ".git/index")], *API)
        self.refuses([("write", ".git/hooks/pre-commit")], *API)

    def test_a_denial_names_the_owner(self):
        self.roles(api={"neverWrites": ["api/vendor"]}, docs={"writes": ["*/*.md"]})
        self.mkdir("api/vendor")
        result = self.shell("true > api/main; true > api/a.md; true > api/vendor/x", *WEB)
        self.assertRegex(result.stderr, r"write +~/project/api/main +sh +owned by api;")
        self.assertEqual([(event.get("owner"), event["role"])
                          for event in self.events(verdict="deny", op="write")],
                         [("api", "web"), ("api, docs", "web"), (None, "web")])
        answer = self.postern("why", "write", "api/a.md", "--json", *WEB)
        self.assertEqual((answer.status, json.loads(answer.stdout)["owner"]), (1, "api, docs"))
        self.assertIn("owner: api\n", self.postern("why", "write", "api/main", *WEB).stdout)
        self.succeeds(self.postern("why", "write", "api/main", *API))

    def test_hosts_add_to_the_files(self):
        common, own = StreamServer("127.0.0.1"), StreamServer("127.0.0.1")
        self.roles({"network": {"allowedDomains": [common.endpoint]}},
                   web={"hosts": [own.endpoint]})
        self.allows([("connect", common.endpoint), ("connect", own.endpoint)], *WEB)
        self.assertEqual(own.arrivals(), 1)
        for flags in (API, ()):
            with self.probe(*flags) as probe:
                probe.fails("EACCES", "connect", own.endpoint)
        self.assertEqual(own.arrivals(), 0)


class Private(RoleCase):
    def setUp(self):
        super().setUp()
        self.secret = self.put("api/keys/signing")

    @variants(*ALL_PROBES)
    def test_closed_to_others_whatever_they_are_granted(self):
        self.roles(api={"private": ["api/keys"]}, web={"reads": ["api/keys/signing"]},
                   all={"writes": ["."]})
        (self.work / "web/link").symlink_to(self.secret)
        self.hides([self.secret, "web/link"], *WEB, "--allow-read", self.secret)
        self.refuses([("write", self.secret), ("rename", "api", "moved")], "--role", "all",
                     reset=lambda: self.put(self.secret))

    def test_open_to_each_role_that_lists_it(self):
        self.roles(api={"private": ["api/keys"]}, ops={"private": ["api/keys"]})
        self.allows([("write", self.secret)], *API)
        self.allows([("read", self.secret)], "--role", "ops")
        self.refuses([("write", self.secret)], "--role", "ops")

    @variants("dynamic", "static", "forged")
    def test_caches_homes_and_temporary_files_are_apart(self):
        self.roles(api={"private": ["api/keys"], "isolateHome": True})
        plain = self.put(Path(self.variables()["XDG_CACHE_HOME"]) / "object")
        script = 'for d in "$TMPDIR" "$XDG_CACHE_HOME" "$HOME"; do cp api/keys/signing "$d"; ' \
                 'echo "$d/signing"; done; read _'
        run = Conversation(self, self.run_argv(["sh", "-c", script], API))
        copies = [Path(run.hear()) for _ in range(3)]
        self.hides([*copies, plain], *WEB)
        self.hides(copies)
        run.finish()
        self.assertEqual([copy.exists() for copy in copies], [False, True, True])

    def test_its_owner_leaves_nothing_in_shared_directories(self):
        self.roles(api={"private": ["api/keys"]})
        name = f"postern-test-{os.getpid()}"
        with self.probe(*API) as probe:
            for directory in ("/tmp", "/dev/shm"):
                self.addCleanup(Path(directory, name).unlink, missing_ok=True)
                probe.fails("EACCES", "write", f"{directory}/{name}")
                self.assertFalse(Path(directory, name).exists())
            # musl's semaphores cannot be told from other files in /dev/shm.
            self.assertEqual(probe.attempt("semaphore", f"/{name}").outcome,
                             "EACCES" if self.probe_uses_musl() else "OK")
            probe.does("open", "/tmp", os.O_TMPFILE | os.O_RDWR)
        self.assertIn("use $TMPDIR", probe.stderr())
        self.assertIn("use $TMPDIR", self.postern("why", *API, "write", "/tmp/(unnamed)").stdout)
        self.allows([("write", f"/tmp/{name}")], *WEB)


class Reading(RoleCase):
    def reader(self, **more):
        self.roles(web={"read": "territory", "toolchain": [str(self.build)], **more})

    @variants(*ALL_PROBES)
    def test_territory_closes_the_rest(self):
        self.reader()
        self.hides(["api/main", self.put("README"), self.put(self.home / "notes"),
                    self.put(self.outside / "f"), self.put(self.root / "tmp/f")], *WEB)

    @variants(*HONEST)
    def test_territory_opens_its_own_its_toolchain_and_the_system(self):
        tool = self.put(self.home / ".tools/lib")
        self.put("docs/api/spec")
        self.put("notes/plan")
        self.reader(reads=["docs/api", "~/.tools"], private=["notes"])
        self.allows([("write", "web/new"), ("read", "web/new"), ("read", "docs/api/spec"),
                     ("read", tool), ("read", "notes/plan"), ("read", "/etc/passwd"),
                     ("read", "/proc/self/status"), ("list", "."), ("list", "docs")], *WEB)
        self.refuses([("list", "api"), ("list", self.home)], *WEB, visible=False)

    @variants("dynamic", "static")
    def test_a_territory_that_does_not_exist_yet(self):
        self.reader(writes=["out"])
        self.allows([("mkdir", "out"), ("write", "out/f"), ("read", "out/f")], *WEB)
        self.hides(["api/main"], *WEB)

    def test_a_single_file_can_be_saved(self):
        self.reader(writes=["api/main"])
        script = "cp api/main api/main.new && cat api/main.new && sed -i s/orig/fin/ api/main"
        self.succeeds_quietly(self.shell(script, *WEB))
        self.assertEqual((self.work / "api/main").read_text(), "fininal\n")

    @needs("cc", "git")
    def test_a_build_and_a_commit_need_nothing_more(self):
        self.git("init", "-q")
        self.put("web/a.c", "int main(void) { return 0; }\n")
        self.roles(web={"writes": ["web", ".git"], "read": "territory", "isolateHome": True})
        self.succeeds_quietly(self.shell(
            'cd web && cc a.c && ./a.out && cp a.out "$TMPDIR" && "$TMPDIR/a.out" && '
            "git add a.c && git commit -qm first", *WEB))
        self.assertEqual(self.git("ls-files"), "web/a.c\n")

    def test_no_symlink_in_the_project_widens_it(self):
        self.write_policy(web={"read": "territory", "reads": ["api/public"]})
        (self.work / "api/public").symlink_to(self.work)
        self.assert_one_line_refusal(self.confined("true", flags=(*WEB, "-p", self.file)),
                                     "could have made the symlink")

    def test_a_toolchain_opens_no_credentials_in_it(self):
        self.reader(reads=["~/.cargo"])
        self.hides([self.put(self.home / ".cargo/credentials.toml")], *WEB)


class Environment(RoleCase):
    def test_only_what_is_listed_passes(self):
        self.env.update(STRAY="1", KEPT="2", MINE="3", FLAG="4", LC_TOKEN="5", TERM="dumb",
                        GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="a.b", GIT_CONFIG_VALUE_0="c")
        self.roles({"env": {"keep": ["KEPT"], "set": {"MODE": "all"}},
                    "git": {"safeDirectories": ["/srv"]}},
                   web={"env": ["MINE", "MODE=web"]}, api={"env": {"PORT": "80"}})
        web, api = self.variables(*WEB, "-e", "FLAG"), self.variables(*API)
        names = ("STRAY", "LC_TOKEN", "KEPT", "MINE", "FLAG", "MODE", "PORT", "TERM",
                 "POSTERN_ROLE", "GIT_CONFIG_KEY_0")
        self.assertEqual([web.get(name) for name in names],
                         [None, None, "2", "3", "4", "web", None, "dumb", "web", "safe.directory"])
        self.assertEqual([api.get(name) for name in names[3:7]], [None, None, "all", "80"])
        self.assertEqual(web["HOME"], str(self.home))

    def test_an_isolated_home_lasts_and_keys_stay_closed(self):
        self.env["XDG_CONFIG_HOME"] = str(self.home / ".config")
        self.roles(web={"isolateHome": True}, api={"isolateHome": True})
        script = 'mkdir -p "$XDG_CONFIG_HOME" && echo x >> ~/.config/count && cat ~/.config/count'
        self.assertEqual([self.succeeds_quietly(self.shell(script, *role)).stdout
                          for role in (WEB, WEB, API)], ["x\n", "x\nx\n", "x\n"])
        self.assertFalse((self.home / ".config").exists())
        self.hides([self.put(self.home / ".ssh/id_ed25519"), self.state / "canary"], *WEB)

    @needs("zsh")
    def test_zsh_has_its_temporary_files(self):
        self.roles(web={"private": ["web"]})
        result = self.confined("zsh", "-fc", "cat <<< here; cat =(echo there)", flags=WEB)
        self.assertEqual(result, (0, "here\nthere\n", ""))


class Keys(RoleCase):
    def test_a_role_gets_only_those_that_it_lists(self):
        source = self.put(self.outside / "deploy", "deploy-value")
        script = self.put("web/fetch", "#!/bin/sh\ntouch fetched; echo fetched-value\n", 0o755)
        self.env["LC_SOURCE"] = "variable-value"
        self.roles({"keys": {"DEPLOY": {"from": f"file:{source}", "mode": "file"},
                             "PLAIN": "env:LC_SOURCE", "FETCHED": "cmd:./web/fetch"}},
                   api={"keys": ["DEPLOY", "PLAIN"]})
        names = ("DEPLOY", "DEPLOY_FILE", "PLAIN", "FETCHED", "LC_SOURCE")
        for flags, wanted in ((WEB, []), (API, ["DEPLOY", "DEPLOY_FILE", "PLAIN"])):
            given = self.variables(*flags)
            self.assertEqual([name for name in names if name in given], wanted)
        self.succeeds(self.shell('test "$(cat "$DEPLOY") $PLAIN" = "deploy-value variable-value"',
                                 *API))
        self.assertFalse((self.work / "fetched").exists())
        self.hides([source], *WEB)
        self.refuses([("write", script)], *WEB)
        self.assertIn("OWN", self.variables(*WEB, "--key", "OWN=env:LC_SOURCE"))
        self.assertEqual(self.requests(), [])

    def test_a_territory_includes_its_key_files(self):
        self.env["VALUE"] = "variable-value"
        self.roles({"keys": {"KEY": {"from": "env:VALUE", "mode": "file"}}},
                   web={"keys": ["KEY"], "read": "territory"})
        self.assertEqual(self.shell('wc -c < "$KEY_FILE"', *WEB), (0, "14\n", ""))


class Choosing(RoleCase):
    def refusal(self, cause, *flags):
        self.assert_one_line_refusal(self.confined("echo", flags=flags), cause)

    def test_an_unknown_role_gets_a_suggestion(self):
        self.refusal('--role needs a policy file with "roles"', *WEB)
        self.roles(frontend={})
        for wrong, right in (("wbe", "web"), ("API", "api"), ("front", "frontend")):
            self.refusal(f"unknown role '{wrong}' in .*; did you mean '{right}'", "--role", wrong)
        self.refusal("did you mean one of frontend, web, api", "--role", "../x")

    def test_bad_roles_are_refused_with_their_place(self):
        for role, cause in (({"a/b": {}}, "cannot be a role's name"),
                            ({"..": {}}, "cannot be a role's name"),
                            ({"a": []}, "expected an object"),
                            ({"a": {"write": []}}, 'did you mean "writes"'),
                            ({"a": {"writes": "x"}}, r'did you mean \["x"\]'),
                            ({"a": {"writes": [""]}}, "roles.a.writes .*empty"),
                            ({"a": {"read": "some"}}, 'expected "all" or "territory"'),
                            ({"a": {"env": ["A*"]}}, "name of one variable"),
                            ({"a": {"keys": ["K"]}}, "roles.a.keys 'K': .*no key of that name"),
                            ({"a": {"hosts": ["a b"]}}, "roles.a.hosts 'a b'"),
                            ({"a": {"private": ["[x"]}}, "roles.a.private .*unclosed")):
            self.put("p.json", json.dumps({"roles": role}))
            result = self.postern("check", "-p", "p.json")
            self.assertEqual(result.status, 125, role)
            self.assertRegex(result.stderr, rf"p\.json:1:\d+: .*{cause}")

    def test_trust_shows_and_pins_each_roles_grants(self):
        self.write_policy(api={"writes": ["api", "~/out"], "hosts": ["example.org"]})
        shown = self.shell("true", *WEB).stderr.partition("--role api")[2]
        self.assertRegex(shown, r'(?s)connect +"example.org".*write OUTSIDE +"~/out"')
        self.assertIn("api", json.loads(self.postern("trust", "--json").stdout)["roles"])
        (self.home / "out").symlink_to(self.outside)
        self.assertRegex(self.shell("true", *API).stderr, "now leads to .*outside")

    def test_check_reports_overlaps(self):
        self.roles()
        self.assertNotIn("overlaps", self.succeeds(self.postern("check")).stdout)
        self.roles(docs={"writes": ["api/docs"], "reads": ["web/keys/a"]},
                   web={"private": ["web/keys"]})
        self.assertIn("overlaps:\n  docs writes api/docs, and api writes api\n"
                      "  docs cannot reach its web/keys/a, since web keeps web/keys private\n",
                      self.succeeds(self.postern("check")).stdout)
        report = json.loads(self.succeeds(self.postern("check", "--json", *WEB)).stdout)
        self.assertEqual(report["overlaps"][0],
                         {"kind": "writes", "roles": ["docs", "api"], "paths": ["api/docs", "api"]})

    def test_it_survives_detach_rerun_and_a_manifest(self):
        self.put("api/keys/signing")
        self.roles(api={"private": ["api/keys"]}, web={"isolateHome": True})
        self.env["STRAY"] = "1"
        script = 'touch api/new; cat api/keys/signing; echo "$POSTERN_ROLE$STRAY" >> ~/n; cat ~/n'
        run = self.succeeds(self.shell(script, *WEB, "--detach")).stdout.strip()
        self.succeeds(self.postern("wait", run))
        self.succeeds(self.postern("plan", "-o", self.outside / "m", *WEB))
        pinned = ("--manifest", self.outside / "m")
        self.assertEqual(self.shell(script, *pinned).stdout, "web\n" * 2)
        self.succeeds(self.shell("true", *pinned, *WEB))
        self.refusal("drift", *pinned, *API)
        self.file.unlink()
        again = self.postern("rerun", run)
        self.assertEqual(again.stdout, "web\n" * 3)
        self.assertIn("owned by api", again.stderr)
        self.assertFalse((self.work / "api/new").exists())
        self.assertEqual([(request["count"] >= 3, request["policy"])
                          for request in self.requests()], [(True, str(self.file))])
