"""Every way in which Forebear stops a call."""

from forebear.decision import Decision


class ForebearError(Exception):
    """The base of the SDK's errors. Unless its own description says otherwise, the call in question did not run."""


class EngineError(ForebearError):
    """The engine could not be started or reached, timed out, or refused a request."""

    def __init__(self, message: str, code: str = "unavailable") -> None:
        super().__init__(message)
        self.code = code
        """A Connect error code, such as `unauthenticated` or `deadline_exceeded`."""


class TooLargeError(EngineError):
    """A request was over the engine's limit on size."""


class ResultTooLargeError(ForebearError):
    """A tool did run, but the engine cannot store its result, which is therefore withheld from the caller."""


class PolicyError(ForebearError):
    """A policy or a query could not be read or compiled."""


class NoSessionError(ForebearError):
    """Checked code ran outside any session."""


class UnsupportedError(ForebearError):
    """A path that cannot be observed or checked was refused. The message names it."""


class Blocked(ForebearError):
    """The policy did not allow a guarded function or an HTTP request."""

    def __init__(self, tool: str, decision: Decision) -> None:
        super().__init__(tool, decision)
        self.tool = tool
        self.decision = decision

    def __str__(self) -> str:
        return self.decision.blocked_text(self.tool)
