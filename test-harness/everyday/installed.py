"""What the tests of an installation share."""

import json
import os
from pathlib import Path

from harness import Case

INSTALLED = ("bin/postern", "share/man/man1/postern.1", "share/man/man5/postern.json.5",
             "share/bash-completion/completions/postern", "share/zsh/site-functions/_postern",
             "share/fish/vendor_completions.d/postern.fish", "share/doc/postern/README.md",
             "share/doc/postern/docs/policy.md", "share/postern/postern.schema.json",
             "share/postern/pi-bridge.mjs", "lib/systemd/system/postern-serve.service")


def staged(case):
    """The prefix that `make staged` has installed in."""
    prefix = case.build / "staged/usr"
    case.assertTrue(prefix.is_dir(), "run make staged first")
    return prefix


def files_under(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir())


class InstallCase(Case):
    timeout = 180

    def tool(self, *argv, cwd):
        """Runs a build tool in the caller's own environment, as one that make did not start."""
        env = {name: value for name, value in os.environ.items()
               if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")}
        return self.succeeds(self.native(*argv, cwd=cwd, env=env))

    def assert_complete(self, prefix):
        self.assertEqual([name for name in INSTALLED if not (prefix / name).is_file()], [])

    def assert_works(self, program, libraries):
        """It confines, and both of its libraries come from this directory."""
        self.postern_argv = [Path(program)]
        maps = self.succeeds_quietly(self.confined("env", "-i", "cat", "/proc/self/maps")).stdout
        self.assertIn(f" {libraries}/libpostern-preload.so\n", maps)
        self.refuses([("create", self.outside / "new")],
                     reset=lambda: (self.outside / "new").unlink(missing_ok=True))

        maps = self.succeeds(self.postern("trace", "-q", "-o", "calls.jsonl", "--op", "call",
                                          "--call", "char *setlocale(int, const char *)",
                                          "--", "cat", "/proc/self/maps")).stdout
        self.assertIn(f" {libraries}/libpostern-calls.so\n", maps)
        events = map(json.loads, (self.work / "calls.jsonl").read_text().splitlines())
        self.assertIn("setlocale", [event.get("target") for event in events])

    def assert_uninstalled(self, top):
        self.assertEqual(files_under(top), [])
        self.assertEqual(list(top.rglob("postern*")), [])
