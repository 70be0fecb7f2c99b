"""Headless Chromium, driven over a pipe. It can resolve no name, so it reaches nothing."""

import fcntl
import json
import os
import subprocess

FLAGS = ("--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--remote-debugging-pipe", "--window-size=1280,800")


class Browser:
    """One tab. `events` holds every notification that has come."""

    def __init__(self, start, profile):
        (its_input, self.input), (output, its_output) = os.pipe(), os.pipe()

        def connect():
            for number, fd in zip((3, 4), [fcntl.fcntl(fd, fcntl.F_DUPFD, 5)
                                           for fd in (its_input, its_output)]):
                os.dup2(fd, number)

        self.process = start(["chromium", *FLAGS, f"--user-data-dir={profile}", "about:blank"],
                             stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                             preexec_fn=connect, close_fds=False)
        os.close(its_input)
        os.close(its_output)
        self.output, self.pending, self.events, self.count, self.session = output, b"", [], 0, {}
        tab = self.ask("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.ask("Target.attachToTarget", targetId=tab, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.ask(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.pending:
            data = os.read(self.output, 1 << 20)
            if not data:
                raise AssertionError(f"Chromium ended with status {self.process.wait()}")
            self.pending += data
        message, _, self.pending = self.pending.partition(b"\0")
        message = json.loads(message)
        if "method" in message:
            self.events.append(message)
        return message

    def ask(self, method, **params):
        self.count += 1
        request = {"id": self.count, "method": method, "params": params, **self.session}
        os.write(self.input, json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            pass
        if "error" in message or "exceptionDetails" in message["result"]:
            raise AssertionError(f"{method} {params}: {message}")
        return message["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def open(self, path):
        self.events.clear()
        self.ask("Page.navigate", url=path.as_uri())
        while not (self.seen("Page.loadEventFired")
                   and self.evaluate("location.protocol + document.readyState") == "file:complete"):
            self.receive()

    def evaluate(self, expression):
        return self.ask("Runtime.evaluate", expression=expression, returnByValue=True,
                        awaitPromise=True)["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".map(element => element.textContent)")

    def click(self, selector, text):
        self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                      f".find(element => element.textContent.includes({json.dumps(text)})).click()")

    def type_into(self, selector, text):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).select()")
        self.ask("Input.insertText", text=text)

    def close(self):
        os.close(self.input)
        os.close(self.output)
        self.process.wait()
