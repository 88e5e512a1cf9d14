"""Each path that cannot be observed or checked is refused, by name."""

import pytest
from adk.harness import Chat, Tools, agent, call, sequence
from google.adk import Workflow
from google.adk.agents import BaseAgent, LiveRequestQueue, LlmAgent, RunConfig
from google.adk.agents.context_cache_config import ContextCacheConfig
from google.adk.apps import ResumabilityConfig
from google.adk.code_executors import BuiltInCodeExecutor
from google.adk.events import RequestInput
from google.adk.memory import InMemoryMemoryService
from google.adk.planners import PlanReActPlanner
from google.adk.tools import AgentTool, FunctionTool, ToolContext
from google.adk.utils.instructions_utils import inject_session_state
from google.adk.workflow import START, RetryConfig
from google.genai import types

import forebear


class Custom(BaseAgent):
    async def _run_async_impl(self, ctx):
        yield


class CustomLlm(LlmAgent):
    async def _run_async_impl(self, ctx):
        yield


class OwnRun(FunctionTool):
    async def run_async(self, *, args, tool_context):
        return self.func()


class OwnAgentTool(AgentTool):
    async def run_async(self, *, args, tool_context):
        return "made up"


class OwnPlanner(PlanReActPlanner):
    pass


async def streaming():
    """Streams."""
    yield 1


def pause():
    yield RequestInput(message="well?")


def config(**fields):
    return {"generate_content_config": types.GenerateContentConfig(**fields)}


def in_request(**fields):
    def edit(callback_context, llm_request):
        for name, value in fields.items():
            setattr(llm_request.config, name, value)

    return {"before_model_callback": edit}


CONFIGURATIONS = {
    "custom or remote agent": lambda: sequence(agent("a"), Custom(name="custom")),
    r"\(CustomLlm\)": lambda: agent("a", tools=[AgentTool(CustomLlm(name="custom"))]),
    "two agents named 'a'": lambda: sequence(agent("a"), agent("b", sub_agents=[agent("a")])),
    "code execution": lambda: agent("a", code_executor=BuiltInCodeExecutor()),
    "custom planner": lambda: agent("a", planner=OwnPlanner()),
    "static_instruction": lambda: agent("a", static_instruction=types.Content(parts=[types.Part(text="x")])),
    r"\(OwnRun\), which overrides": lambda: agent("a", tools=[OwnRun(Tools().fetch)]),
    r"\(OwnAgentTool\), which overrides": lambda: agent("a", tools=[OwnAgentTool(agent("b"))]),
    "require_confirmation": lambda: agent("a", tools=[FunctionTool(Tools().fetch, require_confirmation=True)]),
    "streaming tool": lambda: agent("a", tools=[streaming]),
    "retry_config": lambda: Workflow(name="w", edges=[(START, agent("a", retry_config=RetryConfig()))]),
    "parallel_worker": lambda: Workflow(name="w", edges=[(START, agent("a", parallel_worker=True))]),
    "request for input": lambda: Workflow(name="w", edges=[(START, pause)]),
    "instruction that is not text": lambda: agent("a", instruction=lambda context: ["a list"]),
    "Jinja": lambda: agent("a", instruction=lambda context: inject_session_state("{{ x }}", context, use_jinja2=True)),
    "extra_body": lambda: agent("a", **config(http_options=types.HttpOptions(extra_body={"contents": []}))),
    "cached_content": lambda: agent("a", **config(cached_content="caches/1")),
    r"provider runs \(google_search\)": lambda: agent("a", **in_request(tools=[types.Tool(google_search={})])),
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
async def test_a_configuration_is_refused_before_any_model_is_called(session, name):
    # The models have no replies, so calling one would raise another error.
    with pytest.raises(forebear.UnsupportedError, match=name):
        await Chat(CONFIGURATIONS[name]()).say()


@pytest.mark.parametrize(
    ("name", "app", "run"),
    [
        ("resumable", {"resumability_config": ResumabilityConfig(is_resumable=True)}, {}),
        ("context cache", {"context_cache_config": ContextCacheConfig()}, {}),
        ("support_cfc", {}, {"run_config": RunConfig(support_cfc=True)}),
    ],
)
async def test_a_kind_of_run_is_refused(session, name, app, run):
    with pytest.raises(forebear.UnsupportedError, match=name):
        await Chat(agent("a"), **app).say(**run)


async def test_a_live_run_is_refused(session):
    chat = Chat(agent("a"))
    with pytest.raises(forebear.UnsupportedError, match="run_live"):
        await anext(chat.runner.run_live(**chat.where, live_request_queue=LiveRequestQueue()))


ACCESSES = {
    "session.events": lambda context: context.session.events,
    "memory service": lambda context: context.search_memory("x"),
    "session service": lambda context: context._invocation_context.session_service,
    "custom_metadata": lambda context: context.custom_metadata,
    "ADK credentials": lambda context: context.get_credential("x"),
    "request_credential": lambda context: context.request_credential(None),
    "request_confirmation": lambda context: context.request_confirmation(hint="sure?"),
    "render_ui_widget": lambda context: context.render_ui_widget(None),
    "run_node": lambda context: context.run_node(agent("b")),
    "versions or metadata": lambda context: context.get_artifact_version("x"),
    "deleting an artifact": lambda context: context._invocation_context.artifact_service.delete_artifact(),
    "reserved key": lambda context: context.save_artifact("x", types.Part(text="x"), {"forebear/1": "token"}),
    "file elsewhere": lambda context: context.save_artifact("x", types.Part(file_data={"file_uri": "x:y"})),
}


@pytest.mark.parametrize("name", ACCESSES)
async def test_an_access_stops_the_run_even_if_the_tool_catches_it(session, name):
    async def reach(tool_context: ToolContext) -> str:
        """Reaches for something."""
        try:
            await ACCESSES[name](tool_context)
        except Exception:
            return "caught"
        return "reached"

    tools = Tools()
    chat = Chat(agent("a", call("reach"), call("fetch"), "done", tools=[reach, tools.fetch]))
    chat.runner.memory_service = InMemoryMemoryService()
    with pytest.raises(forebear.UnsupportedError, match=name):
        await chat.say()
    assert tools.ran == []
