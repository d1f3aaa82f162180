"use strict";

const form = document.getElementById("filters");
const subjects = [...document.querySelectorAll(".subject")];
const models = [...document.querySelectorAll(".model")];
const stuck = [...document.querySelectorAll("#stuck tr")];
const findingCount = document.querySelectorAll(".finding").length;

function tell(what, shown, total) {
  document.getElementById(`${what}-shown`).textContent =
    shown === total ? `${total}` : `${shown} of ${total}`;
  document.getElementById(`${what}-none`).hidden = shown > 0;
}

function filter() {
  const { namespace, rule, category, action, text } = Object.fromEntries(new FormData(form));
  const words = text.trim().toLowerCase();
  const narrowed = Boolean(rule || category || action);
  const matches = (wanted, value) => !wanted || wanted === value;
  const mentions = (element) => !words || element.textContent.toLowerCase().includes(words);
  const isChosen = ({ dataset }) =>
    matches(rule, dataset.rule) && matches(category, dataset.category) && matches(action, dataset.action);

  const withFindings = new Set();
  let shown = 0;
  for (const subject of subjects) {
    const before = shown;
    const here = matches(namespace, subject.dataset.namespace);
    const named = mentions(subject.querySelector("h3"));
    for (const finding of subject.querySelectorAll(".finding")) {
      finding.hidden = !(here && isChosen(finding) && (named || mentions(finding)));
      shown += !finding.hidden;
    }
    subject.hidden = shown === before;
    if (!subject.hidden) withFindings.add(`${subject.dataset.namespace} ${subject.dataset.object}`);
  }
  tell("findings", shown, findingCount);

  for (const section of document.querySelectorAll(".bugs")) {
    for (const bug of section.querySelectorAll(".bug")) {
      const named = [...bug.querySelectorAll("p")].some(mentions);
      for (const item of bug.querySelectorAll("li")) {
        const here = matches(namespace, item.dataset.namespace);
        item.hidden = !(here && isChosen(bug) && (named || mentions(item)));
        if (!item.hidden) withFindings.add(`${item.dataset.namespace} ${item.dataset.object}`);
      }
      bug.hidden = !bug.querySelector("li:not([hidden])");
    }
    section.hidden = !section.querySelector(".bug:not([hidden])");
  }

  for (const row of stuck) {
    row.hidden = narrowed || !(matches(namespace, row.dataset.namespace) && mentions(row));
  }
  if (stuck.length) tell("stuck", stuck.filter((row) => !row.hidden).length, stuck.length);

  // A rule, a category or an action leaves the models that have such a finding, on themselves or on a route.
  for (const model of models) {
    const flagged = [model, ...model.querySelectorAll("figure")].some((each) =>
      withFindings.has(`${model.dataset.namespace} ${each.dataset.object}`),
    );
    const chosen = flagged || (!narrowed && mentions(model));
    model.hidden = !(chosen && matches(namespace, model.dataset.namespace));
  }
  tell("models", models.filter((model) => !model.hidden).length, models.length);
}

for (const link of document.querySelectorAll("[data-choose]")) {
  link.addEventListener("click", () => {
    form.elements.namespace.value = link.dataset.choose;
    filter();
  });
}
form.addEventListener("input", filter);
form.addEventListener("change", filter);
form.addEventListener("submit", (event) => event.preventDefault());
// A browser restores the form's values on a reload.
window.addEventListener("pageshow", filter);
form.hidden = false;
