"""Which session a thread is in, whether or not Python has threads inherit their starter's context."""

import pytest
from support import POLICY, python

SCRIPT = f"""
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from threading import Thread

@forebear.guard
def send_email():
    return "sent"

def attempt():
    try:
        print(send_email())
    except forebear.ForebearError as error:
        print(type(error).__name__)

mine = ContextVar("mine", default="unset")
mine.set("inherited")
with ThreadPoolExecutor(1) as pool, forebear.session({POLICY!r}):
    print(pool.submit(mine.get).result())  # The pool's thread starts in a session that may send mail.
    with forebear.session({POLICY!r}) as tainted:
        tainted.record("tool", "<html>", tool="fetch_page")
        pool.submit(attempt).result()
        pool.submit(copy_context().run, attempt).result()
        given = Thread(target=attempt, context=copy_context())
        given.start()
        given.join()
    attempt()
"""


@pytest.mark.parametrize(("inherit", "applications_variable"), [("0", "unset"), ("1", "inherited")])
def test_a_worker_does_not_keep_the_session_that_started_it(inherit, applications_variable):
    with python(SCRIPT, PYTHON_THREAD_INHERIT_CONTEXT=inherit) as process:
        assert process.stdout.read().split() == [applications_variable, "NoSessionError", "Blocked", "Blocked", "sent"]
