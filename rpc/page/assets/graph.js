// Draws what the server laid out: cards in HTML, over edges in SVG.
import { $, count, el, fill, svg } from "./dom.js";

const viewport = $("graph");
let drawing, canvas, frame, cards = new Map(), scale = 1;

const readable = 0.7;
export const tooWide = ({ width }) => width * readable > viewport.clientWidth;

export function draw(next, onPick) {
  drawing = next;
  cards = new Map();
  canvas = undefined;
  if (!drawing?.nodes.length) return fill(viewport, el("p.empty", drawing ? "This session has no messages." : ""));
  const edges = drawing.edges.toSorted((a, b) => !!a.onPath - !!b.onPath).flatMap(edge);
  canvas = el(`div.canvas.${drawing.nodes.find((node) => !node.id)?.role ?? ""}`,
    svg("svg", { width: drawing.width, height: drawing.height, "aria-hidden": "true" }, ...edges),
    drawing.nodes.map((node) => card(node, onPick)));
  frame = el("div.frame", canvas);
  fill(viewport, frame);
  // Shrink only as far as text stays readable, and only if that brings the whole width or all of it into view.
  zoom(fitting() >= 0.8 ? fitting() : Math.max(readable, Math.min(1, viewport.clientWidth / drawing.width)));
  const last = drawing.nodes.findLast((node) => !node.aside) ?? drawing.nodes.at(-1);
  cards.get(last.id).scrollIntoView({ block: "center", inline: "center" });
}

function card(node, onPick) {
  const kind = node.id ? [`role-${node.role}`, node.failed && "failed"] : ["action"];
  const classes = ["button", "node", ...kind, node.onPath && "on-path", node.aside && "aside", node.cut && "cut"];
  const label = !node.id ? node.role : node.role !== "tool" ? (node.agent ?? node.role) : node.failed ? "failed" : "result";
  const button = el(classes.filter(Boolean).join("."), { onclick: () => onPick(node.id), title: node.condition ?? "" },
    el("span.line", el("span.role", label), el("strong", node.tool), el("span.id", node.id)),
    el(node.tool && node.role !== "tool" ? "span.text.code" : "span.text", node.text),
    node.condition && el("code.condition", node.condition));
  const { x, y, width, height } = node.box;
  Object.assign(button.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  button.dataset.node = node.id;
  cards.set(node.id, button);
  return button;
}

// An edge leaves the foot of one card and enters the head of the next, by way of the layout's bends.
function edge({ from, to, route, onPath, skipped }) {
  const [source, target] = [drawing.nodes[from], drawing.nodes[to]];
  const bends = route.slice(1, -1);
  const toward = (box, point) => {
    const middle = box.x + box.width / 2;
    return middle + Math.max(-0.35 * box.width, Math.min(0.35 * box.width, (point.x - middle) / 3));
  };
  const start = { x: toward(source.box, bends[0] ?? route.at(-1)), y: source.box.y + source.box.height };
  const end = { x: toward(target.box, bends.at(-1) ?? route[0]), y: target.box.y - 6 };
  // Bends alternate between the gaps and the rows of cards. Only a row has to be passed in a straight line.
  const passes = bends.filter((_, i) => i % 2 === 1).flatMap(({ x, y }) => [{ x, y: y - 27 }, { x, y: y + 27 }]);
  const points = [start, ...passes, end];
  const curve = points.map(({ x, y }, i) => {
    if (i === 0) return `M${x},${y}`;
    const halfway = (points[i - 1].y + y) / 2;
    return `C${points[i - 1].x},${halfway} ${x},${halfway} ${x},${y}`;
  });
  const classes = ["edge", onPath && "on-path", skipped && "skipping", (source.aside || target.aside) && "aside"];
  const group = svg("g", { class: classes.filter(Boolean).join(" ") },
    svg("path", { class: "line", d: curve.join(" ") }),
    svg("path", { class: "head", d: `M${end.x - 4},${end.y - 1} h8 l-4,7 z` }));
  if (skipped) {
    const at = bends[bends.length >> 1] ?? start;
    group.append(svg("text", { x: at.x, y: at.y + 4 }, count(skipped, "more message")));
  }
  return group;
}

export function select(id) {
  for (const [key, button] of cards) button.classList.toggle("selected", key === id);
  cards.get(id)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

export function markMatches(ids) {
  for (const [key, button] of cards) button.classList.toggle("match", ids.has(key));
}

const fitting = () => Math.min(1, viewport.clientWidth / drawing.width, viewport.clientHeight / drawing.height);

function zoom(to) {
  if (!canvas) return;
  const centre = (scrolled, seen, all) => (scrolled + seen / 2) / all;
  const x = centre(viewport.scrollLeft, viewport.clientWidth, viewport.scrollWidth);
  const y = centre(viewport.scrollTop, viewport.clientHeight, viewport.scrollHeight);
  scale = Math.max(0.02, Math.min(to, 2));
  canvas.style.transform = `scale(${scale})`;
  Object.assign(frame.style, { width: `${Math.floor(drawing.width * scale)}px`, height: `${Math.floor(drawing.height * scale)}px` });
  viewport.scrollTo(x * viewport.scrollWidth - viewport.clientWidth / 2, y * viewport.scrollHeight - viewport.clientHeight / 2);
}

$("zoom-in").onclick = () => zoom(scale * 1.25);
$("zoom-out").onclick = () => zoom(scale / 1.25);
$("zoom-fit").onclick = () => canvas && zoom(fitting());
viewport.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoom(scale * Math.exp(-event.deltaY / 300));
}, { passive: false });
viewport.onpointermove = (event) => {
  if (event.pointerType === "mouse" && event.buttons === 1) viewport.scrollBy(-event.movementX, -event.movementY);
};
