"""Reports on disk to make views of, and a browser to look at a page with."""

import json
import os
import shutil
import subprocess
import threading

import pytest
from preloaded import conform
from support import SAMPLES

HOSTILE = (
    "</script><script>window.owned=1</script><img src=x onerror='window.owned=1'>\"&amp;]]>"
    "\\|``` [a](http://localhost) @team\n# \x1b[31m\x00\u202e\uffff"
)


def result(name, verdict="pass", **fields):
    """One entry of a report."""
    finding = {"cause": f"a {verdict}", "message": f"{name} has a {verdict}"}
    details = fields.pop("details", [] if verdict == "pass" else [finding])
    return {
        "case": name,
        "what": f"About {name}.",
        "pins": [],
        "passed": verdict == "pass",
        "findings": [finding["message"] for finding in details],
        "verdict": verdict,
        "details": details,
        **({"againstSpecs": details} if verdict == "fail" else {}),
        **fields,
    }


class Desk:
    """A folder of reports, in which `ingot-conform report` runs."""

    result = staticmethod(result)
    hostile = HOSTILE

    def __init__(self, folder):
        self.folder = folder

    def save(self, file, *cases, backend="mine", **fields):
        report = {"contract": "0.1", "backend": backend, "cases": cases, "reportVersion": 1}
        (self.folder / file).write_text(json.dumps(report | fields), encoding="utf-8")
        return file

    def report(self, *argv, **options):
        return conform("report", *argv, cwd=self.folder, **options)

    def view(self, form, *sources):
        finished = self.report(*sources, f"--{form}", f"view.{form}")
        assert finished.returncode in (0, 1) and not finished.stderr, finished.stderr
        return self.read(f"view.{form}")

    def read(self, file):
        return (self.folder / file).read_text(encoding="utf-8")

    def mixed(self):
        """A report with every verdict, and one of a backend that passes the same cases."""
        diff = ["  same", '- {"steps":2}', '+ {"steps":13}', "+ surplus"]
        wrong = [{"cause": "`steps` is wrong", "message": "event 4: `steps`", "diff": diff}]
        pinned = {"basis": "spec", "clauses": ["startup.major-version"]}
        cases = [
            result("flow/fine", basis="de-facto", clauses=["startup.minor-versions"]),
            result("flow/wrong", "fail", details=wrong, backendSaid=["oh dear"], **pinned),
            result(
                "flow/wrong-too",
                "fail",
                details=wrong,
                rerun="ingot-conform --case it",
                clauses=pinned["clauses"],
            ),
            result("tools/crashes", "crash"),
            result("tools/declined", "unsupported"),
            result("tools/excused", "fail", known="not written yet"),
            result("tools/hangs", "timeout"),
        ]
        kept = ("basis", "clauses")
        passes = [result(c["case"], **{k: c[k] for k in kept if k in c}) for c in cases]
        return self.save("mine.json", *cases), self.save("good.json", *passes, backend="good")

    def poisoned(self):
        """A report with markup and control characters in every string that it can hold."""
        text = HOSTILE
        details = [{"cause": text, "message": text, "diff": [f"- {text}", f"+ {text}!", text]}]
        part = {"title": text, "lines": [text], "marks": [[0, 3, 40], [0, 9, 10**6], [7, -1, 0]]}
        details[0] |= {"excerpts": [part], "traffic": [part]}
        said = {"what": text, "pins": [text], "backendSaid": [text], "rerun": text}
        cases = [
            result(f"{text}/new", "fail", details=details, clauses=[text], **said),
            result("known", "fail", known=text),
        ]
        return self.save("poisoned.json", *cases, backend=text, stale={text: text}, mend=text)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture(scope="session")
def suite(tmp_path_factory):
    """Two real cases, of which the second is a run that fails."""
    folder = tmp_path_factory.mktemp("suite")
    for name in ("cassette", "cassette-failed"):
        sample = [SAMPLES / "logbook" / file for file in ("Logbook.ir.json", f"{name}.json")]
        assert conform("add", *sample, "--suite", folder, "--name", name).returncode == 0
    return folder


class Browser:
    """Headless Chromium, driven through its debugging pipe."""

    def __init__(self, profile):
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
        flags += " disable-component-update disable-sync remote-debugging-pipe"
        flags += " no-sandbox" * (os.geteuid() == 0)
        argv = ["chromium", f"--user-data-dir={profile}", *(f"--{f}" for f in flags.split())]
        # The pipe is on descriptors 3 and 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self.process = subprocess.Popen([*shell, *argv], stdin=-1, stdout=-1)
        self.session, self.unread, self.sent = {}, b"", 0
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")

    def call(self, method, until=None, **params):
        """The method's result, once that and any event named `until` have come."""
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        watchdog = threading.Timer(60, self.process.kill)
        watchdog.start()
        seen = {None: None}
        try:
            while not {self.sent, until} <= seen.keys():
                reply = self._receive()
                seen[reply.get("id") or reply["method"]] = reply
        finally:
            watchdog.cancel()
        return seen[self.sent]["result"]

    def _receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium has gone"
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def open(self, path, fragment="", scheme="light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        for url in ("about:blank", path.as_uri() + fragment):
            self.call("Page.navigate", until="Page.loadEventFired", url=url)

    def ask(self, expression):
        options = {"returnByValue": True, "awaitPromise": True}
        answer = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def close(self):
        self.process.communicate(b'{"id":0,"method":"Browser.close"}\0', timeout=60)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if os.name != "posix" or not shutil.which("chromium"):
        pytest.skip("`chromium` is not on PATH, or there is no POSIX shell to start it with")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()
