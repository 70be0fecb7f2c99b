"""For `make check-release`: two whole builds, from the tarball and from a clone of HEAD."""

import os
import shutil
from pathlib import Path

from harness import needs
from installed import InstallCase

SOURCE = Path(__file__).resolve().parents[2]
JOBS = f"-j{os.cpu_count()}"


class FromScratch(InstallCase):
    timeout = 1800

    def test_tarball(self):
        version = self.succeeds(self.postern("--version")).stdout.split()[1]
        self.tool("tar", "xzf", self.build / f"postern-{version}.tar.gz", cwd=self.root)
        source, build = self.root / f"postern-{version}", self.mkdir(self.root / "build")
        prefix, libdir = self.root / "a prefix", "lib/x86_64-linux-gnu"
        self.tool(f"../{source.name}/configure", f"--prefix={prefix}",
                  f"--libdir={prefix}/{libdir}", cwd=build)
        self.tool("make", JOBS, "install", cwd=build)
        self.assert_complete(prefix)
        self.assert_works(prefix / "bin/postern", prefix / libdir / "postern")

        moved = shutil.copytree(prefix, self.root / "moved:here")
        self.tool("make", "uninstall", cwd=build)
        self.assert_uninstalled(prefix)
        packaged = self.unpacked_package(build)
        shutil.rmtree(source)
        shutil.rmtree(build)
        self.assert_works(moved / "bin/postern", moved / libdir / "postern")
        if packaged:
            self.assert_works(packaged / "bin/postern", packaged / "lib/postern")

    def unpacked_package(self, build):
        if not shutil.which("dpkg-shlibdeps"):
            print("the Debian package is left out: dpkg-dev is not installed", flush=True)
            return None
        self.tool("make", "deb", cwd=build)
        self.tool("dpkg-deb", "--extract", *build.glob("postern_*.deb"), "deb", cwd=self.root)
        return self.root / "deb/usr"

    @needs("git")
    def test_clone(self):
        if not (SOURCE / ".git").exists():
            self.skipTest("the source tree is not a git checkout")
        clone, prefix = self.root / "clone", self.root / "prefix"
        self.tool("git", "clone", "-q", SOURCE.as_uri(), clone, cwd=self.root)
        self.tool("./bootstrap", f"--prefix={prefix}", cwd=clone)
        self.tool("make", "install", cwd=clone)
        self.assertEqual(self.tool("git", "status", "--short", cwd=clone).stdout, "")
        shutil.rmtree(clone)
        self.assert_complete(prefix)
        self.assert_works(prefix / "bin/postern", prefix / "lib/postern")
        moved = prefix.rename(self.root / "moved")
        self.assert_works(moved / "bin/postern", moved / "lib/postern")
