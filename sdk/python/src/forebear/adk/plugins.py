"""A turn's plugin manager. ADK calls it first at every hook, wherever the application's own plugins stand."""

from collections.abc import Iterable
from typing import Any

from google.adk.agents import BaseAgent, InvocationContext
from google.adk.agents.context import Context
from google.adk.events import Event
from google.adk.plugins import BasePlugin, PluginManager

from forebear.adk import callbacks, events, nodes, preflight, spans
from forebear.adk.contexts import invocation_view, original
from forebear.adk.fingerprint import fingerprints
from forebear.adk.prompt import Prompt
from forebear.adk.step import Step
from forebear.adk.tools import use_of
from forebear.adk.turn import Actor, Turn, frame
from forebear.scope import Scope


class ObservedPlugins(PluginManager):
    def __init__(self, turn: Turn, manager: PluginManager) -> None:
        vars(self).update(vars(manager))
        self._turn = turn

    async def run_before_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> Any:
        turn, invocation = self._turn, callback_context._invocation_context
        turn.require_running()
        if path := preflight.unsupported_node(agent):
            turn.refuse(path)
        node = at.node if (at := frame.get()) else None
        nodes.label_input(turn, node, invocation)
        turn.actors[agent.name, invocation.branch] = Actor(agent, node.given.chosen_by if node and node.given else ())
        return await self._each("before_agent", agent=agent, callback_context=callback_context)

    async def run_after_agent_callback(self, **kwargs: Any) -> Any:
        return await self._each("after_agent", **kwargs)

    async def run_before_model_callback(self, *, callback_context: Context, llm_request: Any) -> Any:
        invocation = callback_context._invocation_context
        actor = self._turn.actor(invocation)
        actor.prompt = Prompt(self._turn, actor, invocation, llm_request)
        actor.draft, actor.spans = None, spans.asking(self._turn.session.id, actor.prompt.nodes)
        return await self._each("before_model", callback_context=callback_context, llm_request=llm_request)

    async def run_after_model_callback(self, *, callback_context: Context, llm_response: Any) -> Any:
        actor = self._turn.actor(callback_context._invocation_context)
        if actor.draft is None:
            self._turn.refuse("a model that ADK called unobserved")
        actor.response = llm_response
        return await self._each("after_model", callback_context=callback_context, llm_response=llm_response)

    async def run_on_model_error_callback(self, **kwargs: Any) -> Any:
        self._turn.require_running()
        return await self._each("on_model_error", **kwargs)

    async def run_before_tool_callback(self, **kwargs: Any) -> Any:
        use_of(self._turn, kwargs["tool"], original(kwargs["tool_context"])).args = kwargs["tool_args"]
        return await self._each("before_tool", **kwargs)

    async def run_after_tool_callback(self, **kwargs: Any) -> Any:
        use_of(self._turn, kwargs["tool"], original(kwargs["tool_context"])).response = kwargs["result"]
        return await self._each("after_tool", **kwargs)

    async def run_on_tool_error_callback(self, **kwargs: Any) -> Any:
        self._turn.require_running()
        return await self._each("on_tool_error", **kwargs)

    async def run_on_user_message_callback(self, *, user_message: Any, invocation_context: InvocationContext) -> Any:
        for plugin in self._having("on_user_message"):
            before = fingerprints(user_message)
            hook, inputs = plugin.run_on_user_message_callback, self._turn.opening_inputs
            message, step = await self._read_only(hook, invocation_context, inputs, user_message=user_message)
            if fingerprints(message or user_message) != before:
                self._turn.opening_inputs = step.scope.inputs
            if message is not None:
                return message
        return None

    async def run_before_run_callback(self, *, invocation_context: InvocationContext) -> Any:
        for plugin in self._having("before_run"):
            hook, inputs = plugin.run_before_run_callback, self._turn.opening or ()
            content, step = await self._read_only(hook, invocation_context, inputs)
            if content is not None:
                # ADK authors the reply that ends the run early "model".
                actor = Actor(BaseAgent(name="model"), (), draft=step.scope.inputs, draft_is_faked=True)
                self._turn.actors["model", None] = actor
                return content
        return None

    async def run_on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> Any:
        turn = self._turn
        for plugin in [] if turn.failure else self._having("on_event"):
            if not event.partial:
                events.record_content(turn, event)
            actor = turn.actors.get((event.author, event.branch))
            inputs = (actor.draft or ()) if event.partial and actor else turn.conversation.nodes_of(event)
            changed, step = await self._read_only(plugin.run_on_event_callback, invocation_context, inputs, event=event)
            turn.labels.suspect_edits()  # It may have kept an earlier event, which is the session's own object.
            if not event.partial:
                turn.event_inputs[event.id] = step.reads
            if changed is not None:
                return changed
        return None

    def _having(self, name: str) -> list[PluginManager]:
        """A manager for each plugin that has the hook, so that one plugin's reads stay apart from another's."""
        if not self.plugins:
            return []
        hook = f"{name}_callback"
        inherited = getattr(BasePlugin, hook)
        return [
            PluginManager([p]) for p in self.plugins if getattr(getattr(p, hook), "__func__", None) is not inherited
        ]

    async def _each(self, name: str, **kwargs: Any) -> Any:
        for plugin in self._having(name):
            result = await callbacks.observed(self._turn, name, getattr(plugin, f"run_{name}_callback"))(**kwargs)
            if result is not None:
                return result
        return None

    async def _read_only(self, hook: Any, invocation: InvocationContext, inputs: Iterable[str], **kwargs: Any) -> Any:
        step = Step(self._turn, invocation, Scope(self._turn.session, inputs))
        with step.running():
            result = await hook(invocation_context=invocation_view(step), **kwargs)
        step.commit()
        return result, step
