"""Pages for a Site that make it a package index for pip, npm or Go."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return data.getvalue()


def tarred(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return data.getvalue()


def wheel(name, code, metadata="", scripts=""):
    files = {f"{name}.py": code}
    for part, text in (("METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{metadata}"),
                       ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
                       ("entry_points.txt", f"[console_scripts]\n{scripts}"), ("RECORD", "")):
        files[f"{name}-1.dist-info/{part}"] = text
    return zipped(files)


BUILD_SYSTEM = b'[build-system]\nrequires = ["backend"]\nbuild-backend = "backend"\n'
BACKEND = """import shutil
def build_wheel(directory, *_, **__):
    shutil.copy("built", directory + "/words-1-py3-none-any.whl")
    return "words-1-py3-none-any.whl"
"""


def python_index():
    """`greeting` has a script, and needs `words`, which pip must build with `backend`."""
    files = {
        "greeting-1-py3-none-any.whl": wheel(
            "greeting", "import words\ndef main(): print(words.HELLO)\n",
            "Requires-Dist: words\n", "greet = greeting:main\n"),
        "words-1.tar.gz": tarred({"words-1/pyproject.toml": BUILD_SYSTEM,
                                  "words-1/built": wheel("words", "HELLO = 'hello'\n")}),
        "backend-1-py3-none-any.whl": wheel("backend", BACKEND),
    }
    pages = {f"/files/{name}": data for name, data in files.items()}
    for name in files:
        pages[f"/simple/{name.partition('-')[0]}/"] = f'<a href="/files/{name}">{name}</a>'
    return pages


def installed_packages(modules):
    for pattern in ("[!@]*/package.json", "@*/*/package.json"):
        for manifest in modules.glob(pattern):
            yield manifest.parent
            yield from installed_packages(manifest.parent / "node_modules")


def npm_index(modules, url):
    """Every package that is installed under `modules`, packed again."""
    pages, documents = {}, {}
    for directory in installed_packages(modules):
        manifest = json.loads((directory / "package.json").read_text())
        name, version = manifest["name"], manifest["version"]
        paths = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
        data = tarred({f"package/{path}": (directory / path).read_bytes() for path in paths
                       if "node_modules" not in path.parts})
        page = f"/{name}/-/{version}.tgz"
        digest = base64.b64encode(hashlib.sha512(data).digest()).decode()
        manifest["dist"] = {"tarball": url + page, "integrity": f"sha512-{digest}"}
        pages[page] = data
        document = documents.setdefault(
            name, {"name": name, "dist-tags": {"latest": version}, "versions": {}})
        document["versions"][version] = manifest
    pages.update((f"/{name}", json.dumps(document).encode())
                 for name, document in documents.items())
    return pages


def go_index():
    module, definition = "example.org/words", "module example.org/words\n"
    source = 'package words\n\nconst Hello = "hello"\n'
    return {f"/{module}/@v/v1.0.0.info": b'{"Version": "v1.0.0"}',
            f"/{module}/@v/v1.0.0.mod": definition.encode(),
            f"/{module}/@v/v1.0.0.zip": zipped({f"{module}@v1.0.0/go.mod": definition,
                                                f"{module}@v1.0.0/words.go": source})}
