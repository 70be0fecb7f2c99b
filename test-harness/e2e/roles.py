"""A project with roles, for the tests of roles, agents and requests."""

import json

from harness import Case, json_lines

WEB = ("--role", "web")
API = ("--role", "api")


class RoleCase(Case):
    """`web` and `api` each write the directory of that name."""

    def setUp(self):
        super().setUp()
        self.file = self.work / "postern.json"
        for name in ("web", "api"):
            self.put(f"{name}/main")

    def write_policy(self, top=None, **roles):
        for name in ("web", "api"):
            roles[name] = {"writes": [name], **roles.get(name, {})}
        self.file.write_text(json.dumps({**(top or {}), "roles": roles}))

    def roles(self, top=None, **roles):
        self.write_policy(top, **roles)
        self.succeeds_quietly(self.postern("trust"))

    def requests(self, *flags):
        return json_lines(self.succeeds_quietly(self.postern("requests", "--json", *flags)).stdout)
