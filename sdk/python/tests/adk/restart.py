"""One of two processes that share an engine's folder, a session database and an artifact folder."""

import asyncio
import json
import sys
from pathlib import Path

from adk.harness import POLICY, Chat, Tools, agent, call, isolated, sequence
from google.adk.artifacts import FileArtifactService
from google.adk.sessions import DatabaseSessionService
from google.adk.tools import ToolContext
from google.genai import types
from support import graph

import forebear


def approve(tool_context: ToolContext) -> str:
    """Approves."""
    tool_context.state["approval"] = {"b": 1, "a": (2.5, None)}
    return "approved"


async def fetch(tool_context: ToolContext) -> str:
    """Fetches."""
    await tool_context.save_artifact("page.txt", types.Part(text="a page"))
    return "fetched"


async def main(folder: Path, phase: str) -> None:
    forebear.configure(data=folder / "engine")
    forebear.instrument(adk=True)
    sessions = DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/sessions.db")
    if phase == "write":
        root = sequence(agent("history", [call("approve"), call("fetch")], "ok", tools=[approve, fetch]))
    else:
        both = {"tools": Tools().all}
        root = sequence(
            agent("history", [call("pay"), call("send")], "done", **both),
            isolated("state", [call("pay"), call("send")], "done", instruction="{approval}", **both),
            isolated("artifact", [call("pay"), call("send")], "done", instruction="{artifact.page.txt}", **both),
        )
    with forebear.session(policy=POLICY, id="kept", end_on_exit=False) as session:
        await Chat(root, sessions=sessions, artifacts=FileArtifactService(folder / "artifacts")).say()
        nodes = graph(session)
    await sessions.close()
    if phase == "read":
        # For each agent, the successes among its own calls and behind its reply.
        report: dict[str, object] = {"unattributed": sum(bool(node.origin) for node in nodes)}
        for name in ("history", "state", "artifact"):
            related = nodes.one("done", agent=name).ancestors() | {node for node in nodes if node.agent == name}
            report[name] = sorted(node.tool for node in related if node.evidence)
        print(json.dumps(report))


asyncio.run(main(Path(sys.argv[1]), sys.argv[2]))
