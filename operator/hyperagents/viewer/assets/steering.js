// The changes that a live page may ask its server for, and the steering that is in force.

// The answer to each form, by its place on the page. An update may redraw the form, and the answer must stay.
const answers = new Map();
let shownSteering = "";

function answerAt(place) {
  if (!answers.has(place)) answers.set(place, make("output", {}));
  return answers.get(place);
}

const withCommand = ({ words, command }) => present([words, command && make("code", { className: "command" }, command)]);

function forgetAnswers() {
  for (const output of [...answers.values(), ...document.querySelectorAll("output")]) output.replaceChildren();
}

async function submitAct(event) {
  const form = event.target;
  event.preventDefault();
  if (!form.dataset.act || form.ariaBusy) return;
  const act = { kind: form.dataset.act };
  for (const input of form.querySelectorAll("input")) if (input.value) act[input.name] = input.type === "number" ? +input.value : input.value;
  const output = form.querySelector("output") ?? answerAt("in-force");
  const say = (className, said) => Object.assign(output, { className }).replaceChildren(...withCommand(said));
  form.ariaBusy = "true";
  forgetAnswers();
  say("", { words: "Sending…" });
  try {
    const answer = await ask("act", { method: "POST", body: JSON.stringify(act) });
    await update();
    form.reset();
    say(answer.waits ? "still" : "won", answer);
  } catch (error) {
    say("lost", { words: sentence(error.message) });
  } finally {
    form.ariaBusy = null;
  }
}

function actForm(kind, words, fields, output) {
  const form = make("form", { className: "fields" }, fields, make("button", { name: "act" }, words), output);
  form.dataset.act = kind;
  return form;
}

const agentField = (index) => make("input", { type: "number", name: "agent", hidden: true, defaultValue: index });

function quarantineForm(index, named) {
  if (named === null && index === 0) return null;
  const [kind, words] = named === null ? ["quarantine", "Quarantine it and its descendants"] : ["release", `Release agent ${named}`];
  return actForm(kind, words, agentField(named ?? index), answerAt(`agent-${index}`));
}

function revealOffer() {
  const words = "Test tasks are hidden, because whatever you change after reading them is no longer tested fairly.";
  return [note(words), make("p", { className: "warning" }, state.steering.lookCost), actForm("look", "Reveal the test tasks", [], answerAt("look"))];
}

function inForce({ hints, quarantine, edits }) {
  const row = (words, form) => make("li", {}, make("span", {}, words), form);
  return present([
    hints.map(({ text, shown }) => row(`Hint: ${shown}`, actForm("unhint", "Withdraw", make("input", { type: "hidden", name: "text", value: text })))),
    quarantine.map((index) => row(["Agent ", link(index), " and its descendants are quarantined."], actForm("release", "Release", agentField(index)))),
    edits.map(({ name, parent, agent }) => row([`Your edit ${name}, of agent `, link(parent), agent === null ? ", waits to become an agent." : [", is agent ", link(agent), "."]])),
  ]);
}

function drawSteering() {
  const { wait, patience } = state.steering;
  if (shownSteering === (shownSteering = JSON.stringify(state.steering))) return;
  // A command to start the run is out of date once the run has started.
  if (!wait) for (const command of document.querySelectorAll("output .command")) command.parentElement.replaceChildren();
  byId("wait").replaceChildren(...(wait ? withCommand(wait) : []));
  byId("in-force").replaceChildren(...inForce(state.steering));
  byId("in-force").after(answerAt("in-force"));
  // The default shows unless the user is typing another value.
  document.querySelector("[name=patience]").defaultValue = patience ?? "";
}
