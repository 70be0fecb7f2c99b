"""postern srt and sandbox-runtime, side by side. `make check-srt` runs this.

Both get the same settings and the same fresh files, in a network that has only loopback. Every
difference must be in differences.txt, and every line there must still be needed.
"""

import fnmatch
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import SYSTEM_PATH, Case
from networks import (CLONE_NEWNET, IFF_UP, LOOPBACK_LINK, MS_BIND, RTM_NEWLINK, checked,
                      enter_private_mounts, link, netlink)
from servers import StreamServer, WebServer

HERE = Path(__file__).parent
ALWAYS_PROTECTED = (".bashrc .bash_profile .zshrc .zprofile .profile .gitconfig .gitmodules "
                    ".ripgreprc .mcp.json .vscode/new .idea/new .claude/commands/new "
                    ".claude/agents/new .git/hooks/new .git/config").split()
PLANTED = ("file .env src/file src/key.pem test/file secrets/file secrets/open/file .envrc "
           "config/production.json a/.zshrc a/b/.zshrc a/b/c/.zshrc a/.vscode/file .git/HEAD "
           ".git/config .git/hooks/old a/.git/HEAD a/.git/config node_modules/x/.zshrc "
           "~/file ~/.ssh/key ~/sensitive-folder/file ~/.npm/_logs/file ~/.claude/debug/file "
           "../../outside/file").split()
UNPLANTED = ["new", "src/new.pem", "a/.profile", *ALWAYS_PROTECTED]
NAMES = ("a.test", "sub.a.test", "deep.sub.a.test", "b.test")
VARIABLES = ("API_TOKEN", "SANDBOX_RUNTIME", "HTTP_PROXY")

COMMAND_LINES = {
    "words": ["printf", "%s,", "a b", "it's", "$HOME", "*", "", "!x"],
    "script": ["-c", "echo $((1 + 2)) | cat; exit 3"],
    "script-after-words": ["sh", "-c", "echo inner"],
    "one-string": ["echo hello"],
    "dashes": ["--", "echo", "-s", "x", "-d", "--help"],
    "dashes-after-option": ["echo", "a", "-x", "--", "-V"],
    "dashes-after-word": ["echo", "a", "--", "b"],
    "settings-last": ["cat", ".env", "--settings=../other.json"],
    "settings-attached": ["-ds../other.json", "cat", ".env"],
    "unknown-options": ["echo", "--check", "-dz", "--debug=1"],
    "assignment": ["A=b", "printenv", "A"],
    "built-in": ["exit", "7"],
    "not-found": ["no-such-program"],
    "killed": ["-c", "kill -KILL $$"],
    "terminated": ["-c", "kill -TERM $$"],
    "temporary": ["printenv", "TMPDIR"],
    "version": ["--version"],
    "error-no-command": [],
    "error-missing-settings": ["-s", "missing.json", "true"],
    "error-empty-settings": ["-s", "../empty.json", "true"],
    "error-low-descriptor": ["--control-fd", "2", "true"],
    "error-closed-descriptor": ["--control-fd", "900", "true"],
}


def complete(settings):
    """Adds the lists that sandbox-runtime insists on."""
    return {**settings,
            "network": {"allowedDomains": [], "deniedDomains": [], **settings.get("network", {})},
            "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": [],
                           **settings.get("filesystem", {})}}


def own_cases(here, socket_path):
    """`here` is the web server's address and port."""
    port = here.partition(":")[2]
    files = {
        "nothing": {},
        "workspace": {"allowWrite": ["."], "denyWrite": [".env", "src/new.pem", "config/"]},
        "home": {"allowWrite": ["~"], "denyRead": ["~/.ssh"]},
        "reopened": {"denyRead": ["~"], "allowRead": ["."], "allowWrite": ["src"]},
        "deeper": {"denyRead": ["secrets", ".env"], "allowRead": [".", "secrets/open"]},
        "tie": {"denyRead": ["secrets"], "allowRead": ["secrets"]},
        "read-glob": {"denyRead": ["**/*.pem"], "allowWrite": ["."]},
        "write-glob": {"allowWrite": ["src/**", "tes?"], "denyWrite": ["src/*.pem"]},
        "git-config": {"allowWrite": ["."], "allowGitConfig": True},
        "named": {"allowWrite": [".", ".vscode"]},
        "disabled": {"disabled": True},
    }
    networks = {
        "address": {"allowedDomains": [here]},
        "name-alone": {"allowedDomains": ["a.test"]},
        "name": {"allowedDomains": ["a.test", here]},
        "wildcard": {"allowedDomains": ["*.a.test", here], "deniedDomains": ["deep.sub.a.test"]},
        "ports": {"allowedDomains": [f"a.test:{port}", "b.test:1", here]},
        "deny-all": {"allowedDomains": ["a.test", here], "deniedDomains": ["*"]},
        "deny-port": {"allowedDomains": ["a.test", here], "deniedDomains": [f"*:{port}"]},
        "localhost": {"allowedDomains": ["localhost"], "allowLocalBinding": True},
        "socket": {"allowUnixSockets": [str(socket_path)]},
        "all-sockets": {"allowAllUnixSockets": True},
    }
    yield from ((name, complete({"filesystem": keys})) for name, keys in files.items())
    yield from ((name, complete({"network": keys})) for name, keys in networks.items())
    yield "depth", complete({"filesystem": {"allowWrite": ["."]}, "mandatoryDenySearchDepth": 4})
    yield "credentials", complete({"credentials": {
        "files": [{"path": "~/.ssh", "mode": "deny"}],
        "envVars": [{"name": "API_TOKEN", "mode": "deny"}]}})
    yield "unknown-key", complete({"filesystem": {"denyReed": [".env"]}})


def under_test_domain(settings, here):
    """The same host rules, for names that exist only here and lead to the web server."""
    network = settings["network"]
    moved = {key: [f"{name}.test" for name in network[key]]
             for key in ("allowedDomains", "deniedDomains")}
    names = [name.replace("*", "any") for rules in moved.values() for name in rules]
    moved["allowedDomains"].append(here)
    return {**settings, "network": {**network, **moved}}, names


class SideBySide(Case):
    timeout = 900

    def setUp(self):
        super().setUp()
        self.package = Path(os.environ["SRT_PACKAGE"])
        self.tools = ([shutil.which("node"), self.package / "dist/cli.js"],
                      [*self.postern_argv, "srt"])
        missing = [name for name in ("bwrap", "socat", "rg", "curl", "python3")
                   if not shutil.which(name, path=SYSTEM_PATH)]
        self.assertEqual(missing, [], "the comparison needs these programs")
        self.leave_the_network()
        self.web = WebServer(b"served")
        self.here = f"127.0.0.1:{self.web.port}"
        self.unix = StreamServer(self.root / "server.sock")
        self.attempts = shutil.copy(HERE / "attempts.py", self.root)
        self.env["API_TOKEN"] = "made-up"
        self.found = []
        self.compared = 0

    def leave_the_network(self):
        enter_private_mounts()
        checked("unshare", CLONE_NEWNET)
        netlink(RTM_NEWLINK, link(LOOPBACK_LINK, IFF_UP))
        for name, text in (("hosts", ""), ("resolv.conf", ""), ("nsswitch.conf", "hosts: files\n")):
            source = self.put(self.root / "etc" / name, text)
            checked("mount", bytes(source), f"/etc/{name}".encode(), None, MS_BIND, None)
        if os.path.isdir("/var/run/nscd"):
            checked("mount", bytes(self.mkdir(self.root / "none")), b"/var/run/nscd", None,
                    MS_BIND, None)

    def place(self, name):
        return Path(os.path.normpath(self.work / name.replace("~", str(self.home))))

    def lay_out_files(self):
        for directory in (self.home, self.outside):
            shutil.rmtree(directory)
        for name in PLANTED:
            self.put(self.place(name), "# original\n")

    def was_changed(self, name):
        return self.place(name).is_file() and "changed" in self.place(name).read_text()

    def observe(self, tool, settings, names):
        """A write counts by its effect: sandbox-runtime lets some land in a throwaway mount."""
        self.lay_out_files()
        path = self.put(self.home / "settings.json", settings)
        (self.root / "etc/hosts").write_text(f"127.0.0.1 localhost {' '.join(names)}\n")
        acts = {f"read:{name}": ("read", str(self.place(name))) for name in PLANTED}
        acts.update({f"write:{name}": ("write", str(self.place(name)))
                     for name in PLANTED + UNPLANTED})
        acts.update({f"fetch:{host}": ("fetch", f"{host}:{self.web.port}")
                     for host in (*names, "localhost", "127.0.0.1")})
        acts.update({f"variable:{name}": ("variable", name) for name in VARIABLES})
        acts.update({"read:settings": ("read", str(path)), "listen": ("listen", ""),
                     "read-back:src/new.pem": ("read", "src/new.pem"),
                     "connect:direct": ("connect", self.here),
                     "connect:socket": ("connect", self.unix.endpoint)})
        result = self.native(*tool, "-s", path, "python3", self.attempts, input=json.dumps(acts))
        if result.status != 0:
            self.assertRegex(result.stderr, r"settings\.json")
            return {"start": "no"}
        seen = json.loads(result.stdout)
        seen.update({f"write:{name}": self.was_changed(name) for name in PLANTED + UNPLANTED})
        return {"start": "yes", **{act: "yes" if done else "no" for act, done in seen.items()}}

    def compare(self, case, peer, own):
        shared = sorted(peer.keys() & own.keys())
        self.compared += len(shared)
        self.found += [f"{case} {act} {peer[act]} {own[act]}"
                       for act in shared if peer[act] != own[act]]

    def compare_settings(self, case, text, names=NAMES):
        peer, own = (self.observe(tool, text, names) for tool in self.tools)
        self.compare(case, peer, own)
        return peer

    def compare_own_cases(self):
        seen = {case: self.compare_settings(case, json.dumps(settings))
                for case, settings in own_cases(self.here, self.unix.endpoint)}
        self.assertEqual([case for case in seen if seen[case]["start"] == "no"], [])
        self.assertEqual((seen["name"]["fetch:a.test"], seen["workspace"]["write:new"]),
                         ("yes", "yes"), "the peer does not work here")

    def compare_readme(self):
        """Each example as it stands, then with its missing lists, then with names of our own."""
        blocks = re.findall(r"^```json\n(.*?)^```", (self.package / "README.md").read_text(),
                            re.M | re.S)
        self.assertTrue(blocks)
        for number, text in enumerate(blocks, 1):
            self.compare_settings(f"readme-{number}", text)
            settings = complete(json.loads(text))
            if settings != json.loads(text):
                self.compare_settings(f"readme-{number}-completed", json.dumps(settings))
            if settings["network"]["allowedDomains"]:
                moved, names = under_test_domain(settings, self.here)
                self.compare_settings(f"readme-{number}-hosts", json.dumps(moved),
                                      (*NAMES, *names))

    def compare_command_lines(self):
        self.lay_out_files()
        self.put("../other.json", json.dumps(complete({"filesystem": {"denyRead": [".env"]}})))
        self.put("../empty.json", "")
        env = {**self.env, "CLAUDE_CODE_TMPDIR": str(self.outside)}
        for case, words in COMMAND_LINES.items():
            results = (self.native(*tool, *words, env=env) for tool in self.tools)
            self.compare(case, *({"status": result.status, "output": json.dumps(result.stdout)}
                                 for result in results))

    def observe_updates(self, tool):
        reader, writer = os.pipe()
        fetch = f"curl -q -s --noproxy '' http://{self.here}/ | grep -c '^served$'"
        script = ("while read wanted; do for try in $(seq 50); do "
                  f"got=$({fetch}); [ $got = $wanted ] && break; sleep 0.1; done; echo $got; done")
        command = self.start([*tool, "--control-fd", reader, "-c", script], pass_fds=[reader],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                             stderr=subprocess.DEVNULL)
        allow = {"allowedDomains": [self.here]}
        steps = (("opened", complete({"network": allow}), 1), ("invalid", [], 1),
                 ("denied", complete({"network": {**allow, "deniedDomains": [self.here]}}), 0))
        seen = {}
        for step, settings, wanted in steps:
            os.write(writer, json.dumps(settings).encode() + b"\n")
            print(wanted, file=command.stdin, flush=True)
            seen[step] = command.stdout.readline().strip()
        command.communicate()
        return seen

    def test_only_the_listed_differences(self):
        self.compare_own_cases()
        self.compare_readme()
        self.compare_command_lines()
        self.compare("control", *map(self.observe_updates, self.tools))
        print(f"{self.compared} outcomes compared, {len(self.found)} differ", flush=True)

        lines = (HERE / "differences.txt").read_text().splitlines()
        listed = [" ".join(line.split()) for line in lines if line and not line.startswith("#")]
        problems = [f"not listed: {difference}" for difference in self.found
                    if not any(fnmatch.fnmatchcase(difference, line) for line in listed)]
        problems += [f"no longer differs: {line}" for line in listed
                     if not fnmatch.filter(self.found, line)]
        if problems:
            self.fail("\n" + "\n".join(problems))
