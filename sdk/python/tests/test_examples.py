import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples"


def output(example, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    command = [sys.executable, EXAMPLES / example / "main.py"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def test_openhands(tmp_path, monkeypatch):
    mail, leak, *rest = output("openhands", tmp_path, monkeypatch)
    assert mail == "ran: send_email to courier@parcels.example"
    assert leak.startswith("[BLOCKED] send_email")
    assert "hunter2" not in leak
    assert rest == [
        "approved: issue_refund (refunds need a person)",
        "ran: issue_refund for A-17",
        "ran: read_customer C-204",
        "[BLOCKED] send_email was not run: customer records reach an outside recipient",
    ]


def test_langchain(tmp_path, monkeypatch):
    assert output("langchain", tmp_path, monkeypatch) == [
        "ran: send_email to sales@widgets.example",
        "ran: fetch_page https://widgets.example",
        "[BLOCKED] send_email was not run: a web page could have chosen this outside recipient",
        "ran: send_email to buying@acme.example",
    ]
