"""Random teams, against an oracle: every message holds a unique word, so a request's text says what is in it."""

import itertools
import random
import re

import pytest
from adk.harness import Chat, call, content, sequence
from google.adk.agents import LlmAgent, LoopAgent, ParallelAgent
from google.adk.models import BaseLlm, LlmResponse
from support import graph

WORD = re.compile(r"w\d+w")


@pytest.mark.parametrize("seed", range(12))
async def test_a_reply_depends_on_exactly_what_its_request_held(session, seed):
    rng, serial = random.Random(seed), itertools.count()
    shown: dict[str, set[str]] = {}

    def word() -> str:
        return f"w{next(serial)}w"

    def look() -> str:
        """Looks."""
        return word()

    class Model(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            said = word()
            shown[said] = set(WORD.findall(str([message.parts for message in llm_request.contents])))
            yield LlmResponse(content=content([said, *(call("look") for _ in range(rng.choice([0, 0, 1, 2])))]))

    def thin(callback_context, llm_request):
        if rng.random() < 0.5:
            kept = [message for message in llm_request.contents if rng.random() < 0.7]
            llm_request.contents = rng.sample(kept, len(kept))

    def team(depth: int):
        name = f"agent{next(serial)}"
        if depth == 0 or rng.random() < 0.3:
            return LlmAgent(
                name=name,
                model=Model(model="random"),
                tools=[look],
                include_contents=rng.choice(["default", "default", "none"]),
                instruction="Go on.",
                static_instruction=rng.choice([None, "Be brief."]),
                before_model_callback=rng.choice([None, None, thin]),
            )
        members = [team(depth - 1), team(depth - 1)]
        if rng.random() < 0.5:
            return ParallelAgent(name=name, sub_agents=members)
        return LoopAgent(name=name, sub_agents=members, max_iterations=1)

    chat = Chat(sequence(team(2)))
    for _ in range(3):
        await chat.say(word())

    replies = [node for node in graph(session) if node.role == "assistant"]
    assert {node.text: set(WORD.findall(" ".join(p.text for p in node.parents))) for node in replies} == shown
