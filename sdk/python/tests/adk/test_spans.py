from adk.harness import Chat, Tools, agent, call
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support import graph

from forebear.adk import selftest


async def test_spans_gain_ids_and_verdicts_but_no_content(session):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    selftest.run()
    assert exporter.get_finished_spans() == ()

    await Chat(agent("a", call("fetch"), call("send"), "final words", tools=Tools().all)).say("private words")
    spans = exporter.get_finished_spans()
    exporter.shutdown()

    def added(name):
        found = [span.attributes for span in spans if span.name.startswith(name)]
        return [{key: value for key, value in each.items() if key.startswith("forebear.")} for each in found]

    nodes = graph(session)
    (fetch,), (send,), reply = (
        added("execute_tool fetch"),
        added("execute_tool send"),
        added(("call_llm", "generate_content"))[-1],
    )
    assert (fetch["forebear.verdict"], fetch["forebear.outcome"]) == ("allow", "succeeded")
    assert (send["forebear.verdict"], send["forebear.outcome"]) == ("deny", "blocked")
    assert fetch["forebear.node_id"] == nodes.one(tool="fetch").id and send["forebear.session_id"] == session.id
    assert reply["forebear.node_id"] == nodes.one("final words").id
    assert set(reply["forebear.input_ids"]) == {node.id for node in nodes.one("final words").parents}
    assert not any(word in str([fetch, send, reply]) for word in ("words", "untrusted", "tainted"))
