"""What the SDK's tests share: a server of their own, and a view of what the engine holds."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import forebear
from forebear import engine

ROWS = 10_000

# No mail may follow a fetched page, a payment needs its approval and happens once, and a refund needs a person.
POLICY = """
allow :- call(tool, _), tool != "wipe".
deny("mail after a web page") :- call("send_email", _), output(_, "fetch_page", _, _).
approved(id) :- result(_, "approve", a, _), id = a.id.
deny("not approved") :- call("pay", p), !approved(p.id).
deny("already paid") :- call("pay", p), granted(_, "pay", earlier), earlier.id = p.id.
ask("refunds need a person") :- call("refund", _).
"""


def python(script, **env):
    """Starts a script in a process of its own, with `forebear` imported."""
    source = Path(forebear.__file__).parent.parent
    return subprocess.Popen(
        [sys.executable, "-c", "import forebear\n" + script],
        env={**os.environ, "PYTHONPATH": str(source), **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


class Server:
    """A `forebear serve` that a test owns."""

    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder = folder
        self.flags = flags
        self.url = "http://127.0.0.1:0"
        self.start()
        self.agent_token = (folder / "agent.token").read_text().strip()
        self.admin_token = (folder / "admin.token").read_text().strip()

    def start(self) -> None:
        address = self.url.removeprefix("http://")
        flags = [f"--data={self.folder}", f"--listen={address}", "--until-stdin-closes", "--log-level=warn"]
        self.process = subprocess.Popen(
            [engine.binary(), "serve", *flags, *self.flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()

    def use(self, **options: Any) -> None:
        forebear.configure(
            **{"url": self.url, "token": self.agent_token, "approver_token": self.admin_token, **options}
        )

    def command(self, *args: str, input: str = "") -> str:
        """Runs a `forebear` command against this server, as its administrator."""
        env = {"FOREBEAR_URL": self.url, "FOREBEAR_TOKEN": self.admin_token}
        return subprocess.run(
            [engine.binary(), *args], env=env, input=input, check=True, capture_output=True, text=True
        ).stdout


@dataclass(eq=False)
class Node:
    id: str
    role: str
    agent: str
    text: str
    tool: str = ""
    args: Any = None
    evidence: bool = False
    origin: str = ""
    parents: list[Node] = field(default_factory=list, repr=False)

    def ancestors(self) -> set[Node]:
        found: set[Node] = set()
        unvisited = list(self.parents)
        while unvisited:
            if (node := unvisited.pop()) not in found:
                found.add(node)
                unvisited += node.parents
        return found


class Graph(list[Node]):
    def one(self, text: str = "", **fields: object) -> Node:
        """The only node whose text contains `text` and that has these fields."""
        found = [n for n in self if text in n.text and all(getattr(n, k) == v for k, v in fields.items())]
        assert len(found) == 1, f"{len(found)} nodes match {text!r} {fields} in {self}"
        return found[0]


def graph(session: forebear.Session) -> Graph:
    """The session's nodes as a policy sees them."""

    def rows(goal: str) -> list[dict[str, Any]]:
        return session.query(goal, limit=ROWS)

    nodes = {row["id"]: Node(**row) for row in rows("message(id, role, agent, text)")}
    for row in rows("parent(id, other)"):
        nodes[row["id"]].parents.append(nodes[row["other"]])
    for row in rows("output(id, tool, args, _)"):
        nodes[row["id"]].tool, nodes[row["id"]].args = row["tool"], row["args"]
    for row in rows("result(id, _, _, _)"):
        nodes[row["id"]].evidence = True
    for row in rows("unattributed(id, origin)"):
        nodes[row["id"]].origin = row["origin"]
    return Graph(nodes.values())
