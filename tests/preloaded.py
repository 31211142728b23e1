"""`python -m MODULE` in a process of its own, forked from one that has already done the imports.

Imports are most of the time of a short command. A test of start-up, of signals or of the standard
streams uses `support.command` instead.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_PROCESSES = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "pytest",
        "ingot_conform.cli",
        "ingot_conform.judge.blame",
        "ingot_conform.oracle.reference",
        "ingot_conform.report.views.html",
    ]
)


def run(module, *argv, cwd=".", env=None):
    argv, env = [module, *map(str, argv)], dict(os.environ if env is None else env)
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = _PROCESSES.Process(target=_main, args=(argv, os.path.abspath(cwd), env, outputs))
        process.start()
        process.join(120)
        process.kill()
        process.join()
        texts = [path.read_text(encoding="utf-8") for path in outputs]
    return subprocess.CompletedProcess(argv, process.exitcode, *texts)


def conform(*argv, **options):
    return run("ingot_conform", *argv, **options)


def _main(argv, cwd, env, outputs):
    for descriptor, path in enumerate(outputs, 1):
        with open(path, "wb") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None  # It is read from the environment anew.
    sys.argv[:], sys.path[0] = argv, cwd
    runpy.run_module(argv[0], run_name="__main__")
