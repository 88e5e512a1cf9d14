"""Reads back what the engine holds, for tests to assert on."""

from dataclasses import dataclass, field
from typing import Any

import forebear

ROWS = 10_000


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
    parents: list["Node"] = field(default_factory=list, repr=False)

    def ancestors(self) -> set["Node"]:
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
