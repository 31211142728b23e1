"""The examples in the README and docs/ are run as written.

Each page runs from top to bottom in one scratch folder, which starts with `samples/` (a copy of
tests/samples) and `tools/adapters/`. A fenced block is, by its opening line:

    ```LANG title="NAME"   a file, written as NAME
    ```python              a program, run after the page's earlier ones, in the same namespace
    ```console             `$ commands`, each followed by lines that its output must hold, in order.
                           `...` matches anything. A command that must fail ends in `# exits N`.
    anything else          not run: use `sh` for commands that need the network or a key

A page that needs a program says so with `<!-- needs: node -->`.
"""

import re
import shutil

import pytest
from support import ROOT, SAMPLES, command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_session(session, folder):
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        line, shown = re.fullmatch(r"((?:.*\\\n)*.*)\n((?s:.*))", step).groups()
        code = re.search(r"# exits (\d+)$", line)
        result = command("bash", "-c", f"exec 2>&1; {line}", cwd=folder)
        assert result.returncode == (int(code[1]) if code else 0), f"$ {line}\n{result.stdout}"
        output = iter(result.stdout.splitlines())
        for wanted in filter(lambda text: text.strip(" ."), shown.splitlines()):
            pattern = ".*".join(map(re.escape, wanted.rstrip().split("...")))
            found = any(re.fullmatch(pattern, got.rstrip()) for got in output)
            assert found, f"$ {line}\ndid not print: {wanted}\n{result.stdout}"


SLOW_PAGES = ("guide.md", "fuzzing.md")  # Their examples start a backend hundreds of times.


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW_PAGES))
        for page in PAGES
    ],
)
def test_the_examples_work_as_written(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for program in re.findall(r"<!-- needs: (\S+) -->", text):
        if not shutil.which(program):
            pytest.skip(f"`{program}` is not on PATH")
    shutil.copytree(SAMPLES, tmp_path / "samples")
    built = shutil.ignore_patterns("target")
    shutil.copytree(ROOT / "tools/adapters", tmp_path / "tools/adapters", ignore=built)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # Or syrupy takes itself for one.
    namespace = {"__name__": "example"}
    for language, title, body in BLOCK.findall(text):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(body, encoding="utf-8")
        elif language == "python":
            # Under the page's real name, Hypothesis would try to read the Markdown as Python.
            exec(compile(body, f"<{page.name}>", "exec"), namespace)
        elif language == "console":
            run_session(body, tmp_path)


@each_page
def test_every_link_leads_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), f"{target} does not exist"
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{target} has no heading #{anchor}"
