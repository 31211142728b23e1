"""Throwaway projects, and real pytest runs in them."""

import os
import shutil
import textwrap
from xml.etree import ElementTree

import preloaded
import pytest
from support import SAMPLES, make_project

PRELUDE = """\
import json
from pathlib import Path
import pytest
from ingot_conform.pytest_plugin import corpus, project
LOGBOOK = "logbook/Logbook.ir.json", "logbook/cassette.json"
HARBOUR = "harbour/Bulletin.ir.json", "harbour/cassette.json"
def mark(label):
    return '{"event":"checkpoint","node":"n0","label":%s}\\n' % json.dumps(label)
"""


class Ran:
    """One pytest run. `outcomes` and `texts` have each test by its name."""

    def __init__(self, process, report):
        self.code, self.output = process.returncode, process.stdout + process.stderr
        self.outcomes, self.texts = {}, {}
        for case in ElementTree.parse(report).iter("testcase"):
            name, result = case.get("name"), case.find("*")
            self.outcomes[name] = "passed" if result is None else result.tag
            if result is not None:
                self.texts[name] = result.text or result.get("message")
                if result.get("type") == "pytest.xfail":
                    self.outcomes[name] = "xfailed"

    def named(self, outcome):
        return {name for name, own in self.outcomes.items() if own == outcome}


class Project:
    def __init__(self, root):
        self.root = root
        shutil.copytree(SAMPLES, root, dirs_exist_ok=True)
        self.write("pytest.ini", "[pytest]\n")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        prelude = PRELUDE if path.name.startswith("test_") else ""
        path.write_text(prelude + textwrap.dedent(text), encoding="utf-8")

    def edit(self, name, old, new):
        data = (self.root / name).read_bytes()
        assert old.encode() in data
        (self.root / name).write_bytes(data.replace(old.encode(), new.encode()))

    def make_ingot_project(self, sample, manifest=""):
        """The sample as a project that has been built, with its cassette in the usual place."""
        make_project(self.root, sample, manifest)

    def snapshots(self):
        """Every snapshot, syrupy's too, by the name of its file."""
        paths = self.root.glob("**/__*snapshots__/**/*")
        return {path.name: path.read_bytes() for path in paths if path.is_file()}

    def run(self, *arguments, cwd=".", **variables):
        # Only the plugins under test are loaded, which halves the time of each run.
        plugins = ["-p", "syrupy", "-p", "ingot", *(["-p", "xdist"] if "-n2" in arguments else [])]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        environment = {**inherited, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
        report = self.root / "junit.xml"
        argv = ["pytest", *plugins, f"--junitxml={report}", *arguments]
        shutil.rmtree(self.root / "__pycache__", ignore_errors=True)  # Edits can be of one size.
        return Ran(preloaded.run(*argv, cwd=self.root / cwd, env=environment), report)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    """For a module whose tests each read a part of one run."""
    return Project(tmp_path_factory.mktemp("project"))
