"use strict";
// Opens an agent beside the page. What agents and data wrote enters only as text nodes, through `make`.

const root = document.documentElement;
const dialog = document.getElementById("agent");
const tree = document.getElementById("tree");
const DIFF_LINES = [[/^(diff --git|\+\+\+ |--- )/, "heading"], [/^@@/, "hunk"], [/^\+/, "added"], [/^-/, "removed"]];
const TRANSCRIPT_LINES = [[/^## \w+$/, "role heading"]];
let unpacked;

function agents() {
  const unpack = () => {
    const bytes = Uint8Array.from(atob(document.getElementById("details").textContent), (c) => c.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  };
  return (unpacked ??= unpack());
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat(2)) if (child || child === 0) element.append(child);
  return element;
}

const note = (...words) => make("p", { className: "note" }, ...words);
const tag = (className, words) => make("span", { className: `tag ${className}` }, words);
const link = (index) => make("a", { href: `#agent-${index}` }, index);
const small = (words) => make("small", {}, words);
const fixed = (score) => score?.toFixed(3) ?? "–";
const count = (number) => number.toLocaleString("en");
const tone = (title, total) => title.toLowerCase() + (total ? "" : " none");
const tally = (title, tasks) => tag(tone(title, tasks.count), `${title} ${count(tasks.count)}`);
const fact = (name, value, remark) => make("div", {}, make("dt", {}, name), make("dd", {}, value, small(remark)));

function summary(agent, parent) {
  const change = agent.score - parent?.score;
  const compared = agent.score !== null && parent?.score != null;
  return [
    make(
      "dl",
      { className: "facts" },
      fact("Score", fixed(agent.score), compared && `${change < 0 ? "" : "+"}${fixed(change)} on its parent`),
      agent.scores.map(({ where, score, scored, invalid }) =>
        fact(where, fixed(score), `${count(scored)} tasks${invalid ? `, ${count(invalid)} invalid` : ""}`),
      ),
    ),
    agent.message && make("pre", { tabIndex: 0 }, make("span", {}, agent.message)),
    note(
      parent ? ["Parent: ", link(agent.parent), ". "] : "",
      agent.children.length ? ["Children: ", ...agent.children.flatMap((i, n) => [n ? ", " : "", link(i)]), ". "] : "",
      `Cost: ${agent.spend}.`,
    ),
  ];
}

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

function listing(id, { head, cut, tail }, kinds, command, ifEmpty) {
  if (!head && !cut) return note(ifEmpty);
  const words = `${count(cut)} characters are left out to keep this page small. For all: hyperagents ${command}`;
  const gap = cut ? make("span", { className: "cut" }, words) : "";
  return make("pre", { id, tabIndex: 0 }, lines(head, kinds), gap, lines(tail, kinds));
}

function changedTasks(title, { count: total, rows, named }, index, parent) {
  const cell = (...content) => make("td", {}, ...content);
  const answer = ({ score, answer }) => cell(answer || "–", small(`scored ${+score.toFixed(3)}`));
  const labelled = rows.some((row) => row.expected);
  const titles = ["Task", labelled && "Expected", `Parent ${parent}`, `Agent ${index}`].filter(Boolean);
  const body = rows.map((row) => {
    const task = cell(row.input, small(`${row.id} · ${row.where}`));
    return make("tr", {}, task, labelled && cell(row.expected), answer(row.before), answer(row.after));
  });
  const unnamed = total - rows.length - named.length;
  return make(
    "div",
    { className: tone(title, total) },
    make("h4", {}, `${title} ${count(total)}`),
    total > 0 && make("table", {}, make("tr", {}, titles.map((each) => make("th", {}, each))), body),
    named.length > 0 && note(`Also ${named.join(", ")}${unnamed ? ` and ${count(unnamed)} more` : ""}.`),
    named.length > 0 && note(`For any of them: hyperagents logs RUN ${index} --task ID`),
  );
}

function edit(index, agent) {
  const { tasks, parent } = agent;
  const same = tasks && tasks.shared - tasks.won.count - tasks.lost.count;
  const met = tasks && `Both met ${count(tasks.shared)} tasks, and scored the same on ${count(same)}.`;
  return [
    make("h3", {}, "Diff"),
    listing("diff", agent.diff, DIFF_LINES, `diff RUN ${index}`, "No change is recorded."),
    make("h3", {}, "Transcript of the edit"),
    listing("transcript", agent.transcript, TRANSCRIPT_LINES, `logs RUN ${index}`, "No model call is recorded."),
    make("h3", {}, "Tasks against its parent"),
    note(met || "They share no scored task."),
    tasks && [changedTasks("Won", tasks.won, index, parent), changedTasks("Lost", tasks.lost, index, parent)],
  ].flat();
}

async function follow() {
  const all = location.hash.startsWith("#agent-") ? await agents() : {};
  const index = Number(/^#agent-(\d+)$/.exec(location.hash)?.[1]);
  const agent = all[index];
  if (!agent) return dialog.close();
  const title = make(
    "div",
    {},
    make("h2", { id: "agent-title" }, index ? `Agent ${index}` : "Agent 0, the seed"),
    tag(agent.outcome, agent.outcome),
    root.dataset.best === String(index) && tag("best", "Best"),
    agent.changedMetaAgent && tag("meta", "Changed its meta agent"),
    agent.tasks && [tally("Won", agent.tasks.won), tally("Lost", agent.tasks.lost)],
  );
  const close = make("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const body = make("div", { className: "body" }, summary(agent, all[agent.parent]), index ? edit(index, agent) : "");
  dialog.replaceChildren(make("article", {}, make("header", {}, title, close), body));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  close.focus();
}

// The tree is one stop for Tab. Within it left leads to the parent, right to a child, and up and down along a column.
const nodeOf = (index) => tree?.querySelector(`a[href="#agent-${index}"]`);

function middleOf(node) {
  const { x, y, width, height } = node.getBBox();
  return { x: x + width / 2, y: y + height / 2 };
}

async function walk(event) {
  const from = event.target.closest("a");
  if (!from || !event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
  event.preventDefault();
  const all = await agents();
  const here = document.activeElement.closest("#tree a") ?? from;
  const agent = all[here.getAttribute("href").replace("#agent-", "")];
  const start = middleOf(here);
  const nearest = (sign) =>
    [...tree.querySelectorAll("a")]
      .map((node) => ({ node, ...middleOf(node) }))
      .filter(({ x, y }) => Math.abs(x - start.x) < 1 && (y - start.y) * sign > 1)
      .sort((a, b) => (a.y - b.y) * sign)[0]?.node;
  const moves = {
    ArrowLeft: () => nodeOf(agent.parent),
    ArrowRight: () => nodeOf(agent.children[0]),
    ArrowUp: () => nearest(-1),
    ArrowDown: () => nearest(1),
  };
  const next = moves[event.key]();
  if (!next) return;
  for (const node of tree.querySelectorAll('a[tabindex="0"]')) node.setAttribute("tabindex", -1);
  next.setAttribute("tabindex", 0);
  next.focus();
}

nodeOf(root.dataset.best || 0)?.setAttribute("tabindex", 0);
tree?.addEventListener("keydown", walk);
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.addEventListener("close", () => history.replaceState(null, "", location.href.split("#")[0]));
document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.style.colorScheme = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
});
addEventListener("hashchange", follow);
follow();
