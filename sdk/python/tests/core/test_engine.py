"""The private engine's life, and what happens when an engine fails."""

import asyncio
import os
import signal
import socket
import time

import pytest
from support import POLICY, Server, python

import forebear
from forebear import engine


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


async def test_a_task_that_waits_for_the_engine_can_be_cancelled(server):
    session = forebear.session(policy="allow.")
    assert await session.acheck("first")
    server.process.send_signal(signal.SIGSTOP)
    os.waitpid(server.process.pid, os.WUNTRACED)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(session.acheck("allowed"), 0.05)
    server.process.send_signal(signal.SIGCONT)
    # The answer to the abandoned check must not be taken for this one's.
    assert "never recorded" in (await session.acheck("denied", inputs=["made-up"])).reason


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


@pytest.fixture
def small_server(tmp_path):
    server = Server(tmp_path / "server", "--request-mib=1")
    server.use()
    yield server
    server.stop()


@pytest.mark.parametrize("mebibytes", [31, 33])
async def test_a_result_too_large_to_record_is_withheld_and_the_session_goes_on(mebibytes):
    @forebear.guard
    async def fetch_page():
        return "x" * (mebibytes << 20)

    async with forebear.session(policy=POLICY) as session:
        if mebibytes < 32:
            assert len(await fetch_page()) == mebibytes << 20
        else:
            with pytest.raises(forebear.ResultTooLargeError, match="fetch_page ran"):
                await fetch_page()
        assert session.check("send_email").reason == "mail after a web page"
        assert session.check("anything")
        assert len(session.query("result(node, _, _, _)")) == (mebibytes < 32)


def test_a_large_result_outlasts_an_outage(server):
    @forebear.guard
    def fetch_page():
        server.stop()
        return "x" * 500_000

    with forebear.session(policy=POLICY) as session:
        fetch_page()
        server.start()
        assert session.check("send_email").reason == "mail after a web page"


def test_a_message_too_large_to_record_stops_its_session_until_the_limit_is_raised(small_server):
    session = forebear.session(policy=POLICY)
    session.record("tool", "x" * (2 << 20), tool="fetch_page")
    for attempt in (lambda: session.check("x", inputs=[]), session.flush):
        with pytest.raises(forebear.EngineError, match=r"a result of 'fetch_page' is too large.*--request-mib"):
            attempt()
    small_server.stop()
    small_server.flags = ()
    small_server.start()
    assert session.check("send_email").reason == "mail after a web page"


def test_events_that_are_too_large_only_together_are_sent_apart(small_server):
    with forebear.session(policy=POLICY) as session:
        for _ in range(3):
            session.record("tool", "語" * 300_000, tool="fetch_page")
        assert session.check("send_email").reason == "mail after a web page"
        with pytest.raises(forebear.EngineError, match="at most"):
            session.check("x", {"text": "x" * (2 << 20)})
        assert session.check("x")
