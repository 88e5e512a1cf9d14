import { latest, rpc } from "./api.js";
import { $, clip, count, el, fill, link } from "./dom.js";
import { markMatches } from "./graph.js";
import { pick } from "./inspector.js";

const work = latest();
const limit = 200;
let route = {};

export function queryFrom(next) {
  // An answer about one session or one place must not stay on show at another.
  if ($("answer").dataset.scope === "here" || ($("answer").dataset.scope === "session" && next.session !== route.session)) clear();
  route = next;
  const here = $("scope").querySelector("[value=here]");
  here.disabled = !route.decision && !route.node;
  fill(here, route.decision ? `From #${route.decision}` : route.node ? `From ${clip(route.node, 16)}` : "From here");
  if (here.disabled && here.selected) $("scope").value = "session";
}

function clear() {
  work();
  fill($("answer"));
  markMatches(new Set());
}

function viewpoint(scope) {
  const { session, decision, node } = route;
  if (scope === "all") return { allSessions: true };
  if (scope === "session") return { session };
  return decision ? { session, decisionId: decision } : { session, inputs: { ids: [node] } };
}

async function run() {
  const goal = $("goal").value.trim() || $("goal").placeholder;
  const scope = ($("answer").dataset.scope = $("scope").value);
  const signal = work();
  $("goal").value = goal;
  fill($("answer"), el("p.muted", "Running… ", el("button.quiet", { onclick: clear }, "Cancel")));
  try {
    const answer = await rpc("Monitor", "Query", { ...viewpoint(scope), goal, limit }, signal);
    const nodes = scope === "all" ? new Set() : await nodesIn(answer.rows ?? [], signal);
    fill($("answer"), table(answer, scope, nodes));
    markMatches(nodes);
  } catch (error) {
    if (error.name !== "AbortError") fill($("answer"), el("pre.error", error.message));
  }
}

const asID = (text) => (text[0] === '"' && text.length < 300 ? JSON.parse(text) : "");

async function nodesIn(rows, signal) {
  const ids = [...new Set(rows.flatMap((row) => (row.valuesJson ?? []).map(asID)))].filter(Boolean);
  const { nodes = [] } = await rpc("Monitor", "GetNodes", { session: route.session, ids, idsOnly: true }, signal);
  return new Set(nodes.map((node) => node.event.id));
}

function table({ columns = [], rows = [], truncated }, scope, nodes) {
  const unknown = rows.filter((row) => row.doubt).length;
  const cell = (text) => (nodes.has(asID(text)) ? el("button.chip", { onclick: () => pick(asID(text)) }, asID(text)) : clip(text, 400));
  const plain = columns.length === 0 && scope !== "all" && unknown === 0;
  const summary = plain ? String(rows.length > 0)
    : (truncated ? "The first " : "") + count(rows.length, "row") + (unknown ? `, ${unknown} unknown` : "");
  const header = [scope === "all" && "session", ...columns, unknown > 0 && "unknown because"].filter(Boolean);
  return [
    el("p.bar.muted", el("span", summary), el("button.quiet", { onclick: clear }, "Clear")),
    rows.length > 0 && !plain && el("table",
      el("thead", el("tr", header.map((name) => el("th", name)))),
      el("tbody", rows.map(({ session, valuesJson = [], doubt }) =>
        el(doubt ? "tr.unknown" : "tr",
          scope === "all" && el("td", el("a", { href: link({ session }) }, session)),
          valuesJson.map((text) => el("td", cell(text))),
          unknown > 0 && el("td", doubt))))),
  ];
}

$("query-form").onsubmit = (event) => {
  event.preventDefault();
  run();
};
$("goal").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  run();
};
