"""Keys together with roles, traces, learning and upstreams."""

import json

from harness import json_lines, needs
from roles import API, WEB, RoleCase
from secure_site import VALUE, SecureSite
from upstreams import HttpUpstream, SocksUpstream

MASKED = "[secret:KEY]"


class Combined(RoleCase):
    def setUp(self):
        super().setUp()
        self.env["SOURCE"] = VALUE
        self.source = self.put(self.outside / "token", VALUE)

    def share_out_keys(self):
        self.put("web/get", f"touch {self.outside}/ran; echo from-the-script\n")
        self.roles({"keys": {"KEY": {"from": f"file:{self.source}", "mode": "file"},
                             "TWO": "cmd:sh ./web/get"}}, api={"keys": ["KEY", "TWO"]})

    def test_role_gets_only_its_own_keys(self):
        self.share_out_keys()
        self.assertEqual({"KEY", "KEY_FILE", "TWO"} & set(self.variables(*WEB)), set())
        self.assertFalse((self.outside / "ran").exists())
        result = self.succeeds_quietly(self.shell('cat "$KEY"; echo " $TWO"', *API))
        self.assertEqual(result.stdout, f"{MASKED} [secret:TWO]\n")

    def test_sources_of_other_keys_stay_closed_to_a_role(self):
        self.share_out_keys()
        manifest = self.outside / "manifest"
        self.succeeds(self.postern("plan", *WEB, "-o", manifest))
        script = f"cat {self.source}; echo >> web/get; touch web/new"
        for command in (("run", *WEB), ("run", "--manifest", manifest),
                        ("trace", "--observe", "-o", self.outside / "trace.txt", *WEB)):
            result = self.succeeds(self.postern(*command, "--", "sh", "-c", script))
            self.assertRegex(result.stderr, "cat: .*token.*Permission denied")
            self.assertRegex(result.stderr, "sh: .*web/get: Permission denied")

    def test_trace_holds_no_value(self):
        trace = self.outside / "trace.jsonl"
        script = (f'touch "$KEY" {self.outside}/x$KEY; /bin/echo "$KEY"; getent ahosts $KEY.test; '
                  'cp /bin/true "$KEY.run"; "./$KEY.run"; mv "$KEY" "$KEY.2"')
        result = self.succeeds(self.postern("trace", "--key", f"KEY=file:{self.source}",
                                            "-o", trace, "--", "sh", "-c", script, VALUE))
        self.assertEqual(result.stdout, MASKED + "\n")
        self.assertIn(["/bin/echo", MASKED],
                      [event.get("args") for event in json_lines(trace.read_text())])
        self.assertEqual([line for line in (trace.read_text() + result.stderr).splitlines()
                          if VALUE.lower() in line.lower()], [])

    def test_learning_proposes_neither_a_value_nor_a_source(self):
        script = f'cat {self.source} > got; touch "{self.outside}/$KEY"; echo "$KEY"'
        result = self.succeeds(self.postern("learn", "--json", "--key", f"KEY=file:{self.source}",
                                            "--", "sh", "-c", script, VALUE))
        self.assertIn(MASKED, result.stderr)
        self.assertNotIn(VALUE, result.stdout + result.stderr + (self.work / "got").read_text())
        self.assertEqual(json.loads(result.stdout)["rules"], [])

    @needs("curl", "openssl")
    def test_injection_through_an_upstream(self):
        site = SecureSite(self)
        for kind in (HttpUpstream, SocksUpstream):
            upstream = kind({"api.test:443": site})
            result = self.shell('curl -sS -H "Authorization: $KEY" https://api.test/ > got',
                                "--upstream", upstream.url(), "-n", "api.test",
                                "--check-server-name", "--key", "KEY=env:SOURCE",
                                "--key-mode", "KEY=inject:api.test")
            self.succeeds_quietly(result)
            self.assertEqual((upstream.asked, site.credentials()), (["api.test:443"], [VALUE]))
            self.assertEqual((self.work / "got").read_text(), MASKED + "\n")
