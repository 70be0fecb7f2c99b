"""The tests of CPython's that postern changes on purpose: for whom, how they then end, and why."""

import collections

Refusal = collections.namedtuple("Refusal", "users outcome reason tests")  # users: root, others

REFUSALS = [
    Refusal({"root"}, "failed", "a run as root cannot change its user or groups", [
        "test_posix.PosixGroupsTester.test_initgroups",
        "test_posix.PosixGroupsTester.test_setgroups",
    ]),
    Refusal({"root"}, "skipped", "trusted.* attributes take CAP_SYS_ADMIN, which no run keeps", [
        "test_shutil.TestCopy.test_copy2_xattr",
        "test_shutil.TestCopy.test_copyxattr",
        "test_shutil.TestCopy.test_copyxattr_symlinks",
    ]),
]
