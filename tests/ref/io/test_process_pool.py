import multiprocessing
import os
import signal
import threading
import time
from contextlib import closing, nullcontext

import pytest

from ingot_ref.errors import FormatError, IngotError
from ingot_ref.io.process_pool import ProcessPool

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def results(perform, tasks):
    with closing(ProcessPool(2, lambda: nullcontext(perform), may_fork=True)) as pool:
        yield from pool.map(tasks)


def refuse(task):
    raise FormatError(f"no {task}")


@pytest.mark.skipif(multiprocessing.get_all_start_methods()[0] != "fork", reason="it needs fork")
class TestForked:
    def test_results_come_in_order_and_an_error_keeps_its_words(self):
        assert list(results(str, range(50))) == [str(number) for number in range(50)]
        with pytest.raises(IngotError, match="no 0"):
            list(results(refuse, range(3)))

    def test_a_process_that_dies_halfway_through_a_result_is_an_error_and_no_hang(self):
        def perform(task):
            if task:  # Nobody is reading by then, so most of this result is never sent.
                time.sleep(0.1)
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGKILL)).start()
            return b"x" * task

        each = results(perform, [0, 10**7])
        assert next(each) == b""
        time.sleep(0.4)
        with pytest.raises(IngotError, match="ended before its work was done"):
            next(each)
