"""outcomes.py SUITE FILE: runs one of CPython's suites, and writes {test: [outcome, detail]}.

CPython's own XML report leaves out tests that fail in a subtest, or in their class's setup.
"""

import faulthandler
import json
import sys
import unittest

from test import support


class Outcomes(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.outcomes = {}

    def note(self, test, outcome, detail=""):
        name = getattr(test, "test_case", test).id().removeprefix("test.")
        if self.outcomes.get(name, [None])[0] != "failed":
            self.outcomes[name] = [outcome, detail]

    def addSuccess(self, test):
        self.note(test, "passed")

    def addSkip(self, test, reason):
        self.note(test, "skipped", reason)

    def addError(self, test, error):
        self.note(test, "failed", self._exc_info_to_string(error, test))

    addFailure = addExpectedFailure = addError
    addUnexpectedSuccess = addSuccess

    def addSubTest(self, test, subtest, error):
        if error:
            self.addError(test, error)


def main(suite, file):
    faulthandler.enable()
    support.use_resources = []  # the default, None, turns the network on with all the others
    support.verbose = 0
    result = Outcomes()
    unittest.defaultTestLoader.loadTestsFromName(f"test.{suite}").run(result)
    with open(file, "w") as output:
        json.dump(result.outcomes, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
