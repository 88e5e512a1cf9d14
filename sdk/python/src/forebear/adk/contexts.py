"""The contexts that the application's code is handed: ADK's own, with each way to data recorded or refused."""

from collections.abc import Iterator, MutableMapping
from types import MappingProxyType
from typing import Any, NoReturn, cast

from google.adk.agents import InvocationContext
from google.adk.agents.context import Context
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.sessions import State

from forebear.adk.artifacts import ObservedArtifacts
from forebear.adk.step import Step

_UNOBSERVED = {
    "memory_service": "the memory service",
    "credential_service": "the credential service",
    "credential_by_key": "ADK credentials",
    "session_service": "using the session service from a tool or callback",
    "_custom_metadata": "a context's custom_metadata",
    "_get_events": "reading session.events",
    "model_copy": "copying the invocation context",
}


class _SessionState(MutableMapping[str, Any]):
    """`session.state`, which templates read by key. Jinja copies all of it, which would make every key an input."""

    def __init__(self, step: Step) -> None:
        self._step = step

    def __getitem__(self, key: str) -> Any:
        return self._step.state[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._step.state[key] = value

    def __delitem__(self, key: str) -> None:
        del self._step.state[key]

    def __iter__(self) -> Iterator[str]:
        self._step.turn.refuse("a Jinja template, or other code that copies all of session.state")

    def __len__(self) -> int:
        return len(self._step.state)


class _Session:
    def __init__(self, step: Step) -> None:
        self._step = step
        self.state = _SessionState(step)

    def __getattr__(self, name: str) -> Any:
        if name in ("id", "app_name", "user_id", "last_update_time"):
            return getattr(self._step.invocation.session, name)
        if name.startswith("__"):
            raise AttributeError(name)
        self._step.turn.refuse(f"reading session.{name} from a tool or callback")


class _Invocation:
    """Every context reaches its data through an InvocationContext, so this one stands in for it."""

    _step: Step

    def __init__(self, step: Step) -> None:
        vars(self).update(_step=step, session=_Session(step))

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._step.invocation, name, value)

    def __getattr__(self, name: str) -> Any:
        step = self._step
        value = getattr(step.invocation, name)
        if value is None:
            return None
        if name in _UNOBSERVED:
            step.turn.refuse(_UNOBSERVED[name])
        if name == "artifact_service":
            return ObservedArtifacts(step, value)
        if name == "user_content":
            step.require_open()
            opening = step.turn.task_inputs.get(step.invocation.isolation_scope or "", step.turn.opening)
            step.scope.consume(*opening or ())
        return value


def invocation_view(step: Step) -> InvocationContext:
    return cast(InvocationContext, _Invocation(step))


class ReadonlyView(ReadonlyContext):
    def __init__(self, step: Step) -> None:
        super().__init__(invocation_view(step))
        self._step = step

    @property
    def state(self) -> MappingProxyType[str, Any]:
        return MappingProxyType(self._step.state)


class StateView(Context):
    """A context with other state. It shares every other attribute with the original, so it sets the same route."""

    __slots__ = ("_state", "original")

    def __init__(self, original: Context, state: MutableMapping[str, Any], delta: dict[str, Any]) -> None:
        self.__dict__ = original.__dict__
        self.original = original
        self._state = State(cast(dict[str, Any], state), delta)


class ContextView(StateView):
    __slots__ = ("_invocation_context", "_step")

    def __init__(self, step: Step) -> None:
        assert step.context is not None
        super().__init__(step.context, step.state, {})
        self._invocation_context = invocation_view(step)
        self._step = step

    def get_invocation_context(self) -> InvocationContext:
        return self._invocation_context

    @property
    def parent_ctx(self) -> NoReturn:
        self._step.turn.refuse("Context.parent_ctx")

    async def run_node(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._step.turn.refuse("Context.run_node: dynamic nodes, and nodes used as tools")

    def request_confirmation(self, **kwargs: Any) -> NoReturn:
        self._step.turn.refuse("Context.request_confirmation: let the policy `ask` instead")

    def request_credential(self, auth_config: Any) -> NoReturn:
        self._step.turn.refuse("Context.request_credential")

    def get_auth_response(self, auth_config: Any) -> NoReturn:
        self._step.turn.refuse("Context.get_auth_response")

    def render_ui_widget(self, ui_widget: Any) -> NoReturn:
        self._step.turn.refuse("Context.render_ui_widget")


def original(context: Context) -> Context:
    return context.original if isinstance(context, StateView) else context
