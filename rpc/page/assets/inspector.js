// The right-hand panel: why a call got its verdict, and any one message in full.
import { latest, rpc } from "./api.js";
import { $, action, actionName, badge, count, el, facts, fill, isJSON, json, link, place, report, time, verdictOf } from "./dom.js";
import { select } from "./graph.js";

const messageWork = latest();
let session, hops = [];

function showTab(name) {
  for (const tab of ["verdict", "message"]) {
    $(tab).hidden = tab !== name;
    $(`${tab}-tab`).ariaSelected = String(tab === name);
  }
}
$("verdict-tab").onclick = () => showTab("verdict");
$("message-tab").onclick = () => showTab("message");

const nodeButton = (id) => el("button.chip", { onclick: () => pick(id) }, id);

export function showVerdict(inSession, stored, { why }) {
  session = inSession;
  hops = (why?.causes ?? []).flatMap((cause) => cause.paths ?? []).flatMap((path) => path.hops);
  messageWork();
  fill($("message"), el("p.empty", "Pick a message in the graph."));
  showTab("verdict");
  if (!stored) return fill($("verdict"), el("p.empty", "Pick a decision to see why it got its verdict."));
  const { decision } = stored;
  // What was stored is always shown: an approval, for one, settles a call outside the policy's rules.
  const explained = new Set(why?.causes.map((cause) => cause.reason));
  const others = (decision.reasons ?? []).filter(({ text }) => !explained.has(text));
  fill($("verdict"),
    el("h2.title", badge(verdictOf(decision)), el("span", actionName(stored)), el("span.muted.number", `#${decision.id}`)),
    action(stored),
    others.map(({ text, position }) => el(`section.cause.${verdictOf(decision)}`, el("h3", text), place(position))),
    why?.causes.map(cause),
    facts({
      Agent: stored.agent, Caller: stored.caller, Time: time(stored.time), Approval: decision.approvalId,
      Shadow: stored.shadow && badge(verdictOf(stored.shadow)), Context: stored.contextJson && json(stored.contextJson),
    }));
}

const effects = { deny: "Denied", ask: "Needs approval", allow: "Allowed", warn: "Warning", suggest: "Suggestion" };

function cause({ effect, reason, summary = [], proof = [], paths = [] }, index) {
  return el(`section.cause.${effect}`,
    el("h3", reason || effects[effect]),
    el("p.muted", reason && effects[effect], reason && proof[0]?.place && " · ", place(proof[0]?.place)),
    summary.map((sentence) => el("p.summary", sentence)),
    paths.length > 0 && [el("h4", "How it reached the call"), paths.map(({ hops }) => el("ol.path", hops.map(hop)))],
    proof.length > 0 && el("details.proof", { open: index === 0 }, el("summary", el("h4", "Proof")), steps(proof)));
}

function hop({ skipped, node, role, agent, tool, text, condition, rule, place: at }) {
  return [
    skipped > 0 && el("li.skipped.muted", count(skipped, "more message")),
    el(condition ? "li.source" : "li",
      el("span.line", nodeButton(node), el("strong", (role === "tool" && tool) || agent || role), el("span.muted", text || (tool && `calls ${tool}`))),
      condition && satisfies({ condition, rule, place: at })),
  ];
}

const satisfies = ({ condition, rule, place: at }) =>
  el("div.satisfies", el("code", condition), el("span.muted", "in ", el("code", rule), " · ", place(at)));

const marks = { true: "✓", false: "✗", unknown: "?", untried: "·" };

// A condition that is settled by one rule with the same head would say the same thing twice.
const merged = (step) => (step.steps?.length === 1 && step.steps[0].text === step.text && !step.values && !step.note ? step.steps[0] : step);

const steps = (list) =>
  el("ul.steps", list.map(merged).map((step) =>
    el(`li.${step.truth}`,
      el("span.mark", { title: step.truth }, marks[step.truth]),
      el("div",
        el(step.is_rule ? "code.rule" : "code", step.text), " ", step.is_rule && place(step.place), step.node && nodeButton(step.node),
        step.values?.map(({ name, text }) => el("div.muted.value", el("code", `${name} = ${text}`))),
        step.note && el("div.muted", step.note),
        step.steps && steps(step.steps)))));

// pick shows a message, or the verdict for the empty id, which is the action's.
export async function pick(id) {
  select(id);
  if (!id) return showTab("verdict");
  try {
    const { nodes } = await rpc("Monitor", "GetNodes", { session, ids: [id], parentLimit: 24 }, messageWork());
    fill($("message"), nodes ? message(nodes[0]) : el("p.empty", "There is no such message."));
    showTab("message");
  } catch (error) {
    report(error);
  }
}

function message({ event, writer, recorded, parentCount = 0 }) {
  const inputs = event.inputs?.ids ?? [];
  const roles = new Map(hops.filter((hop) => hop.node === event.id && hop.condition).map((hop) => [hop.rule + hop.condition, hop]));
  const text = event.text ?? "";
  return [
    el("h2.title", el(`span.badge.role-${event.role}`, event.role), el("span", event.id), event.error && el("span.badge.deny", "failed")),
    roles.size > 0 && [el("h4", "Its part in this verdict"), [...roles.values()].map(satisfies)],
    event.tool && [el("h4", "Result of ", el("code", event.tool)), json(event.argsJson || "{}")],
    text && [el("h4", "Text"), /^\s*[{[]/.test(text) && isJSON(text) ? json(text) : el("div.prose", text)],
    event.calls?.map((call) => [el("h4", "Calls ", el("code", call.tool)), action({ call })]),
    facts({
      Inputs: [parentCount > inputs.length && `${count(parentCount - inputs.length, "earlier input")}, and `, ...inputs.map(nodeButton)].filter(Boolean),
      Agent: event.agent, Origin: event.origin, Writer: writer, Recorded: time(recorded), Metadata: event.metadataJson && json(event.metadataJson),
    }),
    el("a.button", { href: link({ session, node: event.id }) }, "Show its ancestry"),
  ];
}
