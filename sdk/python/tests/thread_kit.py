"""The ways in which a tool hands work to another thread."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pytest


def _on_a_thread(job: Callable[[], object]) -> Future[object]:
    outcome: Future[object] = Future()

    def work() -> None:
        try:
            outcome.set_result(job())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work).start()
    return outcome


@pytest.fixture(params=["a thread", "a new pool", "a pool in use"])
def start(request: pytest.FixtureRequest) -> Iterator[Callable[[Callable[[], object]], Future[object]]]:
    with ThreadPoolExecutor(1) as pool:
        if request.param == "a pool in use":
            pool.submit(int).result()
        yield _on_a_thread if request.param == "a thread" else pool.submit
