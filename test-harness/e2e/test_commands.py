"""--deny-exec, decided on the real path and the argument list."""

import shutil

from harness import EVERY_HONEST, HONEST, Case, variants


@variants(*HONEST)
class CommandRules(Case):
    def setUp(self):
        super().setUp()
        self.tool = shutil.copy("/bin/mkdir", self.mkdir(self.outside / "bin") / "tool")
        self.env["PATH"] += f":{self.tool.parent}"

    @variants(*EVERY_HONEST)
    def test_program(self):
        self.refuses([("exec", self.tool, "a"), ("exec-fd", self.tool, "b"),
                      ("spawn", self.tool, "c"), ("exec", "../../outside/bin/tool", "d")],
                     "--deny-exec", "tool")

    def test_rule_with_a_path(self):
        self.refuses([("exec", self.tool, "a")], "--deny-exec", self.tool)

    def test_other_name_for_the_program(self):
        (self.work / "alias").symlink_to(self.tool)
        self.refuses([("exec", "./alias", "a"), ("exec-as", self.tool, "harmless", "b")],
                     "--deny-exec", "tool")

    def test_words(self):
        self.refuses([("exec", self.tool, "push"), ("exec", self.tool, "-p", "push", "origin")],
                     "--deny-exec", "tool push")
        self.allows([("exec", self.tool, "pull"), ("exec", self.tool, "pushed"),
                     ("exec", "/bin/mkdir", "-p", "push")], "--deny-exec", "tool push")
        self.assertTrue((self.work / "pushed").is_dir())

    def test_script(self):
        script = self.put("deploy", "#!/bin/sh\nmkdir deployed\n", 0o755)
        self.refuses([("exec", script)], "--deny-exec", "deploy")

    @variants("dynamic")
    def test_wrappers(self):
        for script in ("tool made", "env tool made", "env -i `command -v tool` made",
                       "echo made | xargs tool", "sh -c 'exec tool made'"):
            with self.subTest(script):
                self.assertEqual(self.shell(script, "--deny-exec", "tool made").status, 126)
                self.assertFalse((self.work / "made").exists())
                self.succeeds(self.native("sh", "-c", script))
                (self.work / "made").rmdir()

    @variants("dynamic")
    def test_the_command_itself(self):
        result = self.confined("tool", "made", flags=["--deny-exec", "tool"])
        self.assertEqual(result.status, 126)
        self.assertRegex(result.stderr, r"^postern: (.|\n)*tool")
        self.assertFalse((self.work / "made").exists())

    def test_decided_once(self):
        with self.probe("--deny-exec", "tool no") as probe:
            probe.does("exec", self.tool, "yes")
            probe.fails("EACCES", "exec", self.tool, "no")
        self.assertRegex(probe.stderr(), r"\n  exec +\S*tool")
        self.assertEqual([event["verdict"] for event in self.events(op="exec")
                          if event["target"].startswith(str(self.tool))], ["allow", "deny"])
