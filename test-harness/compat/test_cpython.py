"""CPython's own suites, natively and confined: each test must end the same way in both, unless
refusals.py says otherwise. The end-to-end runner runs this file."""

import json
import os
import shutil
import textwrap
import unittest
from pathlib import Path

from harness import Case, Conversation
from refusals import REFUSALS

PYTHON = "/usr/bin/python3.11"
LIBRARY = Path("/usr/lib/python3.11/test")
SUITES = ("test_signal", "test_subprocess", "test_selectors", "test_tarfile", "test_os",
          "test_posix", "test_shutil", "test_tempfile", "test_pathlib", "test_glob", "test_fileio",
          "test_pty")
ABSENT = ("absent", "")


def expected_differences(suite):
    user = "others" if os.geteuid() else "root"
    return {test: refusal for refusal in REFUSALS if user in refusal.users
            for test in refusal.tests if test.startswith(f"{suite}.")}


class CPython(Case):
    timeout = 900

    def setUp(self):
        super().setUp()
        if not (LIBRARY / "test_os.py").exists():
            self.fail("not installed: libpython3.11-testsuite")
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"
        self.driver = shutil.copy(Path(__file__).with_name("outcomes.py"), self.outside)

    def begin(self, suite, name, wrap):
        directory = self.mkdir(self.home / name / "work")
        report = directory / "outcomes.json"
        return Conversation(self, wrap([PYTHON, self.driver, suite, report]), cwd=directory), report

    def outcomes(self, run, report):
        self.succeeds(run.finish())
        return json.loads(report.read_text())

    def compare(self, suite):
        runs = self.begin(suite, "native", list), self.begin(suite, "confined", self.run_argv)
        native, confined = (self.outcomes(*run) for run in runs)
        self.assertIn("passed", [outcome for outcome, _ in native.values()])
        self.assertEqual([event for event in self.events(verdict="deny")
                          if event["op"] in ("lookup", "connect", "listen")
                          and not event["target"].startswith("/")], [])

        expected = expected_differences(suite)
        lines, problems = [], []
        for test in sorted({*native, *confined, *expected}):
            (before, native_detail), (after, detail) = (
                outcomes.get(test, ABSENT) for outcomes in (native, confined))
            change = f"{test}: {before} natively, {after} confined"
            refusal = expected.get(test)
            if before != after and refusal and after == refusal.outcome:
                lines.append(f"  {change}: {refusal.reason}")
            elif before != after:
                problems.append(f"{change}\n{textwrap.indent(detail or native_detail, '    ')}")
            elif refusal and before == "skipped":  # root in a container, say
                lines.append(f"  {change}: this machine refuses it too")
            elif refusal:
                problems.append(f"{change}, yet it is listed as a refusal")
        print(f"{suite}: {len(native)} tests, {len(lines)} deliberate refusals, "
              f"{len(problems)} problems", *lines, sep="\n", flush=True)
        if problems:
            self.fail("\n" + "\n".join(problems))


def load_tests(*_):
    """The slowest suites come first, so that they overlap the rest."""
    return unittest.TestSuite(map(CPython, SUITES))


for name in SUITES:
    setattr(CPython, name, lambda self, suite=name: self.compare(suite))
