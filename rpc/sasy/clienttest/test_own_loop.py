import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import httpx
import pytest
import sasy
from sasy.instrumentation.http import Stream
from sasy.instrumentation.http_utils import from_httpx_request, to_httpx_response
from sasy.observability import api as graph
from sasy.policy import api as policies
from sasy.proto.observability_pb2 import Edge, Event, EventSnapshot, Role, Tool
from sasy.proto.policy_engine_pb2 import ASK, DENYLISTED, NOT_ALLOWLISTED
from sasy.proto.reference_monitor_pb2 import HTTPRequest
from sasy.reference_monitor.api import proxy_http

POLICY = """
IsAuthorized(i) :- Actions(i, a), (IsTool(a, "mail"); IsTool(a, "wipe")).

// @deny_message: The mail depends on the payroll
// @suggestion: Write it from public files
Unauthorized(i) :-
    Actions(i, a), IsTool(a, "mail"),
    CurrentDepends(id), ToolResult(id, "open", args), @json_get_str(args, "file") = "payroll".

// @ask
// @deny_message: Wiping needs a person
Unauthorized(i) :- Actions(i, a), IsTool(a, "wipe").
"""


def draft_from(file: str) -> tuple[str, str, str]:
    question = sasy.record("Write to the supplier", role="user")
    opened = sasy.record("contents", inputs=[question], result_of=("open", {"file": file}))
    draft = sasy.record("Dear supplier", role="llm", inputs=[opened], tool_calls=[("mail", {"to": "a"})])
    return question, opened, draft


def reasons(result) -> list[tuple[int, str]]:
    return [(reason.reason_type, reason.details) for reason in result.denial_trace.reasons]


def test_only_the_tainted_branch_is_denied() -> None:
    with sasy.session(policy=POLICY):
        *_, tainted = draft_from("payroll")
        *_, clean = draft_from("prices")
        assert sasy.check_tool_call("mail", '{"to": "a"}', [clean]).authorized

        denied = sasy.check_tool_call("mail", '{"to": "a"}', [tainted])
        assert not denied.authorized
        assert reasons(denied) == [(DENYLISTED, "The mail depends on the payroll")]
        assert denied.suggestions == ["Write it from public files"]
        assert denied.denial_trace.reasons[0].source_location == "policy.dl:6"

        assert reasons(sasy.check_tool_call("wipe", "{}", [clean])) == [(ASK, "Wiping needs a person")]
        assert reasons(sasy.check_tool_call("other", "{}", [clean]))[0][0] == NOT_ALLOWLISTED
        assert not sasy.check_tool_call("mail", "{}", ["never-recorded"]).authorized


def test_slices() -> None:
    with sasy.session(policy=POLICY):
        question, opened, draft = draft_from("prices")
        draft_from("payroll")
        assert set(graph.backward_slice(draft).edges) == {(question, opened), (opened, draft)}
        assert set(graph.backward_slice(draft, max_depth=1).nodes) == {opened, draft}
        assert set(graph.forward_slice(question).edges) == {(question, opened), (opened, draft)}
        assert set(graph.forward_slice(question, max_depth=1).nodes) == {question, opened}


def test_references_are_checked_against_what_was_recorded() -> None:
    event = Event(id="m", text="é", role=Role.SYSTEM, agent="", tools=[Tool(name="t")], entity="e", metadata="{}")
    with sasy.session(policy=POLICY):
        [version] = graph.resolve_events([EventSnapshot(event=event)])
        for compact in (True, False):
            reference = EventSnapshot(event=event, base_id=version, reuse_dependencies=True)
            assert graph.resolve_events([reference], compact=compact) == [version]
            reference.event.text = "edited"
            with pytest.raises(grpc.RpcError, match="differs"):
                graph.resolve_events([reference], compact=compact)


def test_metadata_of_the_policy_the_session_and_the_action() -> None:
    policy = """IsAuthorized(i) :- Actions(i, a), IsTool(a, tool), Entity("kim"),
        (PolicyMetadata("allowed", tool, _); ActionMetadata(i, "scanned", tool, "clean"))."""

    def allowed(tool: str, **options) -> bool:
        return sasy.check_tool_call(tool, "{}", [], **options).authorized

    with sasy.session("with-metadata", entity="kim"):
        assert policies.set_session_policy("with-metadata", policy, policy_metadata=[("allowed", "a")]).accepted
        assert (allowed("a"), allowed("b"), allowed("c", metadata=[("scanned", "c", "clean")])) == (True, False, True)
        assert policies.update_policy_metadata("with-metadata", [("allowed", "b")]).accepted
        assert (allowed("a"), allowed("b"), allowed("c")) == (True, True, False)

    with sasy.session("with-metadata", entity="kim"):  # It has ended, and lost its policy and metadata.
        assert not allowed("a")
        assert policies.set_session_policy("with-metadata", policy).accepted
        assert not allowed("b")


def test_validation() -> None:
    assert policies.validate_policy(POLICY).valid
    refused = policies.validate_policy(POLICY + 'Unauthorized(0) :- @llm_check_fn("a", "b") = 1.')
    assert not refused.valid
    assert "policy.dl:13:20: the LLM functor" in refused.error_output
    assert "C++" in policies.set_session_policy("s", POLICY, functor_source="int f();").error_output


def test_a_recorded_node_cannot_change() -> None:
    with sasy.session(policy=POLICY):
        events = [Event(id="b", text="two"), Event(id="a", text="one"), Event(id="c")]
        assert graph.record_events_with_dependencies(events, [Edge(source="a", destination="b")]) == ["b", "a", "c"]
        graph.record_dependencies([Edge(source="a", destination="b")])
        with pytest.raises(grpc.RpcError, match="RegisterDependencies would add a dependency"):
            graph.record_dependencies([Edge(source="c", destination="b")])
        with pytest.raises(grpc.RpcError, match="RegisterEvents would change a recorded node"):
            graph.record_events([Event(id="a", text="edited")])


class Echo(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.server.paths.append(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def site() -> Iterator[HTTPServer]:
    with HTTPServer(("127.0.0.1", 0), Echo) as site:
        site.paths = []
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site
        site.shutdown()


def test_http_proxy(site: HTTPServer) -> None:
    policy = """IsAuthorized(i) :- Actions(i, a), QueriesHost(a, "127.0.0.1").
        // @deny_message: Not there
        // @suggestion: Try /open
        Unauthorized(i) :- Actions(i, $HTTPRequest(url, _, _)), contains("/closed", url)."""
    body = b"\xff" * 200_000

    def post(path: str) -> tuple[int, bytes]:
        # What sasy.instrument(http=True) does, which it would skip for a loopback address.
        request = from_httpx_request(httpx.Request("POST", f"http://127.0.0.1:{site.server_port}{path}", content=body))
        parts = proxy_http(HTTPRequest(request=request, session_id=sasy.get_current_session_id()))
        response = to_httpx_response(next(parts), Stream(parts))
        return response.status_code, response.read()

    with sasy.session(policy=policy):
        assert post("/open") == (201, body)
        assert post("/closed") == (403, b"Not there\nSuggestion: Try /open")
    assert site.paths == ["/open"]
