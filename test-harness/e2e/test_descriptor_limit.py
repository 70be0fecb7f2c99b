"""An open that fails for want of a descriptor makes nothing and empties nothing."""

import os
import resource
import struct

from harness import HONEST, Case, call, variants


@variants(*HONEST)
class FullTable(Case):
    def test_open(self):
        kept = self.put("kept")
        for limit in (16, 64):
            with self.probe() as probe:
                probe.does("append", kept)
                before = kept.read_text()
                probe.does(*call("prlimit64", 0, resource.RLIMIT_NOFILE,
                                 struct.pack("QQ", limit, limit), 0))
                for _ in range(limit):
                    probe.attempt("open", "/dev/null", os.O_RDONLY)
                for path in ("kept", kept, "new", self.work / "new"):
                    probe.fails("EMFILE", "open", path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            self.assertEqual((os.listdir(self.work), kept.read_text()), (["kept"], before))
