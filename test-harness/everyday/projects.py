"""Small projects, and the settings that send their tools to an index from packages.py."""

C_SOURCES = {
    "words.c": 'const char *hello(void) { return "hello"; }\n',
    "main.c": "#include <stdio.h>\nconst char *hello(void);\n"
              "int main(void) { return puts(hello()) < 0; }\n",
}
GO_SOURCES = {
    "main.go": 'package main\n\nimport "example.org/words"\n\n'
               "func main() { println(words.Hello) }\n",
    "go.mod": "module example.org/greet\n\nrequire example.org/words v1.0.0\n",
}
# A script that makes origin.git, with one commit.
ORIGIN = """
git init -q -b main seed; git -C seed commit -q --allow-empty -m first
git clone -q --bare seed origin.git
"""


def go_settings(host):
    return {"GOPROXY": f"http://{host}", "GOSUMDB": "off", "GOTOOLCHAIN": "local",
            "GOFLAGS": "-mod=mod"}


def pip_settings(host):
    return {"PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": f"http://{host}/simple",
            "PIP_TRUSTED_HOST": host}
