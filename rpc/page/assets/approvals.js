import { rpc } from "./api.js";
import { $, action, actionName, badge, count, el, facts, fill, link, place, time } from "./dom.js";

// A card never moves or vanishes while the queue is on show, or a click meant for one call could approve another.
const cards = new Map();
const states = {
  APPROVAL_STATE_APPROVED: "Approved", APPROVAL_STATE_USED: "Approved", APPROVAL_STATE_REJECTED: "Rejected", APPROVAL_STATE_EXPIRED: "Expired",
};

export async function refreshApprovals() {
  const { approvals = [], nextPageToken } = await rpc("Approval", "ListApprovals", { pageSize: 100 });
  $("pending").hidden = approvals.length === 0;
  fill($("pending"), `${approvals.length}${nextPageToken ? "+" : ""}`);
  if ($("approvals").hidden) {
    cards.clear();
    return fill($("approval-cards"));
  }
  for (const approval of approvals.filter(({ id }) => !cards.has(id))) {
    cards.set(approval.id, card(approval));
    $("approval-cards").append(cards.get(approval.id));
  }
  $("no-approvals").hidden = cards.size > 0;
  for (const [id, element] of cards) {
    if (!element.classList.contains("settled") && !approvals.some((approval) => approval.id === id)) close(element, "No longer pending");
  }
}

function close(element, outcome) {
  element.classList.add("settled");
  for (const control of element.querySelectorAll("button, input")) control.disabled = true;
  fill(element.querySelector(".outcome"), outcome);
}

function inputs({ session, inputs: { ids = [], prefixCount = 0 } = {} }) {
  const shown = ids.slice(-12);
  const others = prefixCount + ids.length - shown.length;
  return [others > 0 && `${count(others, "earlier input")}, and `, ...shown.map((node) => [el("a", { href: link({ session, node }) }, node), " "])].filter(Boolean);
}

function card(approval) {
  const { id, session, decisionId, reasons = [] } = approval;
  const note = el("input", { type: "text", placeholder: "Note (optional)", ariaLabel: "Note" });
  const settle = async (approve) => {
    try {
      const reply = await rpc("Approval", "SettleApproval", { id, approve, note: note.value });
      close(element, states[reply.approval.state]);
      await refreshApprovals();
    } catch (error) {
      fill(element.querySelector(".outcome"), el("span.error", error.message));
    }
  };
  const element = el("article.card",
    el("h3.title", badge("ask"), el("span", actionName(approval)),
      el("a.why", { href: link(decisionId ? { session, decision: decisionId } : { session }) }, "See why")),
    reasons.map(({ text, position }) => el("p", text, " ", place(position))),
    action(approval),
    facts({
      Session: session, Inputs: inputs(approval), Agent: approval.agent, "Asked by": approval.requester, Expires: time(approval.expires),
    }),
    el("div.settle", note,
      el("button.reject", { onclick: () => settle(false) }, "Reject"),
      el("button.primary.approve", { onclick: () => settle(true) }, "Approve")),
    el("p.outcome", { role: "status" }));
  return element;
}
