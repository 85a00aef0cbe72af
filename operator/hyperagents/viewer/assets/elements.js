// Builds elements. What agents and data wrote enters only as text nodes, through `make`.

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const DIFF_LINES = [[/^(diff --git|\+\+\+ |--- )/, "heading"], [/^@@/, "hunk"], [/^\+/, "added"], [/^-/, "removed"]];
const TRANSCRIPT_LINES = [[/^## [\w ]{1,30}$/, "role heading"]];

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function make(tag, { title, ...properties }, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  // In a stacked table on a phone, a cell shows its column's title.
  if (title) element.dataset.title = title;
  element.append(...present(children));
  return element;
}

const note = (...words) => make("p", { className: "note" }, words);
const tag = (className, words) => make("span", { className: `tag ${className}` }, words);
const link = (index) => make("a", { href: `#agent-${index}` }, index);
const small = (words) => make("small", {}, words);
const heading = (words) => make("h3", {}, words);
const button = (words, onclick, properties = {}) => make("button", { type: "button", onclick, ...properties }, words);
const fact = (name, value, remark) => make("div", {}, make("dt", {}, name), make("dd", {}, value, small(remark)));
const fixed = (score) => score?.toFixed(3) ?? "–";
const signed = (change) => (change < 0 ? "" : "+") + fixed(change);
const count = (number) => number.toLocaleString("en");
const sentence = (words) => words[0].toUpperCase() + words.slice(1).replace(/\.?$/, ".");
const isEmpty = ({ head, cut }) => !head && !cut;
const gist = ({ head, cut }, most) => (cut || head.length > most ? `${head.slice(0, most)}…` : head);

// Neighbouring lines of one kind share an element, so that a long text opens quickly.
function lines(text, kinds) {
  const runs = [];
  for (const line of text ? text.replace(/\n$/, "").split("\n") : []) {
    const className = kinds.find(([pattern]) => pattern.test(line))?.[1] ?? "";
    if (runs.at(-1)?.className === className) runs.at(-1).text += `${line}\n`;
    else runs.push({ className, text: `${line}\n` });
  }
  return runs.map(({ className, text }) => make("span", { className }, text));
}

// `command` prints all of a text that was cut.
function listing(id, { head, cut, tail }, kinds = [], command = "view RUN") {
  const gap = cut > 0 && make("span", { className: "cut" }, `${count(cut)} characters are left out. For all: hyperagents ${command}`);
  return make("pre", { className: id, tabIndex: 0 }, lines(head, kinds), gap, lines(tail, kinds));
}

// Redraws an element, and moves the focus to whatever replaces the element that had it.
function keepingFocus(element, redraw) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  const identity = (node) => node.getAttribute("href") ?? node.getAttribute("name");
  redraw();
  if (!focused || focused.isConnected || !identity(focused)) return;
  const next = [...element.querySelectorAll("a, button, select")].find((node) => identity(node) === identity(focused));
  next?.focus({ preventScroll: true });
}

// Makes `node` the one stop for Tab among those in `group`.
function rove(group, node) {
  for (const other of group.querySelectorAll('[tabindex="0"]')) other.setAttribute("tabindex", -1);
  node.setAttribute("tabindex", 0);
}

// A browser may forbid storage, and the page works without it.
function remembered(key, value) {
  try {
    if (value) localStorage.setItem(`hyperagents-${key}`, value);
    return localStorage.getItem(`hyperagents-${key}`);
  } catch {
    return value;
  }
}
