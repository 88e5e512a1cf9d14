// Everything on the page is built here, from elements and text nodes. No string is ever parsed as markup.

export const $ = (id) => document.getElementById(id);

// Characters that would be invisible or would reorder their neighbours.
const hidden = /((?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;
// Where a person approves what they read, even emoji joiners and odd spaces are spelled out.
const hiddenInExactText = /((?![\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

function spell(text, pattern) {
  const fragment = new DocumentFragment();
  text.split(pattern).forEach((part, i) => {
    if (i % 2 === 0) return fragment.append(part);
    const code = part.codePointAt(0).toString(16);
    fragment.append(el("span.escape", code.length > 4 ? `\\u{${code}}` : `\\u${code.padStart(4, "0")}`));
  });
  return fragment;
}

// el("a.row.current", {href}, ...children). Strings become text, arrays are flattened, and empty children skipped.
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child) fragment.append(typeof child === "string" ? spell(child.replaceAll("\r\n", "\n"), hidden) : child);
  }
  element.replaceChildren(fragment);
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const longestFormatted = 200_000;

// json indents JSON text token by token. Parsing it would round its numbers and drop repeated keys.
export function json(text) {
  const block = el("pre.json");
  const exact = (part) => spell(part, hiddenInExactText);
  if (text.length > longestFormatted || !isJSON(text)) return fill(block, exact(text));
  const tokens = text.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/gs);
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(Math.min(depth, 20));
  tokens.forEach((token, i) => {
    if ("{[".includes(token)) block.append(token, (depth++, "}]".includes(tokens[i + 1]) ? "" : newline()));
    else if ("}]".includes(token)) block.append((depth--, "{[".includes(tokens[i - 1]) ? "" : newline()), token);
    else if (token === ",") block.append(token, newline());
    else if (token === ":") block.append(": ");
    else block.append(el(tokens[i + 1] === ":" ? "span.key" : token[0] === '"' ? "span.string" : "span.literal", exact(token)));
  });
  return block;
}

export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export const count = (n, noun) => `${Number(n ?? 0).toLocaleString("en")} ${noun}${Number(n) === 1 ? "" : "s"}`;
export const clip = (text, limit) => (text.length > limit ? text.slice(0, limit).toWellFormed() + "…" : text);
export const time = (stamp) => stamp && new Date(stamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
export const verdictOf = (decision) => ({ VERDICT_ALLOW: "allow", VERDICT_ASK: "ask" })[decision.verdict] ?? "deny";
export const badge = (verdict) => el(`span.badge.${verdict}`, verdict);
export const place = (at) => at?.file && el("span.place", `${at.file}:${at.line}`);
export const link = (route) => "#" + new URLSearchParams(route);

// facts lists the pairs whose value is not empty.
export const facts = (pairs) =>
  el("dl", Object.entries(pairs).map(([name, value]) => value?.length !== 0 && value && [el("dt", name), el("dd", value)]));

// action shows all of a tool call or an HTTP request.
export function action({ call, http }) {
  if (!http) return json(call.argsJson || "{}");
  const head = [`${http.method} ${http.url}`, ...(http.headers ?? []).map(({ name, value }) => `${name}: ${value ?? ""}`)];
  const body = new TextDecoder().decode(Uint8Array.from(atob(http.body ?? ""), (byte) => byte.charCodeAt(0)));
  return [json(head.join("\n")), body && json(body)];
}

export const actionName = ({ call, http }) => (http ? `${http.method} request` : call?.tool);

export function report(error) {
  if (error.name === "AbortError") return;
  fill($("fault-text"), error.message);
  $("fault").hidden = false;
}
