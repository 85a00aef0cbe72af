// The changes that a live page may ask its server for.

async function submitAct(event) {
  const form = event.target;
  event.preventDefault();
  if (!form.dataset.act || form.ariaBusy) return;
  const act = { kind: form.dataset.act };
  for (const input of form.querySelectorAll("input")) if (input.value) act[input.name] = input.type === "number" ? +input.value : input.value;
  const say = (className, textContent) => Object.assign(form.querySelector("output"), { className, textContent });
  form.ariaBusy = "true";
  say("", "Sending…");
  try {
    await ask("act", { method: "POST", body: JSON.stringify(act) });
    form.reset();
    say("won", "Done.");
    await update();
  } catch (error) {
    say("lost", error.message);
  } finally {
    form.ariaBusy = null;
  }
}

function actForm(kind, words, ...fields) {
  const form = make("form", { className: "fields" }, fields, make("button", { name: "act" }, words), make("output", {}));
  form.dataset.act = kind;
  return form;
}

function quarantineForm(index, named) {
  if (named === null && index === 0) return null;
  const agent = make("input", { type: "number", name: "agent", hidden: true, defaultValue: named ?? index });
  return named === null ? actForm("quarantine", "Quarantine it and its descendants", agent) : actForm("release", `Release agent ${named}`, agent);
}

function revealOffer() {
  const words = "Test tasks are hidden. Whatever you change after reading them is no longer tested fairly, so revealing them is recorded in the run as a look at the test split.";
  return [note(words), actForm("look", "Reveal the test tasks")];
}
