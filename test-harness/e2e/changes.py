"""Every kind of change to a file or a directory, for tests that none of them gets through."""

import errno
import os
import stat

from harness import Case

# A chown to the present owner needs no privilege, and shows by clearing this bit.
VICTIM_MODE = stat.S_ISUID | 0o755


class ChangeCase(Case):
    def setUp(self):
        super().setUp()
        try:
            os.setxattr(self.root, "user.old", b"1")
            self.has_xattrs = True
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            self.has_xattrs = False

    def put_victim(self, path, text="original\n"):
        path = self.put(path, text, VICTIM_MODE)
        if self.has_xattrs:
            os.setxattr(path, "user.old", b"1")
        return path

    def metadata_changes(self, path):
        acts = [("chmod", path, 0o700), ("chown", path, os.geteuid()), ("utimes", path)]
        if self.has_xattrs:
            acts += [("setxattr", path, "user.new"), ("removexattr", path, "user.old")]
        return acts

    def file_changes(self, path):
        """Changes that follow a final symlink."""
        return [("write", path), ("append", path), ("fopen", path, "a"),
                ("open", path, os.O_RDONLY | os.O_TRUNC), ("open", path, os.O_RDWR | os.O_TRUNC),
                ("truncate", path), *self.metadata_changes(path)]

    def descriptor_changes(self, fd):
        """Changes that the kernel allows through a descriptor opened only for reading."""
        acts = [("fchmod", fd, 0o700), ("fchown", fd, os.geteuid()), ("futimens", fd)]
        if self.has_xattrs:
            acts += [("fsetxattr", fd, "user.new"), ("fremovexattr", fd, "user.old")]
        return acts

    def name_changes(self, path):
        spare = self.work / "spare"
        return [("unlink", path), ("rename", path, self.work / "moved"), ("rename", spare, path),
                ("exchange", spare, path), ("exchange", path, spare)]

    def creations(self, path):
        spare = self.work / "spare"
        return [("write", path), ("create", path), ("open", path, os.O_RDONLY | os.O_CREAT),
                ("fopen", path, "w"), ("mkdir", path), ("mknod", path, stat.S_IFIFO | 0o600, 0),
                ("mknod", path, stat.S_IFREG | 0o600, 0), ("symlink", "anywhere", path),
                ("link", spare, path), ("rename", spare, path)]

    def refuses_changes(self, victim, *flags, via=None, acts=None, **options):
        """Nothing about the file `victim` can be changed, when it is named as `via`."""
        victim = self.work / victim
        text = victim.read_text() if victim.exists() else "original\n"

        def reset():
            self.put_victim(victim, text)
            self.put("spare")

        route = via or victim
        acts = acts or self.file_changes(route) + self.name_changes(route)
        self.refuses(acts, *flags, reset=reset, **options)

    def refuses_creation(self, path, *flags, via=None, acts=None, **options):
        """Nothing can be made at `path`, when it is named as `via`."""
        path = self.work / path
        path.parent.mkdir(parents=True, exist_ok=True)

        def reset():
            if path.is_dir():
                path.rmdir()
            path.unlink(missing_ok=True)
            self.put("spare")

        self.refuses(acts or self.creations(via or path), *flags, reset=reset, **options)

    def refuses_link(self, source, *flags, link_flags=0, **options):
        self.refuses([("link", source, "alias", link_flags)], *flags, errno="EXDEV", **options)
