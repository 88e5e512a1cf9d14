"""The real Gemini client, on a loopback mock of its API, with and without `http=True`."""

import importlib
import importlib.util
import json
import threading
import urllib.request
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import requests
from adk.harness import Chat, Tools, agent, call, isolated, sequence, texts
from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.tools import ToolContext
from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams
from google.genai import Client, types
from support import Server, graph

import forebear

POLICY = """
allow :- call(tool, _), tool != "forbidden".
allow :- http(_, _, _, _).
deny("a web page reaches the network") :- http(_, _, _, _), output(_, "fetch", _, _).
credential("api") :- http(_, _, _, _).
"""


class Site(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers.get("Authorization"), body.decode()))
        parts = [self.server.replies.pop(0)] if self.server.replies else []
        reply = json.dumps({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]})
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def engine_and_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    (folder / "policy.dl").write_text(POLICY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        site.url = f"http://127.0.0.1:{site.server_port}"
        server = Server(folder / "data", f"--policy={folder / 'policy.dl'}", "--egress-allow=127.0.0.1/32")
        try:
            server.command("credentials", "put", "api", f"--host={site.url}", input="s3cret-key")
            yield server, site
        finally:
            server.stop()
            site.shutdown()


@pytest.fixture
def site(engine_and_site, monkeypatch):
    server, site = engine_and_site
    site.seen, site.replies = [], []
    server.use()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return site


@pytest.fixture
def through_engine(monkeypatch):
    # Setting each to itself has it restored afterwards.
    for library in map(importlib.import_module, filter(importlib.util.find_spec, ["httpx", "httpx2"])):
        for owner, name in [
            (library.HTTPTransport, "handle_request"),
            (library.AsyncHTTPTransport, "handle_async_request"),
        ]:
            monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", requests.adapters.HTTPAdapter.send)
    monkeypatch.setattr(forebear.http, "_enabled", False)
    forebear.instrument(adk=True, openhands=False, langchain=False, http=True)


def gemini(site, tools, **http_options) -> LlmAgent:
    class Local(Gemini):
        @cached_property
        def api_client(self):
            options = types.HttpOptions(base_url=site.url, **http_options)
            return Client(api_key="placeholder", vertexai=False, http_options=options)

    return LlmAgent(name="a", model=Local(model="gemini-flash-latest"), tools=tools.all)


async def test_gemini_is_recorded_and_checked(site):
    tools = Tools()
    site.replies = [{"functionCall": {"name": name, "args": {}}} for name in ("forbidden", "fetch")] + [
        {"text": "done"}
    ]
    with forebear.session() as session:
        await Chat(gemini(site, tools, httpx_async_client=httpx.AsyncClient())).say()
        nodes = graph(session)

    assert tools.ran == ["fetch"] and "[BLOCKED]" in site.seen[1][2] and "~" not in site.seen[2][2]
    assert {"hello", '{"result":"untrusted page"}'} <= texts(nodes.one("done").parents)


async def test_a_models_request_is_checked_with_its_inputs(site, through_engine):
    tools = Tools()
    site.replies = [{"functionCall": {"name": "fetch", "args": {}}}]
    with forebear.session(), pytest.raises(forebear.Blocked, match="web page"):
        await Chat(gemini(site, tools, httpx_async_client=httpx.AsyncClient())).say()
    assert tools.ran == ["fetch"] and [credential for _, credential, _ in site.seen] == ["Bearer s3cret-key"]


async def test_a_tools_request_is_checked_with_what_it_has_read(site, through_engine):
    def upload(tool_context: ToolContext) -> str:
        """Posts before and after reading state."""
        requests.post(site.url + "/before")
        page = tool_context.state["page"]
        with pytest.raises(forebear.Blocked):
            httpx.post(site.url + "/after", content=page)
        return "ok"

    def report(callback_context, llm_response):
        if llm_response.content.parts[0].text:
            with pytest.raises(forebear.Blocked):
                httpx.post(site.url + "/callback")

    reader = agent(
        "reader", call("fetch"), "the page", tools=Tools().all, output_key="page", after_model_callback=report
    )
    with forebear.session():
        await Chat(sequence(reader, isolated("uploader", call("upload"), "done", tools=[upload]))).say()
    assert [path for path, _, _ in site.seen] == ["/before"]


async def test_a_client_on_another_transport_is_refused(site, through_engine):
    def by_urllib():
        urllib.request.urlopen(site.url, b"prompt")

    for root in (gemini(site, Tools()), agent("a", by_urllib)):
        with forebear.session(), pytest.raises(forebear.UnsupportedError, match="does not use httpx"):
            await Chat(root).say()
    assert site.seen == []


async def test_a_client_that_replaces_the_body_is_refused(site):
    with forebear.session(), pytest.raises(forebear.UnsupportedError, match="extra_body"):
        await Chat(gemini(site, Tools(), extra_body={"contents": []})).say()
    assert site.seen == []


async def test_an_mcp_connection_whose_requests_would_lack_inputs_is_refused(site, through_engine):
    toolset = McpToolset(connection_params=StreamableHTTPConnectionParams(url=site.url))
    with forebear.session(), pytest.raises(forebear.UnsupportedError, match="MCP toolset over HTTP"):
        await Chat(agent("a", tools=[toolset])).say()
    assert site.seen == []
