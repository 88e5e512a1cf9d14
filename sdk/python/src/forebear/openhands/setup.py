"""Connects an analyzer to a conversation."""

import contextlib

from openhands.sdk import BaseConversation, LocalConversation
from openhands.sdk.security.confirmation_policy import ConfirmRisky, NeverConfirm
from openhands.sdk.security.risk import SecurityRisk

from forebear.approval import Approver
from forebear.errors import EngineError, ForebearError, UnsupportedError
from forebear.openhands import saved
from forebear.openhands.analyzer import DEFAULT_POLICY, ForebearSecurityAnalyzer, find_analyzer
from forebear.openhands.binding import Binding, binding_of
from forebear.policy import Policy, PolicyLike
from forebear.scope import find_scope
from forebear.sessions import Session
from forebear.steps import run


def install(
    conversation: BaseConversation,
    analyzer: ForebearSecurityAnalyzer | None = None,
    *,
    policy: PolicyLike | None = None,
    session: Session | None = None,
    approver: Approver | None = None,
) -> ForebearSecurityAnalyzer:
    """Checks the conversation from now on, and has it pause on a HIGH risk if it never paused before.

    Args:
        analyzer: The default is the one that the conversation has, as after a resume, or else a new one.
        policy: Short for an analyzer with this policy.
        session: A session to record in and check against, in place of one for this conversation alone.
        approver: Settles an `ask` that reaches the tool without `resolve_confirmation`, as a sub-agent's does.
    """
    if not isinstance(conversation, LocalConversation):
        raise UnsupportedError(f"a {type(conversation).__name__} runs its tools out of Forebear's sight")
    if analyzer is not None and policy is not None:
        raise ForebearError("give an analyzer or a policy, not both")
    present = find_analyzer(conversation.state.security_analyzer)
    if policy is not None:
        analyzer = ForebearSecurityAnalyzer(policy=policy)
    analyzer = analyzer or present or ForebearSecurityAnalyzer()

    binding = connect(conversation, analyzer, session)
    if approver is not None:
        binding.session.approver = approver
    if analyzer is not present:
        conversation.set_security_analyzer(analyzer)
    if isinstance(conversation.state.confirmation_policy, NeverConfirm):
        conversation.set_confirmation_policy(ConfirmRisky(threshold=SecurityRisk.HIGH, confirm_unknown=True))
    binding.refuse_unchecked_routes()
    # A faulty policy is reported now. An engine that is down denies each action until it is back.
    with contextlib.suppress(EngineError):
        run(binding.session.open_steps())
    return analyzer


def connect(conversation: LocalConversation, analyzer: ForebearSecurityAnalyzer, session: Session | None) -> Binding:
    has_own_policy = analyzer.policy is not None and analyzer.installed != "shared session"
    if session is not None and has_own_policy and analyzer.policy != session.policy:
        raise ForebearError("the analyzer and the session have different policies: give the policy to one of them")
    if session is None and not has_own_policy and (scope := find_scope()) is not None:
        session = scope.session
    binding = binding_of(conversation)
    if binding is not None and binding.analyzer is analyzer and session in (None, binding.session):
        return binding

    if session is not None:
        # The copy keeps a resumed conversation under the same policy when no session surrounds it.
        analyzer.policy, analyzer.config, analyzer.installed = session.policy, session.config_json, "shared session"
    else:
        if analyzer.installed is None:
            analyzer.policy, analyzer.installed = analyzer.policy or Policy.load(DEFAULT_POLICY), "own session"
        # The saved session may be shared with other conversations, whose policy a new analyzer must not replace.
        restored = analyzer is find_analyzer(conversation.state.security_analyzer)
        id = (restored and saved.read(conversation.state).session) or f"openhands-{conversation.id}"
        session = Session(analyzer.policy, config=analyzer.config, id=id, end_on_exit=False)
    if binding is not None:
        run(binding.flush())
    saved.update(conversation.state, session=session.id)
    return Binding(conversation, session, analyzer.agent_id, analyzer.context, analyzer)
