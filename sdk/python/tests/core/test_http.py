import gzip
import importlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import httpx2
import pytest
import requests
from support import Server

import forebear

SECRET = "s3cret-api-key"

POLICY = """
allow :- call(_, _).
allow :- http(_, url, _, _), !matches(url, "[0-9]/forbidden").
deny("no posting after a web page") :- http("POST", _, _, _), output(_, "fetch_page", _, _).
ask("deleting needs a person") :- http("DELETE", _, _, _).
credential("api") :- http(_, url, _, _), contains(url, "/api").
"""


class Site(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers.get("Authorization"), body))
        if self.path.startswith("/to/"):
            return self.reply(302, b"", Location=self.path.removeprefix("/to"))
        if self.path == "/gzip":
            return self.reply(200, gzip.compress(b"unpacked"), **{"Content-Encoding": "gzip"})
        if self.path == "/slow":
            self.reply(200, b"first\n", length=13)
            self.server.resume.wait(30)
            return self.wfile.write(b"second\n")
        return self.reply(201, json.dumps({"path": self.path}).encode(), **{"Set-Cookie": "flavour=oat"})

    def reply(self, status, body, length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass

    do_GET = do_POST = do_DELETE = respond


@pytest.fixture(scope="module")
def engine_and_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    (folder / "policy.dl").write_text(POLICY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        site.url = f"http://127.0.0.1:{site.server_port}"
        server = Server(folder / "data", f"--policy={folder / 'policy.dl'}", "--egress-allow=127.0.0.1/32")
        try:
            server.command("credentials", "put", "api", f"--host={site.url}", input=SECRET)
            yield server, site
        finally:
            server.stop()
            site.shutdown()


@pytest.fixture
def site(engine_and_site, monkeypatch):
    server, site = engine_and_site
    site.seen, site.resume = [], threading.Event()
    server.use()
    # Setting each to itself has it restored afterwards.
    for library in (httpx, httpx2):
        for owner, name in [
            (library.HTTPTransport, "handle_request"),
            (library.AsyncHTTPTransport, "handle_async_request"),
        ]:
            monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", requests.adapters.HTTPAdapter.send)
    monkeypatch.setattr(forebear.http, "_enabled", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    forebear.instrument(adk=False, openhands=False, langchain=False, http=True)
    yield site
    site.resume.set()


@pytest.fixture(params=["httpx", "httpx2", "requests"])
def client(request):
    library = importlib.import_module(request.param)
    with library.Session() if library is requests else library.Client(follow_redirects=True) as client:
        yield client


def test_the_engine_sends_the_request_with_its_credential(site, client):
    with forebear.session():
        response = client.post(site.url + "/api", json="text")
        assert client.get(site.url + "/gzip").text == "unpacked"
    assert (response.status_code, response.json(), client.cookies["flavour"]) == (201, {"path": "/api"}, "oat")
    assert site.seen == [("POST", "/api", f"Bearer {SECRET}", b'"text"'), ("GET", "/gzip", None, b"")]
    assert "authorization" not in response.request.headers


def test_a_denied_request_or_redirect_is_not_sent(site, client):
    with forebear.session():
        with pytest.raises(forebear.Blocked):
            client.get(site.url + "/forbidden")
        assert client.get(site.url + "/to/open").json() == {"path": "/open"}
        with pytest.raises(forebear.Blocked):
            client.get(site.url + "/to/forbidden")
    assert [path for _, path, _, _ in site.seen] == ["/to/open", "/open", "/to/forbidden"]


def test_a_request_has_the_inputs_of_the_tool_that_makes_it(site, client):
    publish = forebear.guard(name="publish")(lambda: client.post(site.url).status_code)
    with forebear.session() as session:
        with session.inputs():
            session.record("tool", "<html>", tool="fetch_page")
            with pytest.raises(forebear.Blocked, match="web page"):
                publish()
        assert publish() == 201
    assert len(site.seen) == 1


def test_an_ask_goes_to_the_approver(site, client):
    with forebear.session(approver=lambda request: request.args["url"].endswith("/draft")):
        client.delete(site.url + "/draft")
        with pytest.raises(forebear.Blocked):
            client.delete(site.url + "/ledger")
    assert [path for _, path, _, _ in site.seen] == ["/draft"]


def test_outside_a_session_it_is_refused_or_passed_through(site, client):
    with pytest.raises(forebear.NoSessionError):
        client.get(site.url)
    forebear.configure(pass_through=True)
    client.get(site.url + "/api")
    assert site.seen == [("GET", "/api", None, b"")]


def test_replies_stream(site):
    url = site.url + "/slow"
    with forebear.session(), httpx.stream("GET", url) as first, requests.get(url, stream=True) as second:
        streams = [first.iter_lines(), (line.decode() for line in second.iter_lines(chunk_size=3))]
        assert [next(lines) for lines in streams] == ["first", "first"]
        site.resume.set()
        assert [next(lines) for lines in streams] == ["second", "second"]


def test_a_silent_site_raises_the_librarys_own_error(site):
    with forebear.session():
        with pytest.raises(httpx.TransportError):
            httpx.get(site.url + "/slow", timeout=0.1)
        with pytest.raises(requests.RequestException):
            requests.get(site.url + "/slow", timeout=0.1)


async def test_async_httpx(site):
    async with forebear.session() as session, httpx.AsyncClient() as client:
        assert (await client.post(site.url + "/api", content=b"body")).json() == {"path": "/api"}
        async with client.stream("GET", site.url + "/slow") as response:
            assert await anext(response.aiter_lines()) == "first"
        session.record("tool", "<html>", tool="fetch_page")
        with pytest.raises(forebear.Blocked):
            await client.post(site.url + "/api")
    assert [(path, key) for _, path, key, _ in site.seen] == [("/api", f"Bearer {SECRET}"), ("/slow", None)]
