"""The decorator that checks a plain function before each call."""

import annotationlib
import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, cast, overload

from forebear.call import Call
from forebear.decision import Decision
from forebear.errors import Blocked, UnsupportedError
from forebear.scope import active_session
from forebear.sessions import Session
from forebear.steps import Steps, arun, run
from forebear.values import is_error, to_text


@overload
def guard[**P, R](function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def guard[**P, R](
    *, name: str | None = None, agent: str | None = None, ignore: Collection[str] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def guard(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    agent: str | None = None,
    ignore: Collection[str] = (),
) -> Any:
    """Checks each call of a function, with defaults filled in, and raises Blocked rather than run a refused one.

    The result, or the exception, is recorded and becomes an input of the caller's scope.

    Args:
        name: The tool's name in the policy. The default is the function's.
        agent: The agent's label. The default is the scope's.
        ignore: Parameters that are not data, such as a connection. `self` and `cls` are always left out.
    """
    if function is None:
        return lambda function: _wrap(function, name, agent, ignore)
    return _wrap(function, name, agent, ignore)


def _wrap(function: Callable[..., Any], name: str | None, agent: str | None, ignore: Collection[str]) -> Any:
    # An annotation may name what is defined later, or only for a type checker.
    signature = inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    tool = _Tool(name or function.__name__, agent, signature, frozenset(ignore))
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UnsupportedError(f"{tool.name} is a generator, which has no single result to record")
    if unknown := tool.ignore - tool.signature.parameters.keys():
        raise TypeError(f"{tool.name} has no parameter named {', '.join(sorted(unknown))}")

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        session = active_session()
        if session is None:
            return function(*args, **kwargs)
        call = run(tool.admit(session, args, kwargs))
        with call.raising_to(session.scope), call.running():
            result = function(*args, **kwargs)
            if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
                raise UnsupportedError(f"{tool.name} returned unfinished work, whose result cannot be recorded")
        run(call.returned(session.scope, result, error=is_error(result)))
        return result

    @functools.wraps(function)
    async def aguarded(*args: Any, **kwargs: Any) -> Any:
        session = active_session()
        if session is None:
            return await function(*args, **kwargs)
        call = await arun(tool.admit(session, args, kwargs))
        with call.raising_to(session.scope), call.running():
            result = await function(*args, **kwargs)
        await arun(call.returned(session.scope, result, error=is_error(result)))
        return result

    return aguarded if inspect.iscoroutinefunction(function) else guarded


@dataclass(frozen=True)
class _Tool:
    name: str
    agent: str | None
    signature: inspect.Signature
    ignore: frozenset[str]

    def admit(self, session: Session, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[Call]:
        arguments = self._arguments(args, kwargs)
        call = yield from session.authorize_steps(self.name, arguments, agent=self.agent)
        # The function gets the caller's own objects, which another task could have edited during the wait.
        if call.allowed and to_text(arguments) != call.args_json:
            call = replace(call, decision=Decision("deny", ("the arguments changed while they were being checked",)))
        if not call.allowed:
            call.refused(session.scope)
            raise Blocked(self.name, call.decision)
        return call

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, object]:
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments: dict[str, object] = {}
        for position, (name, value) in enumerate(bound.arguments.items()):
            if name in self.ignore or (position == 0 and name in ("self", "cls")):
                continue
            if self.signature.parameters[name].kind is not inspect.Parameter.VAR_KEYWORD:
                arguments[name] = value
            elif repeated := arguments.keys() & value.keys():
                raise TypeError(f"{self.name} got two arguments named {', '.join(sorted(repeated))}")
            else:
                arguments.update(cast(dict[str, object], value))
        return arguments
