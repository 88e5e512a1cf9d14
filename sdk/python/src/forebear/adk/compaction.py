"""A summary depends on every message that it was made from."""

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.apps.base_events_summarizer import BaseEventsSummarizer
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.events import Event

from forebear.adk.content import content_of, parts_of
from forebear.adk.labels import union
from forebear.adk.model import model_scope, require_observable_client
from forebear.adk.prompt import require_nodes
from forebear.adk.turn import Turn, frame
from forebear.scope import Scope


def with_observed_summarizer(app: App) -> App:
    config = app.events_compaction_config
    if config is None:
        return app
    config = config.model_copy(update={"summarizer": _ObservedSummarizer(config.summarizer)})
    return app.model_copy(update={"events_compaction_config": config})


class _ObservedSummarizer(BaseEventsSummarizer):
    def __init__(self, summarizer: BaseEventsSummarizer | None) -> None:
        self._summarizer = summarizer

    async def maybe_summarize_events(self, *, events: list[Event]) -> Event | None:
        at = frame.get()
        assert at is not None
        turn = at.turn  # Looked up here, because an AgentTool's child inherits its parent's summarizer.
        inputs = union(require_nodes(turn, part) for event in events for part in parts_of(content_of(event)))
        summarizer = self._summarizer or _default_summarizer(turn)
        if isinstance(summarizer, LlmEventSummarizer):
            require_observable_client(turn, summarizer._llm)
        scope = Scope(turn.session, inputs)
        with model_scope(turn, scope):
            summary = await summarizer.maybe_summarize_events(events=events)
        if summary is not None:
            turn.event_inputs[summary.id] = scope.inputs
        return summary


def _default_summarizer(turn: Turn) -> BaseEventsSummarizer:
    """As ADK's: the root agent's model, or else that of an agent that has run."""
    agents = [actor.agent for actor in turn.actors.values()]
    for agent in [*(agent.root_agent for agent in agents[:1]), *reversed(agents)]:
        if isinstance(agent, LlmAgent):
            return LlmEventSummarizer(llm=agent.canonical_model)
    turn.refuse("compaction with no summarizer and no LlmAgent to take a model from")
