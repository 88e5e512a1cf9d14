// The address says what is on show: #session=S&decision=N, #session=S&node=ID, or #view=approvals.
import { hasToken, latest, post, rpc, setToken } from "./api.js";
import { refreshApprovals } from "./approvals.js";
import { $, count, fill, link, report, verdictOf } from "./dom.js";
import { draw, tooWide } from "./graph.js";
import { pick, showVerdict } from "./inspector.js";
import { listDecisions, listSessions, markCurrent } from "./lists.js";
import { queryFrom } from "./query.js";

const firstLimit = 40;
const lastLimit = 640;
const work = latest();
let listed; // The session whose decisions are in the list.
let signedIn = false;

const currentRoute = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function showOnly(id) {
  for (const view of ["sign-in", "explorer", "approvals"]) $(view).hidden = view !== id;
  $("to-sessions").ariaCurrent = id === "explorer" ? "page" : null;
  $("to-approvals").ariaCurrent = id === "approvals" ? "page" : null;
}

async function navigate() {
  const signal = work();
  const route = currentRoute();
  if (route.token || !signedIn) return start();
  $("fault").hidden = true;
  if (route.view === "approvals") {
    showOnly("approvals");
    return refreshApprovals();
  }
  showOnly("explorer");
  if (!route.session) {
    const sessions = await listSessions();
    route.session = (sessions.find((session) => session.denialCount) ?? sessions[0])?.id;
    if (!route.session) return showVerdict(undefined, undefined, {});
  }
  if (route.session !== listed || !(route.decision || route.node)) {
    const decisions = await listDecisions(route.session);
    listed = route.session;
    const notable = decisions.find(({ decision }) => verdictOf(decision) !== "allow") ?? decisions[0];
    if (notable && !route.decision && !route.node) route.decision = notable.decision.id;
  }
  signal.throwIfAborted();
  history.replaceState(null, "", link(route));
  $("to-sessions").href = link(route);
  markCurrent(route);
  queryFrom(route);
  await show(route, firstLimit, signal, { opening: true });
}

async function show(route, limit, signal, { opening } = {}) {
  const { session, node, decision } = route;
  $("explorer").ariaBusy = "true";
  const [view, stored] = await Promise.all([
    post("page/view", { session, node, decision: Number(decision ?? 0), limit }, signal),
    decision && rpc("Monitor", "GetDecision", { session, id: decision }, signal),
  ]).catch((error) => {
    if (!signal.aborted) present(route, {}); // The last verdict must not stand under this one's address.
    throw error;
  });
  // Among many parallel branches the path would run off the screen, so it is first shown alone.
  if (opening && tooWide(view.drawing) && view.drawing.nodes.some((node) => node.onPath)) return show(route, 1, signal);
  present(route, view, stored?.decision);
  $("graph-more").hidden = view.drawing.shown < limit || view.drawing.shown === view.drawing.total || limit >= lastLimit;
  $("graph-more").onclick = () => show(route, Math.max(limit * 2, firstLimit), work()).catch(report);
  if (node) await pick(node);
}

function present({ session, node, decision }, view, stored) {
  const { drawing } = view;
  const subject = node ? `Ancestry of ${node}` : decision ? `Ancestry of decision #${decision}` : "Newest messages";
  const part = drawing?.shown < drawing?.total ? `${drawing.shown} of ` : "";
  fill($("graph-caption"), drawing && `${subject} · ${part}${count(drawing.total, "message")}`);
  $("graph-more").hidden = true;
  draw(drawing, pick);
  showVerdict(session, stored, view);
  $("explorer").ariaBusy = "false";
}

async function start() {
  const { token, ...route } = currentRoute();
  if (token) {
    setToken(token);
    history.replaceState(null, "", link(route));
  }
  try {
    const { identity } = await rpc("Admin", "GetIdentity", {});
    fill($("identity"), identity.tenant === "default" ? identity.principal : `${identity.principal} · ${identity.tenant}`);
  } catch (error) {
    fill($("sign-in-fault"), hasToken() && error.message);
    setToken("");
    showOnly("sign-in");
    return $("token").focus();
  }
  signedIn = true;
  $("views").hidden = false;
  $("sign-out").hidden = !hasToken();
  await Promise.all([navigate(), (route.session || route.view) && listSessions(), pollApprovals()]);
}

// A caller who may not list approvals, or a lost connection, is reported on opening that view.
const pollApprovals = () => signedIn && !document.hidden && refreshApprovals().catch(() => {});
setInterval(pollApprovals, 3000);

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  setToken($("token").value.trim());
  $("token").value = "";
  start().catch(report);
};
$("sign-out").onclick = () => {
  setToken("");
  location.reload();
};
$("dismiss").onclick = () => ($("fault").hidden = true);
$("refresh").onclick = () => Promise.all([listSessions(), listed ? listDecisions(listed) : navigate()]).catch(report);
$("session-filter").oninput = () => listSessions().catch(report);
$("blocked-only").onchange = () => listed && listDecisions(listed).catch(report);
addEventListener("hashchange", () => navigate().catch(report));
start().catch(report);
