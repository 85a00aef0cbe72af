// What opens beside the page: an agent, a trial, or the diff between two agents. Each gives a title, tags and a body.

const LISTED_AT_ONCE = 10;

function agentNamed(index) {
  if (!state.agents[index]) throw new Error(`this run has no agent ${index}`);
  return state.agents[index];
}

function testFacts(index) {
  const { verdict } = state;
  if (verdict?.difference == null || ![0, verdict.generation].includes(index)) return [];
  const interval = `${signed(verdict.difference)} on the seed (${signed(verdict.low)} to ${signed(verdict.high)})`;
  const score = fact("Test score", fixed(index ? verdict.bestScore : verdict.seedScore), `${count(verdict.tasks)} tasks`);
  return [score, index > 0 && fact("Verdict", verdict.inWords, interval)];
}

// Two agents' scores may rest on different tasks, so the difference comes from the tasks that they share.
// Each split has its own difference, since an edit is aimed at train tasks.
function againstParent(sheet, shared) {
  if (!shared.length) return null;
  const change = shared.reduce((sum, { after, before }) => sum + after - before, 0) / shared.length;
  return fact(`Against its parent on ${sheet.replace("/", ", ")}`, signed(change), `on the ${count(shared.length)} ${shared.length === 1 ? "task" : "tasks"} that both tried`);
}

function splitFact([where, score, scored, invalid, pasted, withoutPasted]) {
  const without = pasted < scored ? `; ${fixed(withoutPasted)} without those` : "";
  return fact(where, fixed(score), `${count(scored)} tasks${invalid ? `, ${count(invalid)} invalid` : ""}${pasted ? `, ${count(pasted)} pasted into its files${without}` : ""}`);
}

// The versions are those of the section Editors.
function editorsOf({ madeBy, editor, editorFrom }) {
  const version = (digest) => make("code", {}, digest);
  const whose = editorFrom === null ? "its parent's editor" : ["the editor of agent ", link(editorFrom)];
  return [madeBy && ["Made by ", whose, ", version ", version(madeBy), ". "], editor && editor !== madeBy && ["Its own editor is version ", version(editor), ". "]];
}

function summary(index, agent, shared) {
  const parent = state.agents[agent.parent];
  const changes = state.sheets.map((sheet) => againstParent(sheet, shared.filter((each) => each.sheet === sheet)));
  const splits = agent.scores.map(splitFact);
  const barred = agent.quarantinedWith;
  return [
    make("dl", { className: "facts" }, agent.score !== null && fact(state.scoreName, fixed(agent.score), agent.scoreBasis), testFacts(index), splits, changes),
    note(
      agent.inheritsFrom === null ? state.standings[agent.standing][1] : ["It solves tasks just as agent ", link(agent.inheritsFrom), " does."],
      ` Cost: ${agent.spend}. `,
      parent && ["Parent: ", link(agent.parent), ". "],
      agent.children.length > 0 && ["Children: ", agent.children.map((child, n) => [n > 0 && ", ", link(child)]), ". "],
      editorsOf(agent),
      barred !== null && barred !== index && ["It is quarantined as a descendant of ", link(barred), "."],
    ),
    [agent.message, agent.dropped && `Not kept: ${agent.dropped}`].map((head) => head && listing("message", { head })),
    make(
      "div",
      { className: "actions unprinted" },
      index > 0 && agent.hasFiles && make("a", { className: "button", href: `#diff-0-${index}` }, "Compare with the seed"),
      isLive && quarantineForm(index, barred),
    ),
  ];
}

function draftTasks({ tasks, tried }) {
  const titles = ["Task", "Expected", "Answer", "Parent", "Draft"];
  const row = ({ id, inputs, label, answer, feedback, parentScore, score, pasted }) => [
    make("td", { className: "wide" }, gist(inputs, 200), small(id)),
    [gist(label, 200), gist(isEmpty(answer) ? feedback : answer, 200), fixed(parentScore), pasted ? "pasted" : fixed(score)].map((text, n) => make("td", { title: titles[n + 1] }, text || "–")),
  ];
  const head = make("thead", {}, make("tr", {}, titles.map((each) => make("th", {}, each))));
  return [
    tasks.length > 0 && make("table", { className: "stacks" }, head, make("tbody", {}, tasks.map((task) => make("tr", {}, row(task))))),
    tasks.length < tried && note("This report had no room for the other tasks. For all: hyperagents view RUN"),
  ];
}

function draftOf({ number, isKept, diff, result }) {
  const parents = result?.parentScore == null ? "" : `, its parent ${fixed(result.parentScore)}`;
  const outcome = !result ? "unfinished" : !result.tried ? "no score" : `${fixed(result.score)} on ${count(result.counted)} train tasks${parents}`;
  const pasted = result?.tried - result?.counted;
  const tags = [result?.fixed > 0 && tag("won", `Fixed ${count(result.fixed)}`), result?.broke > 0 && tag("lost", `Broke ${count(result.broke)}`), pasted > 0 && tag("lost", `Pasted ${count(pasted)}`), isKept && tag("meta", "Kept")];
  return make(
    "details",
    { className: "draft" },
    make("summary", {}, `Draft ${number}: ${outcome}`, tags.map((each) => each && [" ", each])),
    result && [note(`Cost: ${result.spend}, as part of the edit's.`, pasted > 0 && " Tasks whose text it pasted into its files do not count in its score."), !isEmpty(result.problem) && listing("problem", result.problem)],
    isEmpty(diff) ? note("It has its parent's files.") : listing("changes", diff, DIFF_LINES),
    result && draftTasks(result),
  );
}

function editOf(index, agent, { why, notes, diff, drafts, transcript }) {
  const unmade = agent.inherited ? `It is ${agent.inherited}.` : agent.added && `A person added it, as ${agent.added}.`;
  const unsaid = unmade || "The editor gave no reason.";
  const whole = listing("transcript", transcript, TRANSCRIPT_LINES, `logs RUN ${index}`);
  return [
    heading("Why"),
    isEmpty(why) ? note(unsaid) : [listing("why", why, [], `logs RUN ${index}`), note("The editor's last words. The diff shows what it did.")],
    !isEmpty(notes) && [heading("Notes for later editors"), listing("notes", notes, [], `logs RUN ${index}`)],
    heading("Diff against its parent"),
    agent.editorFrom !== null && agent.hasFiles && note("This is its own edit. ", make("a", { href: `#diff-${agent.parent}-${index}` }, "The whole difference"), " includes any change of editor."),
    isEmpty(diff) ? note("No change is recorded.") : listing("diff", diff, DIFF_LINES, `diff RUN ${index}`),
    drafts.length > 0 && [heading("What it tried first"), note("These trials count in no score. Each diff is against the parent."), drafts.map(draftOf)],
    !isEmpty(transcript) && make("details", {}, make("summary", {}, "Transcript of the edit"), whole),
  ];
}

// The agent's train and validation tasks, each with its own score and its parent's.
async function tasksTried(index, parent) {
  const sheets = state.sheets.filter((sheet) => !isTest(sheet));
  const tried = await Promise.all(
    sheets.map(async (sheet) => {
      const { tasks, columns } = await getSheet(sheet);
      const [after, before] = [index, parent].map((agent) => columns.find(({ key }) => key === String(agent))?.scores ?? []);
      return after.map((score, position) => ({ sheet, position, task: tasks[position], after: score, before: before[position] }));
    }),
  );
  const change = ({ after, before }) => Math.abs(after - (before ?? after));
  // By position next, so that a short list has some of every domain and split.
  return tried.flat().filter(({ after }) => after !== null).sort((a, b) => change(b) - change(a) || a.position - b.position);
}

async function taskRow({ sheet, position, task, before, after }, index, parent) {
  const sides = [[index, after, `Agent ${index}`]];
  if (parent !== null) sides.unshift([parent, before, `Parent ${parent}`]);
  const trials = await Promise.all(sides.map(async ([agent, score]) => score != null && (await get(`trial/${sheet}/${agent}/${position}`))?.[0]));
  const expected = trials.find((trial) => trial && !isEmpty(trial.expected))?.expected;
  const answers = sides.map(([agent, score, title], side) => {
    const trial = trials[side];
    const opens = score != null && make("a", { href: trialHash(sheet, agent, position) }, `scored ${+score.toFixed(3)}`);
    return make("td", { title }, (trial && gist(isEmpty(trial.answer) ? trial.feedback : trial.answer, 200)) || "–", small(opens));
  });
  const name = make("td", { className: "wide" }, task.brief, small(`${task.id} · ${sheet.replace("/", ", ")}`));
  return make("tr", {}, name, make("td", { title: "Expected" }, expected ? gist(expected, 200) : "–"), answers);
}

async function taskList(title, className, tasks, index, parent) {
  if (!tasks.length) return null;
  const titles = ["Task", "Expected", parent !== null && `Parent ${parent}`, `Agent ${index}`].filter(Boolean);
  const body = make("tbody", {});
  let listed = 0;
  const extend = async () => {
    const next = tasks.slice(listed, (listed += LISTED_AT_ONCE));
    body.append(...(await Promise.all(next.map((task) => taskRow(task, index, parent)))));
    more.hidden = listed >= tasks.length;
  };
  const more = button("Show more", () => extend().catch((error) => more.replaceWith(note(sentence(error.message)))));
  await extend();
  const head = make("thead", {}, make("tr", {}, titles.map((each) => make("th", {}, each))));
  return make("div", { className }, make("h4", {}, `${title} ${count(tasks.length)}`), make("table", { className: "stacks" }, head, body), more);
}

async function agentPanel(index) {
  const agent = agentNamed(index);
  const { parent } = agent;
  const [edit, tried] = await Promise.all([index > 0 && get(`edit/${index}`), tasksTried(index, parent)]);
  // A child that changed only the editor has its parent's trials, so there is nothing to compare.
  const isEditorOnly = agent.inheritsFrom !== null;
  const shared = tried.filter(({ before }) => before != null);
  const groups = [
    ["Won", "won", shared.filter(({ after, before }) => after > before)],
    ["Lost", "lost", shared.filter(({ after, before }) => after < before)],
    ["Still wrong", "still", shared.filter(({ after, before }) => after === before && isWrong(after))],
    ["Wrong", "still", tried.filter(({ after, before }) => before == null && isWrong(after))],
  ];
  const lists = await Promise.all(groups.map((group) => taskList(...group, index, parent)));
  const compared = parent === null ? "" : `, ${count(shared.length)} of them in common with its parent`;
  return {
    title: index ? `Agent ${index}` : "Agent 0, the seed",
    tags: [
      tag(agent.standing, state.standings[agent.standing][0]),
      state.best === index && tag("best", "Best"),
      agent.quarantinedWith !== null && tag("lost", "Quarantined"),
      agent.added && tag("meta", "Added by a person"),
      agent.inherited && tag("meta", `Inherited: ${agent.inherited}`),
      agent.hinted && tag("meta", "Given a hint"),
      agent.changedMetaAgent && tag("meta", isEditorOnly ? "Changed only its editor" : "Changed its editor"),
      shared.length > 0 && !isEditorOnly && groups.slice(0, 2).map(([title, tone, tasks]) => tag(tasks.length ? tone : "", `${title} ${count(tasks.length)}`)),
    ],
    body: [
      summary(index, agent, isEditorOnly ? [] : shared),
      edit && (agent.hasFiles || !["Pending", "Editing", "Interrupted"].includes(agent.standing)) && editOf(index, agent, edit),
      tried.length > 0 && [heading("Tasks"), note(isEditorOnly ? "These are its parent's trials." : `It was scored on ${count(tried.length)} train and validation tasks${compared}. A task that it tried more than once counts by its mean.`), lists],
    ],
  };
}

const TURNS = { system: "System", user: "User", agent: "Agent", call: "Agent calls", result: "Result", error: "Error", "user's call": "User calls" };

function conversationOf({ turns, leftOut, ending, cut, state }) {
  const turn = ({ kind, text }) => make("li", { className: `turn-${kind.replace(/\W+/g, "-")}` }, small(TURNS[kind]), listing("said", text));
  return [
    heading("Conversation"),
    make("ol", { className: "conversation" }, turns.map(turn)),
    leftOut > 0 && note(`This report had no room for the other ${count(leftOut)} turns. For all: hyperagents view RUN`),
    ending && note(ending),
    cut && note(tag("cut", "Cut"), " ", sentence(cut)),
    !isEmpty(state) && [heading("Final state"), listing("state", state)],
  ];
}

function whyFree({ earlierRun, isReused }) {
  return earlierRun ? `reused from the run ${earlierRun}` : isReused && "reused from an agent with the same task files";
}

function trialOf(trial, command) {
  const texts = { answer: "Answer", given: "As the agent gave it", expected: "Expected", feedback: "Feedback", fault: "Fault" };
  const calls = !isEmpty(trial.calls) && listing("calls", trial.calls, TRANSCRIPT_LINES, command);
  return [
    make(
      "dl",
      { className: "facts" },
      fact("Score", fixed(trial.score), [trial.valid === false && "the answer is invalid", trial.isPasted && "the task is pasted into the agent's files"].filter(Boolean).join("; ")),
      trial.spend && fact("Cost", trial.spend, whyFree(trial)),
      trial.seconds !== null && fact("Time", `${trial.seconds.toFixed(1)} s`),
      Object.entries(trial.metrics).map(([name, value]) => fact(name, value)),
    ),
    Object.entries(texts).map(([name, title]) => !isEmpty(trial[name]) && [heading(title), listing(name, trial[name], [], command)]),
    trial.conversation && conversationOf(trial.conversation),
    calls && (trial.conversation ? make("details", {}, make("summary", {}, "The agent's calls"), calls) : [heading("Calls"), calls]),
    !isEmpty(trial.graderCalls) && [heading("The grader's calls"), listing("graderCalls", trial.graderCalls, TRANSCRIPT_LINES, command)],
  ];
}

function imagesOf(urls) {
  if (!urls) return note("This report had no room for its images. For all: hyperagents view RUN");
  return urls.map((src, number) => make("img", { src, className: "task-image", alt: `Image ${number + 1} of the task` }));
}

async function trialPanel(sheet, key, position) {
  if (isTest(sheet) && !state.showsTest) throw new Error("test tasks are hidden");
  const { tasks, columns } = await getSheet(sheet);
  const [task, column] = [tasks[position], columns.find((each) => each.key === key)];
  if (column?.scores[position] == null) throw new Error("this run has no such trial");
  const trials = await get(`trial/${sheet}/${key}/${position}`);
  const missing = trials ? "The archive has no record of it." : "This report had no room for the rest. For every trial: hyperagents view RUN";
  return {
    title: `${column.title} on ${task.id}`,
    tags: [tag("", sheet.replace("/", ", "))],
    body: [
      column.agent !== null && note(make("a", { href: `#agent-${column.agent}` }, `Open agent ${column.agent}`)),
      heading("Input"),
      listing("input", task.input),
      task.hasImages && imagesOf(await get(`images/${sheet}/${position}`)),
      !trials?.length && note(`It scored ${fixed(column.scores[position])}. ${missing}`),
      trials?.map((trial, repeat) => [heading(trials.length > 1 ? `Try ${repeat + 1} of ${trials.length}` : "Result"), trialOf(trial)]),
    ],
  };
}

async function changedFiles(first, second) {
  const lacking = [first, second].find((index) => !agentNamed(index).hasFiles);
  if (lacking !== undefined) return note(`Agent ${lacking} has no files of its own.`);
  const { agents, files } = await get(isLive ? `files/${first}/${second}` : "files");
  const noRoom = () => note(`This report had no room for it. For all: hyperagents diff RUN ${first} ${second}`);
  if (!agents[first] || !agents[second]) return noRoom();
  const [before, after] = [first, second].map((index) => new Map(Object.entries(agents[index])));
  const paths = [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path));
  if (!paths.length) return note("They have the same files.");
  return paths.sort().map((path) => {
    const [old, now] = [files[before.get(path)], files[after.get(path)]];
    const change = !old ? "new" : !now ? "deleted" : old.kind !== now.kind && `was a ${old.kind}, is a ${now.kind}`;
    const head = old?.text === null || now?.text === null ? null : diffOf(old?.text ?? "", now?.text ?? "");
    return [heading([path, " ", change && tag("", change)]), head === null ? noRoom() : head && listing("diff", { head }, DIFF_LINES.slice(1))];
  });
}

async function diffPanel(first, second) {
  const choice = (name, chosen) => {
    const options = Object.entries(state.agents).filter(([, agent]) => agent.hasFiles).map(([index, agent]) => {
      const role = +index === state.best ? ", the best" : +index === 0 ? ", the seed" : "";
      return new Option(`Agent ${index}${role}: ${agent.scoreInWords || "no score"}`, index, false, +index === chosen);
    });
    return make("label", {}, name, make("select", { name }, options));
  };
  const onchange = ({ currentTarget: { elements } }) => openPanel(`#diff-${elements.From.value}-${elements.To.value}`);
  const form = make("form", { className: "fields", onchange }, choice("From", first), choice("To", second));
  return { title: `From agent ${first} to agent ${second}`, body: [form, await changedFiles(first, second)] };
}
