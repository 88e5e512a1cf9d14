import pytest

import forebear
from forebear import instrumentation


@pytest.fixture
def turned_on(monkeypatch):
    """The adapters that `instrument` turns on, where only LangChain and OpenHands are installed."""
    from forebear.langchain import runs
    from forebear.openhands import hooks

    for adapter in (runs, hooks):
        monkeypatch.setattr(adapter, "_instrumented", False)
    monkeypatch.setitem(instrumentation._DISTRIBUTIONS, "adk", "a-package-that-is-absent")
    return lambda: {"langchain": runs._instrumented, "openhands": hooks._instrumented}


def test_installed_frameworks_are_found(turned_on):
    forebear.instrument()
    assert turned_on() == {"langchain": True, "openhands": True}
    assert not forebear.http.enabled()


def test_a_framework_can_be_skipped(turned_on):
    forebear.instrument(openhands=False)
    assert turned_on() == {"langchain": True, "openhands": False}


def test_a_required_framework_that_is_absent_changes_nothing(turned_on):
    with pytest.raises(forebear.UnsupportedError, match="adk=True"):
        forebear.instrument(adk=True)
    assert turned_on() == {"langchain": False, "openhands": False}
