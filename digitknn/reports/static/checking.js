// Checking a batch: accepting and correcting its rows, keeping those edits, and saving the CSV.

const byId = (id) => document.getElementById(id);
const { id, columns, records } = JSON.parse(byId("batch").textContent);
const rows = [...document.querySelectorAll(".row")];
const doubts = rows.filter((row) => row.matches(".unsure"));
const fieldOf = (row) => row.querySelector("input");

// ---- The edits: the text of each record that a person has accepted or typed, by its index.

const STORAGE_KEY = `digitknn-checked-${id}`;
let checked = {};
let isSaved = true;
const isChecked = (row) => row.dataset.record in checked;

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    byId("not-kept").hidden = false; // it is turned off, or full
  }
}

function loadEdits() {
  withStorage((storage) => (checked = JSON.parse(storage.getItem(STORAGE_KEY)) ?? {}));
  rows.forEach(showRow);
  showProgress();
}

// A `text` of null takes the check back.
function edit(row, text) {
  if (text === null) delete checked[row.dataset.record];
  else checked[row.dataset.record] = text;
  isSaved = false;
  withStorage((storage) => storage.setItem(STORAGE_KEY, JSON.stringify(checked)));
  showRow(row);
  showProgress();
}

function showRow(row) {
  const field = fieldOf(row);
  const text = checked[row.dataset.record] ?? field.defaultValue;
  if (field.value !== text) field.value = text;
  row.classList.toggle("checked", isChecked(row));
}

function showProgress() {
  const left = doubts.filter((row) => !isChecked(row)).length;
  const count = (n) => n.toLocaleString("en");
  byId("progress").value = `${count(Object.keys(checked).length)} checked, ${count(left)} in doubt`;
}

// ---- Moving between rows

// Each row comes to the same place on the screen, so that the eye and the thumb can stay there.
function goTo(row) {
  fieldOf(row).focus({ preventScroll: true });
  fieldOf(row).select();
  row.scrollIntoView({ block: "start" });
}

function step(row, by) {
  const shown = byId("only-unsure").checked ? doubts : rows;
  const next = shown[shown.indexOf(row) + by];
  if (next) goTo(next);
}

// From a doubt it goes to the next one, then back to any that were passed over, then to Save.
// From a sure number it goes on through the sure ones in the same way.
function accept(row) {
  edit(row, fieldOf(row).value);
  const start = rows.indexOf(row);
  const open = [...rows.slice(start), ...rows.slice(0, start)].filter((each) => !isChecked(each));
  const next = row.matches(".unsure") ? open.find((each) => each.matches(".unsure")) : open[0];
  if (next) goTo(next);
  else byId("save").focus({ preventScroll: true });
}

function takeBack(row) {
  edit(row, null);
  fieldOf(row).focus();
  fieldOf(row).select();
}

function toggleVotes(row, button) {
  const votes = row.querySelector(".votes");
  if (votes) votes.remove();
  else row.append(row.querySelector("template").content.cloneNode(true));
  button.ariaExpanded = String(!votes);
}

// ---- The CSV

// A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text.
function csvCell(value) {
  let text = String(value ?? "");
  if (/^\s*[=+\-@]/.test(text) && !/^-?\d*[.,]?\d+$/.test(text)) text = `'${text}`;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const countDigits = (text) => text.replace(/\D/g, "").length;

function corrected(record, text) {
  // A digit that a person adds is the unread ink beside the number, so the box must take that in.
  const box = countDigits(text) > countDigits(record.text) ? record.wider : null;
  return { ...record, ...box, text: text.trim(), checked: true, unsure: false, reason: null };
}

function csvRow(record, index) {
  let cells = record;
  if (index in checked) cells = corrected(record, checked[index]);
  else if ("text" in record) cells = { ...record, checked: false, unsure: "reason" in record };
  return columns.map((column) => cells[column]);
}

function save() {
  const lines = [columns, ...records.map(csvRow)].map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "corrected.csv" }).click();
  isSaved = true;
}

// ---- Events

byId("rows").oninput = ({ target }) => edit(target.closest(".row"), target.value);
byId("rows").onclick = ({ target }) => {
  const row = target.closest(".row");
  if (target.matches(".accept")) accept(row);
  if (target.matches(".undo")) takeBack(row);
  if (target.matches(".show-votes")) toggleVotes(row, target);
};
byId("rows").onkeydown = (event) => {
  const row = event.target.closest(".row");
  const actions = {
    ArrowUp: () => step(row, -1),
    ArrowDown: () => step(row, 1),
    Escape: () => takeBack(row),
  };
  // A key that is held down would accept numbers that nobody has seen.
  if (event.target.matches("input")) actions.Enter = () => event.repeat || (event.shiftKey ? step(row, -1) : accept(row));
  if (event.isComposing || !(event.key in actions)) return;
  event.preventDefault();
  actions[event.key]();
};
byId("save").onclick = save;
byId("save").onkeydown = (event) => {
  const next = { ArrowUp: doubts.at(-1), ArrowDown: rows.find((row) => !isChecked(row)) }[event.key];
  if (next || event.repeat) event.preventDefault();
  if (next) goTo(next);
};
byId("only-unsure").onchange = ({ target }) => byId("rows").classList.toggle("only-unsure", target.checked);
byId("marks").onmousedown = (event) => event.preventDefault(); // the field keeps the focus
byId("marks").onclick = ({ target }) => {
  const field = document.activeElement;
  if (!target.matches("button") || !field.matches(".row input")) return;
  field.setRangeText(target.textContent, field.selectionStart, field.selectionEnd, "end");
  edit(field.closest(".row"), field.value);
};
addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  save();
});
addEventListener("storage", loadEdits); // the same report is open in another tab
addEventListener("beforeunload", (event) => {
  if (!isSaved && !byId("not-kept").hidden) event.preventDefault();
});

loadEdits();
const first = rows.find((row) => !isChecked(row));
if (first && first !== rows[0]) goTo(first);
else if (first) {
  fieldOf(first).focus({ preventScroll: true }); // the page's head stays in view
  fieldOf(first).select();
}
