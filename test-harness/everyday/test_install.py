"""Installing from the built tree. test-harness/release starts from a tarball and from a clone."""

import re
import shutil

from everyday import slow
from harness import needs
from installed import InstallCase, files_under, staged


class FromTheTree(InstallCase):
    def setUp(self):
        super().setUp()
        if not (self.build / "Makefile").exists():
            self.skipTest("needs the build tree, so left to its owner's run")

    def make(self, *arguments):
        return self.tool("make", "-s", *arguments, cwd=self.build)

    def test_install_and_uninstall(self):
        stage, prefix = self.root / "stage", "/opt/R&D tools:2"
        where = (f"DESTDIR={stage}", f"prefix={prefix}", f"bindir={prefix}/bin",
                 f"libdir={prefix}/lib", f"datadir={prefix}/share", f"datarootdir={prefix}/share")
        top = stage / prefix[1:]
        self.make("install", *where)
        self.assert_complete(top)
        self.assertEqual(len(files_under(stage)), len(files_under(top)))
        self.assertIn(f'\nExecStart="{prefix}/bin/postern" serve ',
                      (top / "lib/systemd/system/postern-serve.service").read_text())
        self.assert_works(top / "bin/postern", top / "lib/postern")
        self.make("uninstall", *where)
        self.assert_uninstalled(stage)

    @needs("dpkg", "dpkg-shlibdeps")
    def test_debian_package(self):
        self.make("deb", f"DEB_DIRECTORY={self.root}")
        package, = self.root.glob("postern_*.deb")
        listing = self.succeeds(self.native("dpkg-deb", "--contents", package)).stdout
        self.assertEqual({tuple(line.split()[:2]) for line in listing.splitlines()},
                         {(mode, "root/root")
                          for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--")})
        for name in ("man/man1/postern.1.gz", "zsh/vendor-completions/_postern"):
            self.assertIn(f" ./usr/share/{name}\n", listing)

        # The package's own root knows what this machine has, so dpkg checks the dependencies.
        root, database = self.mkdir(self.root / "debian"), self.mkdir(self.root / "database")
        depends = self.succeeds(self.native("dpkg-deb", "--field", package, "Depends")).stdout
        self.assertRegex(depends, r"\blibc6 \(>= ")
        (database / "status").write_text(self.installed_as_here(depends))
        dpkg = ("dpkg", "--force-not-root", f"--root={root}", f"--admindir={database}",
                f"--log={self.root}/dpkg.log")
        self.succeeds(self.native(*dpkg, "--install", package))
        self.assertEqual(self.succeeds(self.native(*dpkg, "--verify", "postern")).stdout, "")
        self.assert_works(root / "usr/bin/postern", root / "usr/lib/postern")
        self.succeeds(self.native(*dpkg, "--purge", "postern"))
        self.assertFalse((root / "usr").exists())

    def installed_as_here(self, depends):
        wanted = "|".join(re.escape(entry.split()[0]) for entry in depends.split(","))
        form = ("Package: ${Package}\nStatus: ${Status}\nVersion: ${Version}\nArchitecture: all\n"
                "Provides: ${Provides}\nMaintainer: none\nDescription: none\n\n")
        entries = self.succeeds(self.native("dpkg-query", "--show", "-f", form)).stdout
        found = {entry.split()[1]: entry for entry in entries.split("\n\n")
                 if re.search(rf" ({wanted})\s", entry) and " ok installed" in entry}
        return "".join(f"{entry}\n\n" for entry in found.values())


@slow
class Moved(InstallCase):
    def move_to(self, prefix):
        for part in ("bin", "lib"):
            shutil.copytree(staged(self) / part, prefix / part)
        return prefix

    def test_prefix_that_the_loader_cannot_spell(self):
        for name in ("with space", "with:colon", "with$ORIGIN"):
            prefix = self.move_to(self.root / name)
            self.assert_works(prefix / "bin/postern", prefix / "lib/postern")

    def test_link_to_the_program(self):
        prefix = self.move_to(self.root / "prefix")
        (self.home / "postern").symlink_to(prefix / "bin/postern")
        self.assert_works(self.home / "postern", prefix / "lib/postern")

    def test_role_that_cannot_read_the_prefix_still_gets_the_preload(self):
        self.put("roles.json", '{"roles": {"web": {"writes": ["web"], "read": "territory"}}}')
        self.mkdir("web")
        for name in ("plain", "with space"):
            prefix = self.move_to(self.home / name)
            self.postern_argv = [prefix / "bin/postern"]
            result = self.confined("cat", "/proc/self/maps",
                                   flags=("-p", "roles.json", "--role", "web"))
            self.assertIn(f"{prefix}/lib/postern/libpostern-preload.so",
                          self.succeeds_quietly(result).stdout)

    def test_nowhere_plain_for_the_link(self):
        self.postern_argv = [self.move_to(self.root / "with space") / "bin/postern"]
        self.env["TMPDIR"] = str(self.mkdir(self.root / "tmp/with space"))
        self.assert_one_line_refusal(self.confined("echo", "started"), "set TMPDIR")
