import openhands_kit as kit
import pytest
from thread_kit import start  # noqa: F401


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """Nothing has run, and OpenHands finds none of the user's own plugins, agents or profiles."""
    kit.ran.clear()
    kit.errands.clear()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def converse(tmp_path):
    """Makes conversations in one folder, and closes them afterwards."""
    made = []

    def make(*turns, agent=None, **options):
        made.append(kit.converse(tmp_path, agent or kit.agent(*turns), **options))
        return made[-1]

    yield make
    for conversation in made:
        conversation.close()
