#!/usr/bin/env python3
"""Checks that includes point down the table of folders in docs/architecture.md."""

import re
import subprocess
import sys
from pathlib import Path

ROW = re.compile(r"^\| (`[a-z/]+/`(?:, `[a-z/]+/`)*) \|", re.M)


def folder_of(path: str, folders: dict[str, int]) -> str:
    return max((folder for folder in folders if path.startswith(folder)), key=len, default="")


def main() -> int:
    rows = ROW.findall(Path("docs/architecture.md").read_text())
    depth = {folder: number for number, row in enumerate(rows)
             for folder in re.findall(r"`(.*?)`", row)}
    listed = subprocess.run(["git", "ls-files", "broker/*.[ch]", "common/*.[ch]", "preload/*.[ch]"],
                            capture_output=True, text=True, check=True).stdout.split()
    faults = {f"{path} is in no folder of the table" for path in listed
              if not folder_of(path, depth)}
    for path in listed if not faults else ():
        own = folder_of(path, depth)
        for header in re.findall(r'^#include "(\w+/[^"]+)"', Path(path).read_text(), re.M):
            other = folder_of(header, depth)
            below = depth.get(other, -1) > depth[own] and other.split("/")[0] == own.split("/")[0]
            if other not in (own, "common/") and not below:
                faults.add(f"{path} may not include {header}")
    for fault in sorted(faults):
        print(fault, file=sys.stderr)
    return 1 if faults or not listed else 0


if __name__ == "__main__":
    sys.exit(main())
