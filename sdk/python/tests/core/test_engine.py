"""The private engine's life, and what happens when an engine fails."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import POLICY

import forebear
from forebear import engine


def python(script, **env):
    source = Path(forebear.__file__).parent.parent
    return subprocess.Popen(
        [sys.executable, "-c", "import forebear\n" + script],
        env={**os.environ, "PYTHONPATH": str(source), **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize("killed", [False, True])
def test_the_private_engines_folder_is_private_and_goes_with_the_process(tmp_path, killed):
    script = "with forebear.session('allow.') as s:\n print(s.check('x').verdict, flush=True)\n input()"
    with python(script, TMPDIR=str(tmp_path)) as process:
        assert process.stdout.readline() == "allow\n"
        [folder] = tmp_path.iterdir()
        assert folder.stat().st_mode & 0o077 == 0
        assert not list(folder.glob("*.token"))
        if killed:
            process.kill()
        process.communicate("\n")
    deadline = time.monotonic() + (30 if killed else 0)
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not folder.exists()


def test_a_named_folder_keeps_even_what_was_not_flushed(tmp_path):
    opening = f"forebear.configure(data={str(tmp_path / 'kept')!r})\ns = forebear.session({POLICY!r}, id='chat')\n"
    with python(opening + "print(s.record('tool', 'page', tool='fetch_page'))") as first:
        page = first.communicate()[0].strip()
    with python(opening + f"print(s.check('send_email', inputs={page!r}).reason)") as second:
        assert second.communicate()[0] == "mail after a web page\n"


def test_a_process_forked_after_first_use_gets_an_error_and_leaves_the_engine_running():
    script = """
import os, signal, sys
s = forebear.session('allow.')
s.check('x')
if os.fork() == 0:
    signal.alarm(30)
    try:
        s.check('x')
    except forebear.EngineError as error:
        print('spawn' in str(error))
    sys.exit()
os.wait()
print(s.check('x').verdict)
"""
    with python(script, PYTHONWARNINGS="ignore") as process:
        assert process.communicate()[0] == "True\nallow\n"


def test_the_engine_is_never_reached_through_a_proxy():
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables = dict.fromkeys(["HTTP_PROXY", "http_proxy", "ALL_PROXY"], address)
        with python("print(forebear.session('allow.').check('x').verdict)", **variables, NO_PROXY="", no_proxy="") as p:
            assert p.communicate()[0] == "allow\n"


def test_the_environment_names_a_server(server):
    script = "print(forebear.session('allow.', id='from-env').check('x').verdict)"
    with python(script, FOREBEAR_URL=server.url + "/", FOREBEAR_TOKEN=server.agent_token + "\n") as process:
        assert process.communicate()[0] == "allow\n"
    assert forebear.session(id="from-env").check("x").id == 2


def test_an_engine_that_cannot_start_says_why(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    forebear.configure(data=tmp_path / "file")
    with pytest.raises(forebear.EngineError, match=r"did not start: .*file"):
        forebear.session("allow.").check("x")
    monkeypatch.setenv("FOREBEAR_ENGINE", str(tmp_path / "absent"))
    with pytest.raises(forebear.EngineError, match="no engine at"):
        engine.binary()


def test_an_unreachable_engine_stops_the_tool_and_loses_nothing(server):
    ran = []
    send_email = forebear.guard(name="send_email")(lambda: ran.append(1))
    with forebear.session(policy=POLICY) as session:
        session.record("tool", "page", tool="fetch_page")
        server.stop()
        with pytest.raises(forebear.EngineError, match="unavailable"):
            send_email()
        server.start()
        with pytest.raises(forebear.Blocked, match="web page"):
            send_email()
    assert ran == []


async def test_a_timeout_stops_the_tool(server):
    session = forebear.session(policy="allow.")
    server.use(timeout=0.2)
    hasty = forebear.session(policy="allow.")
    assert session.check("x")
    server.process.send_signal(signal.SIGSTOP)
    os.waitpid(server.process.pid, os.WUNTRACED)
    with pytest.raises(forebear.EngineError, match="deadline_exceeded"):
        hasty.check("x")
    with pytest.raises(forebear.EngineError, match="deadline_exceeded"):
        await hasty.acheck("x")


def test_a_refused_record_stops_every_later_call(server):
    session = forebear.session(policy="allow.")
    session.record("assistant", "from nowhere", inputs=["made-up"])
    for _ in range(2):
        with pytest.raises(forebear.EngineError, match="never recorded"):
            session.check("x", inputs=[])


def test_a_wrong_key_is_an_error_that_does_not_show_it(server):
    server.use(token="fb-wrong-key")
    with pytest.raises(forebear.EngineError, match="unauthenticated") as error:
        forebear.session(policy="allow.").check("x")
    assert "fb-wrong-key" not in str(error.value)
