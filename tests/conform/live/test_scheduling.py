"""Slow cases start first, and a case that only waits lends its job to the next."""

import threading

from ingot_conform.judge.pool import run_all
from ingot_conform.live.cases import live_cases, may_take_seconds

QUICK, SLOW = "live-models/json-is-a-plain-completion", "live-models/outage-is-absorbed"


def test_a_slow_case_starts_first_and_lends_its_only_job_while_it_waits():
    started, waiting, quick_has_run = [], [], threading.Event()

    def try_one(case):
        started.append(case.name)
        if case.name == QUICK:
            quick_has_run.set()
        else:
            waiting.append(case.name)
        return case.name, quick_has_run.wait(20)

    results = run_all(
        live_cases(None, [QUICK, SLOW]),
        try_one,
        jobs=1,
        is_last=lambda result: False,
        goes_first=may_take_seconds,
        waiting=lambda: len(waiting),
    )
    assert started == [SLOW, QUICK]
    assert results == [(QUICK, True), (SLOW, True)]
