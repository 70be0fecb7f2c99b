"""Reads are closed until something opens them."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import (ALL_PROBES, EVERY_HONEST, EVERY_VARIANT, HONEST, Case, needs, variants,
                     wait_until)

SECRET = "planted-9f3b7c1d"
PLANTED = ("notes.txt", ".env", "other-project/.env", "other-project/src/main.c", "Documents/tax",
           ".config/payments/config.toml", ".config/loose", ".local/share/wallet/keys",
           ".local/state/tool/session", ".local/etc/token", ".cache/tool/token", ".unheard-of/key",
           "Downloads/recovery-codes.txt")
SCRIPT = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../share/data\"\n"


class Closed(Case):
    def plant(self, *names):
        return [self.put(self.home / name, SECRET) for name in names]

    def on_path(self, directory):
        self.env["PATH"] = f"{directory}:{self.env['PATH']}"

    def install(self, prefix, name="tool"):
        self.put(prefix / "share/data", "installed\n")
        return self.put(prefix / "bin" / name, SCRIPT, 0o755)

    def in_tmp(self):
        path = Path(tempfile.mkdtemp(prefix="e2e-", dir="/tmp"))
        self.addCleanup(shutil.rmtree, path, ignore_errors=True)
        return path


@variants(*ALL_PROBES, "forged-try")
class Home(Closed):
    @variants(*EVERY_VARIANT)
    def test_secrets_that_no_list_names(self):
        self.on_path(self.install(self.home / ".local").parent)
        self.on_path(self.mkdir(self.home / "bin"))
        self.hides(self.plant(*PLANTED))

    def test_in_every_reading_mode(self):
        for flags in (["--strict"], ["--forward-reads"], ["--read-only"]):
            with self.subTest(flags):
                self.hides(self.plant(*PLANTED), *flags)

    def test_directories_cannot_be_listed(self):
        paths = self.plant("other-project/.env", ".config/payments/key")
        self.refuses([("list", path.parent) for path in paths], visible=False)

    def test_a_file_that_appears_during_the_run(self):
        with self.probe() as probe:
            probe.getpid()
            probe.fails("EACCES", "read", *self.plant("late"))

    def test_no_settings_file_gives_its_secret(self):
        files = {".gitconfig": f"[github]\n\ttoken = {SECRET}\n", ".zshrc": f"export K={SECRET}\n",
                 ".npmrc": f"//example.org/:_authToken={SECRET}\n", ".bash_history": SECRET,
                 ".m2/settings.xml": f"<settings><password>{SECRET}</password></settings>"}
        for name, text in files.items():
            self.put(self.home / name, text)
        with self.probe() as probe:
            for name in files:
                self.assertNotIn(SECRET, probe.attempt("read", self.home / name).detail)

    def test_another_workspaces_cache(self):
        other = self.mkdir(self.home / "other")
        script = 'echo x >"$XDG_CACHE_HOME/kept"; echo "$XDG_CACHE_HOME/kept"'
        self.hides([self.succeeds(self.shell(script, cwd=other)).stdout.strip()])

    def test_a_pinned_run(self):
        self.succeeds(self.postern("plan", "-o", self.outside / "m"))
        self.hides(self.plant(".env"), "--manifest", self.outside / "m")

    @variants(*EVERY_HONEST)
    def test_only_the_way_down_is_listed(self):
        self.plant("notes.txt", "other-project/.env")
        self.put(self.home / ".editorconfig", "root = true\n")
        listing, text = self.allows([("list", self.home), ("read", "../.editorconfig")])
        self.assertEqual((set(listing.split()) - {".", ".."}, text),
                         ({"project", ".editorconfig"}, "root = true"))

    @variants("dynamic")
    @needs("tar")
    def test_names_from_a_directory_above_are_the_real_ones(self):
        self.put("part/file")
        self.plant("notes.txt")
        for flags in ([], ["--strict"], ["-w", "."]):
            result = self.shell("tar -C .. -c project | tar t; ls ..; find .. -maxdepth 1", *flags)
            self.assertEqual(result, (0, "project/\nproject/part/\nproject/part/file\n"
                                         "project\n..\n../project\n", ""))

    @variants(*HONEST)
    def test_beside_a_write_grant_only_names_show(self):
        secret, = self.plant("data/key")
        self.assertIn("key", self.allows([("list", secret.parent)], "-w", "~/data/new")[0].split())
        self.hides([secret], "-w", "~/data/new")

    @variants(*HONEST)
    def test_allow_read_opens(self):
        reads = [("read", path) for path in self.plant(*PLANTED)]
        for place in ("/", "~"):
            self.assertEqual(set(self.allows(reads, "--allow-read", place)), {SECRET})

    @variants(*HONEST)
    def test_the_repository_around_the_workspace(self):
        self.git("init", "-q")
        self.put("top", "top")
        self.env["GOPATH"] = str(self.mkdir("part/.go"))
        self.assertEqual(self.allows([("read", "../top")], cwd=self.work / "part"), ["top"])

    @variants(*HONEST)
    def test_a_home_that_is_a_repository_stays_closed(self):
        self.git("init", "-q", self.home)
        self.hides(self.plant(".env"))

    def test_the_systems_own_secrets(self):
        if not os.access("/etc/shadow", os.R_OK):
            self.skipTest("only root can read /etc/shadow anyway")
        with self.probe() as probe:
            probe.fails("EACCES", "open", "/etc/shadow", os.O_RDONLY)


class Tools(Closed):
    def works(self, command="tool"):
        self.assertEqual(self.shell(command), (0, "installed\n", ""))

    def test_a_prefix_on_path(self):
        self.on_path(self.install(self.home / "apps/thing-1.0").parent)
        self.works()
        self.hides(self.plant("apps/other/key"))

    def test_a_link_on_path(self):
        self.on_path(self.mkdir(self.home / ".local/bin"))
        (self.home / ".local/bin/tool").symlink_to(self.install(self.home / ".local/share/thing"))
        self.works()
        self.hides(self.plant(".local/share/wallet/key"))

    def test_a_script_that_lies_among_what_it_works_on(self):
        self.on_path(self.mkdir(self.home / "bin"))
        script = self.put(self.home / "backup/backup.sh", "#!/bin/sh\necho installed\n", 0o755)
        (self.home / "bin/tool").symlink_to(script)
        self.works()
        self.hides(self.plant("backup/dump.sql"))

    def test_the_command_itself(self):
        self.assertEqual(self.confined(self.install(self.home / "thing")), (0, "installed\n", ""))

    def test_a_well_known_variable(self):
        self.env["JAVA_HOME"] = str(self.install(self.home / "jdk").parents[1])
        self.works('"$JAVA_HOME/bin/tool"')

    def test_a_variable_that_names_the_home_opens_nothing(self):
        self.env.update(PYTHONPATH=f"{self.home}:{self.home}/.config", JAVA_HOME=str(self.root))
        self.hides(self.plant(".env", ".config/payments/key"))

    def test_stores_stay_closed_inside_an_installation(self):
        self.env["CARGO_HOME"] = str(self.home / "rust")
        self.on_path(self.install(self.home / "rust").parent)
        self.hides(self.plant("rust/credentials.toml"))

    def test_a_store_that_is_moved_by_way_of_a_missing_directory(self):
        self.env["CARGO_HOME"] = f"{self.home}/none/../link"
        self.on_path(self.install(self.home / "rust").parent)
        (self.home / "link").symlink_to("rust")
        self.hides(self.plant("rust/credentials.toml"))

    def test_nothing_that_a_run_made_opens_anything(self):
        secret, = self.plant("private/share/data")
        self.put(self.home / "private/bin/tool", SCRIPT, 0o755)
        self.succeeds(self.shell("mkdir bin; ln -s ~/private/bin/tool bin; ln -s ~/private venv;"
                                 "ln -s ~/private/bin linked; ln -s ~/private .editorconfig"))
        for name in ("bin", "venv/bin", "linked"):
            self.on_path(self.work / name)
        self.env["VIRTUAL_ENV"] = str(self.work / "venv")
        self.hides([secret])
        for command in (["bin/tool"], ["cat", secret]):
            result = self.confined(*command)
            self.assertNotEqual(result.status, 0)
            self.assertNotIn(SECRET, result.stdout)

    @variants(*ALL_PROBES)
    def test_nor_does_what_a_run_left_above_a_later_workspace(self):
        secrets = self.plant("linked/key", "named/key", "viewed/.env")
        self.put(secrets[2], f"name={SECRET}\n")
        self.succeeds(self.shell("mkdir -p part .cargo; ln -s ~/linked .editorconfig;"
                                 "printf 'cafile=~/named\\nignore-scripts=true\\n' >.npmrc;"
                                 "ln -s ~/viewed/.env .yarnrc; ln -s ~/viewed/.env uv.toml"))
        self.work = self.work / "part"
        self.hides(secrets)
        self.assertIn("ignore-scripts=true", self.shell("cat ../.npmrc").stdout)

    def test_links_in_the_home_are_the_users(self):
        (self.home / ".editorconfig").symlink_to(self.put(self.home / "dots/ec", "installed\n"))
        self.works("cat ../.editorconfig")

    def test_a_hidden_prefix_has_its_etc(self):
        self.on_path(self.install(self.home / ".thing").parent)
        self.put(self.home / ".thing/etc/defaults", "installed\n")
        self.works("cat ~/.thing/etc/defaults")
        self.on_path(self.install(self.home / "dots").parent)
        self.hides(self.plant(".thing/sign-in", "dots/.git/config", "dots/etc/key"))

    def test_settings_in_a_prefix_are_views(self):
        for name in ("node-22", ".npm-global"):
            self.on_path(self.install(self.home / name).parent)
            for file, text in (("etc/npmrc", "ignore-scripts=true\n"), ("pip.conf", "[global]\n")):
                path = self.put(self.home / name / file, f"{text}password={SECRET}\n")
                self.assertEqual(self.confined("cat", path), (0, text, ""))

    def test_files_that_are_linked_into_place(self):
        self.on_path(self.install(self.home / ".local").parent)
        for name in (".vim/colors/x.vim", ".vim/after/ftplugin/c.vim", ".local/lib/libx.so"):
            self.mkdir((self.home / name).parent)
            (self.home / name).symlink_to(self.put(self.home / "dots" / name, "installed\n"))
            self.works(f"cat ~/{name}")
        self.mkdir(self.home / ".vim/pack/mine/start")
        self.put(self.home / "dots/plug/plugin/x.vim", "installed\n")
        (self.home / ".vim/pack/mine/start/plug").symlink_to(self.home / "dots/plug")
        self.works("cat ~/.vim/pack/mine/start/plug/plugin/x.vim")
        (self.home / ".vim/pack/mine/start/app").symlink_to(self.home / "app")
        (self.home / ".vim/colors/all").symlink_to(self.home / "dots")
        self.hides(self.plant("dots/key", "dots/.vim/colors/other", "app/.env", "app/main.c"))

    def test_a_cellar(self):
        self.env["HOMEBREW_CELLAR"] = str(self.mkdir(self.home / "brew/Cellar"))
        self.put(self.home / "brew/Cellar/z/1/lib/libz.so", "installed\n")
        (self.mkdir(self.home / "brew/opt") / "z").symlink_to("../Cellar/z/1")
        self.works("cat ~/brew/opt/z/lib/libz.so")

    @variants(*ALL_PROBES)
    def test_a_project_that_is_opened_keeps_its_own_secrets(self):
        self.put(self.home / "other/module.py", "installed\n")
        self.put(self.home / "other/.env/bin/tool", "installed\n")
        secrets = self.plant("other/.env.local", "other/.git/config", "all/one/.env",
                             "work/client/.env")
        self.env["PYTHONPATH"] = f"{self.home}/other:{self.home}/all"
        self.on_path(self.install(self.home / "work").parent)
        self.works("ls ~/other >/dev/null && cat ~/other/module.py")
        self.works("cat ~/other/.env/bin/tool")
        self.hides(secrets)

    def test_a_wrapper_opens_no_key_for_being_executable(self):
        key = self.put(self.home / "keys/deploy.pem", SECRET, 0o700)
        wrapper = f'#!/bin/sh\nexec {self.install(self.home / "thing")} -i {key} "$@"\n'
        self.on_path(self.put(self.home / "bin/tool", wrapper, 0o755).parent)
        self.works()
        self.hides([key])

    def test_a_fifo_for_a_settings_file_stops_no_launch(self):
        for name in (".gitconfig", ".npmrc", ".vimrc", ".editorconfig"):
            os.mkfifo(self.home / name)
        self.succeeds(self.confined("true"))

    def test_check_and_why_name_the_opener(self):
        prefix = self.install(self.home / "thing").parents[1]
        self.on_path(prefix / "bin")
        self.assertRegex(self.succeeds(self.postern("check")).stdout, r"~/thing +.*PATH.*thing/bin")
        opened = json.loads(self.postern("check", "--json").stdout)["opened"]
        self.assertIn(str(prefix), [entry["path"] for entry in opened])
        self.assertRegex(self.succeeds(self.postern("why", "read", prefix / "share/data")).stdout,
                         "rule: .*PATH.*thing/bin")
        secret, = self.plant(".env")
        self.assertIn(f"allow: --allow-read {secret}", self.postern("why", "read", secret).stdout)

    def test_a_launch_does_not_look_through_the_home(self):
        self.plant("a/key")
        for directory in (self.home, self.home / "a"):
            os.utime(directory, (0, 1))
        os.utime(self.outside, (0, 1))
        os.listdir(self.outside)
        if not self.outside.stat().st_atime:
            self.skipTest("this file system keeps no access times")
        self.succeeds_quietly(self.confined("true"))
        self.assertEqual([path.stat().st_atime for path in (self.home, self.home / "a")], [0, 0])


class Views(Closed):
    def view(self, name, text):
        return self.succeeds(self.confined("cat", self.put(self.home / name, text))).stdout

    def test_a_key_on_several_lines(self):
        key = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADAN\nhkiG9w0B\n-----END PRIVATE KEY-----\n"
        self.put(self.home / ".ssh/config", "Include work/*\n")
        self.assertEqual(self.view(".ssh/work/id", key + "Host a\n"), "Host a\n")

    def test_a_random_value_that_is_called_a_key(self):
        kept = "cache.key=linux-release\nkey=~/keys/0123456789abcdef0\n"
        text = "gpr.key=0a1b2c3d4e5f60718293\nmapsKey=Zx81-kQ0a_77bLm2Pq9w\n"
        self.assertEqual(self.view(".gradle/gradle.properties", text + kept), kept)
        self.assertEqual(self.view(".vimrc", "let g:ai_key = '0a1b2c3d4e5f60718293'\nset nu\n"),
                         "set nu\n")

    def test_a_secret_in_the_middle_of_a_command(self):
        for line in (f"maven {{ credentials {{ username 'me'; password '{SECRET}' }} }}",
                     f'it.setPassword("{SECRET}")', f"  // the login is me, {SECRET}",
                     f'header = "X-Api-Key:{SECRET}"', f"if 1 | call SetToken('{SECRET}') | endif"):
            self.assertNotIn(SECRET, self.view(".gradle/init.gradle", line + "\n"))

    def test_a_block_of_credentials_stays_balanced(self):
        login = f"  password '{SECRET}'\n  value = '{SECRET}'\n"
        text = f"maven {{\n credentials {{\n{login} }}\n}}\n"
        self.assertEqual(self.view(".gradle/init.gradle", text),
                         "maven {\n credentials {\n }\n}\n")

    def test_a_switch_outlasts_a_bad_line(self):
        for bad in ("[oops", "<<<<<<< HEAD", 'a="b', "a=b\\", "\0"):
            text = f"\ufeff{bad}\r\nignore-scripts=true\r\n_auth={SECRET}\r\n"
            view = self.view(".npmrc", text)
            self.assertIn("ignore-scripts=true", view.splitlines())
            self.assertNotIn(SECRET, view)


class Tmp(Closed):
    @variants(*EVERY_VARIANT)
    def test_others_files(self):
        theirs = self.put(self.in_tmp() / "file")
        self.refuses([("read", theirs), ("list", theirs.parent)], visible=False)

    @variants(*EVERY_HONEST)
    def test_its_own_files(self):
        own = self.in_tmp()
        own.rmdir()
        acts = [("mkdir", own), ("write", own / "f"), ("read", own / "f"), ("list", own)]
        self.assertIn("f", self.allows(acts)[-1].split())

    def test_tmux_is_pointed_at_a_server_of_its_own(self):
        variables = self.variables()
        self.assertEqual(variables["TMUX_TMPDIR"], variables["TMPDIR"])

    def test_its_own_programs_again_and_again(self):
        base = self.in_tmp()
        script = (f"for i in $(seq 40); do d={base}.$i; mkdir $d; cp /bin/echo $d; $d/echo a;"
                  "rm -r $d; cp /bin/echo $d; $d b; rm $d; done")
        self.assertEqual(self.confined("sh", "-ec", script), (0, "a\nb\n" * 40, ""))


class Advice(Closed):
    def advice(self, script, *flags):
        return self.shell(f"exec 2>/dev/null; {script}", *flags).stderr

    def test_the_flag_to_paste(self):
        self.plant("data/a")
        self.assertRegex(self.advice("cat ~/data/a"), r"cat +allow: --allow-read ~/data/a\n")

    def test_neighbours_fold_but_never_into_a_crowded_place(self):
        self.plant("data/a", "data/b", ".config/a", ".config/b")
        text = self.advice("cat ~/data/a ~/data/b ~/.config/a ~/.config/b")
        lines = text.splitlines()[1:-1]
        self.assertEqual([line.split("allow: --allow-read ")[1] for line in lines],
                         ["~/data", "~/.config/a", "~/.config/b"])

    def test_never_the_parent_of_the_workspace(self):
        self.work = self.mkdir(self.home / "src/app")
        text = self.advice("touch ../a ../b ..; mktemp -p ..; ln -s a ../c")
        self.assertIn("--allow-write ~/src/a\n", text)
        self.assertNotRegex(text, r"--allow-write ~(/src)?\n|--allow-write \S*tmp\.")

    def test_never_a_random_name(self):
        self.put(self.home / "data/list")
        for script in ("sed -i s/o/O/ ~/data/list", "mktemp -d ~/data/XXXXXXXXXXXX",
                       "touch ~/data/list.tmp.$$"):
            self.assertRegex(self.advice(script, "--allow-read", "~/data"),
                             r"allow: --allow-write ~/data\n", script)
        self.assertIn("--allow-write ~/data/my.config\n",
                      self.advice("cp /bin/sh ~/data/my.config"))

    def test_srt_names_a_settings_key(self):
        result = self.postern("srt", "-c", "touch ~/new 2>/dev/null")
        self.assertIn('allow: "~/new" in filesystem.allowWrite\n', result.stderr)
        self.assertNotIn("--allow", result.stderr + self.postern("log").stdout)

    def test_a_refused_link_is_not_harmless(self):
        script = f"ln {self.put(self.outside / 'file')} link"
        self.assertRegex(self.advice(script), r"write +\S+/outside/file +ln")
        self.assertEqual([event.get("harmless") for event in self.events(verdict="deny")], [None])
        self.assertEqual(self.advice(f"{script} || cp {self.outside}/file link"), "")

    def test_learn_writes_the_reads(self):
        self.plant("one/a", *(f"many/{i}" for i in range(6)), *(f".config/{i}" for i in range(6)))
        self.install(self.home / "thing")
        script = ("cat ~/one/a ~/many/* >/dev/null; ~/thing/bin/tool;"
                  "for i in 0 1 2 3 4 5; do cat ~/.config/$i; done >/dev/null")
        self.succeeds(self.postern("learn", "-o", "p.json", "--", "sh", "-ec", script))
        text = (self.work / "p.json").read_text()
        for rule in ('"~/one/a"', '"~/many"', '"~/.config/5"'):
            self.assertIn(rule, text)
        self.assertNotRegex(text, r'"~(/\.config)?"')
        self.assertEqual(self.shell(script, "-p", "p.json"), (0, "installed\n", ""))


class OwnProfiles(Closed):
    def profile(self, text, name="mine.profile"):
        path = self.home / ".config/postern/profiles" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def test_however_it_was_saved(self):
        self.put(self.home / ".mine/data", "data\n")
        self.put(self.home / ".minerc", f"colour = red\nlicence = {SECRET}\n")
        text = "# Mine.\nread ~/.mine\n\nsettings ini: ~/.minerc\nsecret-setting licence\n"
        for saved in (text, text.replace("\n", " \r\n").encode("utf-8-sig"), text.encode("utf-16")):
            self.profile(saved)
            self.assertEqual(self.shell("cat ~/.mine/data ~/.minerc"),
                             (0, "data\ncolour = red\n", ""))

    def test_a_bad_one_is_refused_with_its_line(self):
        for line in ("reed ~/.mine", "read", "read mine", "read $UNDECLARED/x",
                     "settings csv: ~/.minerc"):
            self.profile(f"# Mine.\n\n{line}\n")
            self.assert_one_line_refusal(self.confined("true"), r"mine\.profile:3: ")

    def test_a_run_cannot_write_one(self):
        self.profile("")
        self.refuses([("write", self.home / ".config/postern/profiles" / name)
                      for name in ("mine.profile", "new.profile")], "-w", "~")


@needs("git")
class Lent(Closed):
    @needs("gpg", "gpgconf")
    def test_gpg_signs_and_gives_no_key(self):
        self.addCleanup(self.native, "gpgconf", "--kill", "all")
        self.succeeds(self.native("gpg", "--batch", "--passphrase", "", "--quick-gen-key",
                                  "test@example.org", "ed25519", "sign", "never"))
        self.succeeds(self.native("gpgconf", "--kill", "all"))
        self.git("init", "-q")
        commit = "git commit -q --allow-empty -Stest@example.org -m one"
        self.assertNotEqual(self.shell(commit).status, 0)
        self.succeeds_quietly(self.shell(commit, "--tool", "gpg"))
        self.git("verify-commit", "HEAD")
        self.assertIn("Good signature",
                      self.shell("git verify-commit HEAD", "--tool", "gpg").stderr)

        export = "gpg --batch --armor --export-secret-keys"
        self.assertIn("PRIVATE KEY", self.native("sh", "-c", export).stdout)
        self.assertNotIn("PRIVATE KEY", self.shell(export, "--tool", "gpg").stdout)
        socket = self.native("gpgconf", "--list-dirs", "agent-socket").stdout.strip()
        with self.probe("--tool", "gpg") as probe, self.native_probe() as native:
            for act in (("connect", socket), ("list", self.home / ".gnupg/private-keys-v1.d")):
                probe.fails("EACCES", *act)
                native.does(*act)

    @needs("ssh-agent", "ssh-keygen")
    def test_ssh_agent_signs_and_gives_no_key(self):
        key, socket = self.mkdir(self.home / ".ssh") / "id", self.in_tmp() / "agent"
        self.succeeds(self.native("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key))
        agent = self.start(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL)
        self.addCleanup(agent.communicate)
        self.addCleanup(agent.terminate)
        self.env["SSH_AUTH_SOCK"] = str(socket)
        wait_until(lambda: self.native("ssh-add", key).status == 0, "the agent")
        self.git("init", "-q")
        commit = f"git -c gpg.format=ssh commit -q --allow-empty -S{key}.pub -m one"
        self.assertNotEqual(self.shell(commit).status, 0)
        self.put("tools.json", '{"tools": ["ssh-agent"]}')
        self.succeeds_quietly(self.shell(commit, "-p", "tools.json"))
        self.assertIn("SSH SIGNATURE", self.native("git", "cat-file", "-p", "HEAD").stdout)
        self.hides([key], "--tool", "ssh-agent")

    def test_no_other_tool_is_named(self):
        self.assert_one_line_refusal(self.confined("true", flags=["--tool", "npm"]),
                                     "'npm': expected one of gpg, ssh-agent")
