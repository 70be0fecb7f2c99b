"""Real clients that hold a placeholder, and find the run's authority by their usual variables."""

import base64

from everyday import Everyday, script, slow
from harness import needs
from secure_site import VALUE, SecureSite
from services import git_reply

ECHOES = "Bearer [secret:KEY]\n" * 2

PYTHON = """
import http.client, os, ssl, sys
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
connection = http.client.HTTPSConnection(sys.argv[1].split("/")[2], context=context)
for _ in range(2):
    connection.request("GET", "/", headers={"Authorization": "Bearer " + os.environ["KEY"]})
    sys.stdout.buffer.write(connection.getresponse().read())
"""

NODE = """
const https = require("https");
const options = {agent: new https.Agent({keepAlive: true, maxSockets: 1}),
                 headers: {authorization: `Bearer ${process.env.KEY}`}};
for (const _ of [1, 2])
    https.get(process.argv[1], options, reply => reply.on("data", d => process.stdout.write(d)));
"""

GO = """package main

import ("io"; "net/http"; "os")

func main() {
    for i := 0; i < 2; i++ {
        request, _ := http.NewRequest("GET", os.Args[1], nil)
        request.Header.Set("Authorization", "Bearer "+os.Getenv("KEY"))
        reply, err := http.DefaultClient.Do(request)
        if err != nil {
            panic(err)
        }
        io.Copy(os.Stdout, reply.Body)
        reply.Body.Close()
    }
}
"""


@needs("openssl")
class Clients(Everyday):
    def setUp(self):
        super().setUp()
        self.site = SecureSite(self)

    def asks_twice(self, *command):
        self.quietly("sh", "-c", '"$@" > got', "sh", *command, self.site.url(),
                     flags=self.site.flags())
        self.assertEqual((self.work / "got").read_text(), ECHOES)
        self.assertEqual(len({request.connection for request in self.site.requests}), 1)
        self.assertEqual(self.site.credentials(), [f"Bearer {VALUE}"] * 2)

    def test_python(self):
        self.asks_twice("python3", "-c", PYTHON)

    @needs("node")
    def test_node(self):
        self.asks_twice("node", "-e", NODE)

    @slow
    @needs("go")
    def test_go(self):
        self.put("client.go", GO)
        self.prepare("CGO_ENABLED=0 GOPROXY=off go build -gcflags=all='-N -l' client.go")
        self.asks_twice("./client")

    def serve_git(self, handler):
        if handler.headers["Authorization"] != "Basic " + base64.b64encode(
                f"me:{VALUE}".encode()).decode():
            return handler.reply(b"", 401, WWW_Authenticate='Basic realm="git"')
        kind, body = git_reply(self, self.outside, handler, handler.body)
        return handler.reply(body, Content_Type=kind)

    @needs("git")
    def test_git_clone_and_push(self):
        self.git("init", "-q", "--bare", "-b", "main", self.outside / "repository")
        self.site.answer = self.serve_git
        url = self.site.url("me:$KEY@api.test", "/repository")
        self.quietly(*script(f"git clone -q {url} one; cd one; seq 9999 > file; git add file\n"
                             f"git commit -qm first; git push -q origin HEAD:main\n"
                             f"git clone -q {url} ../two; cmp file ../two/file"),
                     flags=self.site.flags())
        self.assertEqual(self.git("-C", self.outside / "repository", "log", "--format=%s"),
                         "first\n")
