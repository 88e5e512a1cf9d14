import { latest, rpc } from "./api.js";
import { $, actionName, badge, clip, count, el, fill, link, report, verdictOf } from "./dom.js";

const sessionWork = latest();
const decisionWork = latest();
let current = {};

// page appends a page of rows to a list, with a button for the next. It returns the page's items.
async function page(list, source, token = "") {
  const { items, next } = await source.fetch(token);
  if (!token) fill(list);
  list.querySelector(".more")?.remove();
  list.append(...items.map((item) => el("li", source.row(item))));
  if (next) {
    const onclick = ({ target }) => {
      target.disabled = true;
      page(list, source, next).catch(report).finally(() => (target.disabled = false));
    };
    list.append(el("li.more", el("button.quiet", { onclick }, "Load more")));
  }
  if (!list.children.length) list.append(el("li.empty", source.empty));
  markCurrent(current);
  return items;
}

// A trace's sessions are named by its path, whose end tells more than its start.
const tail = (id) => (id.length > 30 && id.includes("/") ? "…" + id.slice(id.lastIndexOf("/")) : id);

export function listSessions() {
  const signal = sessionWork();
  const part = $("session-filter").value.trim().toLowerCase();
  return page($("sessions"), {
    empty: part ? "No session matches." : "No sessions yet.",
    async fetch(pageToken) {
      const items = [];
      do {
        const reply = await rpc("Monitor", "ListSessions", { pageToken, pageSize: part ? 1000 : 100 }, signal);
        items.push(...(reply.sessions ?? []).filter(({ id }) => id.toLowerCase().includes(part)));
        pageToken = reply.nextPageToken;
      } while (pageToken && items.length < 100);
      return { items, next: pageToken };
    },
    row: ({ id, nodeCount, decisionCount, denialCount }) =>
      el("a.row", { href: link({ session: id }), title: id },
        el("span.line", el("strong", tail(id)), denialCount && el("span.denials", `${Number(denialCount).toLocaleString("en")} denied`)),
        el("span.muted", `${count(nodeCount, "message")} · ${count(decisionCount, "decision")}`)),
  });
}

export function listDecisions(session) {
  const signal = decisionWork();
  const verdicts = $("blocked-only").checked ? ["VERDICT_DENY", "VERDICT_ASK"] : [];
  return page($("decisions"), {
    empty: verdicts.length ? "Every call was allowed." : "No decisions.",
    async fetch(pageToken) {
      const reply = await rpc("Monitor", "ListDecisions", { session, verdicts, pageToken, pageSize: 50, newestFirst: true }, signal);
      return { items: reply.decisions ?? [], next: reply.nextPageToken };
    },
    row(stored) {
      const { id, reasons } = stored.decision;
      return el("a.row", { href: link({ session, decision: id }) },
        el("span.line", badge(verdictOf(stored.decision)), el("strong", actionName(stored)), el("span.muted.number", `#${id}`)),
        el("span.muted", clip(reasons?.[0].text ?? stored.call?.argsJson ?? stored.http?.url ?? "", 120)));
    },
  });
}

export function markCurrent(route) {
  current = route;
  const targets = [link({ session: route.session }), link({ session: route.session, decision: route.decision })];
  for (const row of document.querySelectorAll("#lists a.row")) {
    row.ariaCurrent = targets.includes(row.getAttribute("href")) ? "true" : null;
  }
}
