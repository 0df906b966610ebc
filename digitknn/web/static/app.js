// The page's state, its controls, and its requests for readings.

import { byId, call, toBytes } from "./common.js";
import { Examples } from "./examples.js";
import { Pad } from "./pad.js";
import { nearestBox, showReading } from "./view.js";

const MAX_UPLOAD_BYTES = 50_000_000;
let reading = null;
let subject = null; // what is on the pad: a picture, "drawing", or null
let pageCount = 1;
let picked = 0;
let busy = false;
let stale = false;

const pad = new Pad(byId("pad"), padChanged, pickAt);
const examples = new Examples(read);

function padChanged() {
  const now = pad.picture ?? (pad.isEmpty ? null : "drawing");
  const isNew = now !== subject;
  examples.forgetTeaching(isNew);
  if (isNew) {
    // A tick on an empty pad is meant for what comes next. Any other was for what has gone.
    if (subject !== null) byId("single").checked = false;
    [subject, reading, pageCount, picked] = [now, null, 1, 0];
    byId("page").value = 1;
    show();
  }
  read();
}

// On a picture every tap picks a digit. On a drawing, one beside the strokes is a decimal point.
function pickAt(x, y) {
  const number = nearestBox(x, y);
  const isPick = number >= 0 && (pad.picture !== null || pad.hasInkAt(x, y));
  if (isPick) pick(number);
  return isPick;
}

// Whatever is typed in its field, it is a page that the file has.
function chosenPage() {
  return Math.min(Math.max(Math.round(byId("page").value), 1), pageCount);
}

// The reply can also ask for the vote on another of its digits, whatever the pad shows by then.
async function request() {
  const settings = new URLSearchParams({
    k: byId("k").value,
    method: byId("settings").elements.method.value,
    normalize: Number(byId("normalize").checked),
    single: Number(byId("single").checked),
    page: chosenPage(),
    preview: Number(pad.picture !== null),
  });
  const picture = pad.picture?.bytes ?? toBytes(pad.toDataURL().split(",")[1]);
  const ask = (path, digit) => call("POST", `${path}?${settings}&digit=${digit}`, picture);
  return { ...(await ask("read", picked)), askForVote: (digit) => ask("vote", digit) };
}

// One request at a time, always for the newest picture, so replies cannot pass each other.
async function read() {
  stale = true;
  if (busy) return;
  setBusy(true);
  while (stale) {
    stale = false;
    const [asked, picture] = [subject, pad.picture];
    let [reply, problem] = [null, ""];
    try {
      if (!pad.isEmpty) reply = await request();
    } catch (error) {
      problem = picture ? `${picture.name}: ${error.message}` : error.message;
    }
    if (asked !== subject) continue;
    reading = reply;
    pageCount = reply?.pages ?? pageCount;
    picked = picked < reply?.digits.length ? picked : 0;
    byId("problem").textContent = problem;
    show();
  }
  setBusy(false);
}

function setBusy(value) {
  busy = value;
  byId("result").ariaBusy = String(busy);
  updateControls();
}

function pick(number) {
  picked = number;
  examples.forgetTeaching();
  show();
}

async function show() {
  showReading(reading, picked, pick);
  updateControls();
  const digit = reading?.digits[picked];
  let problem = null;
  try {
    if (digit) digit.html ??= (await reading.askForVote(picked)).html;
  } catch (error) {
    problem = error.message;
  }
  if (digit !== reading?.digits[picked]) return;
  if (problem) byId("problem").textContent = problem;
  // The server has escaped all text in it: the reports show the same markup.
  byId("account").innerHTML = digit?.html ?? "";
}

function updateControls() {
  const normalized = byId("normalize").checked;
  byId("teach").disabled = pad.isEmpty || !(busy || reading?.digits.length) || !normalized;
  byId("plain-hint").hidden = byId("teach-hint").hidden = normalized;
  byId("pages").hidden = pageCount === 1;
  byId("page").max = byId("page-count").textContent = pageCount;
}

// What is on the pad now, which the last reply may not show yet.
async function digitToTeach() {
  const [shown, number] = [reading?.digits.length, picked];
  const { digits } = busy ? await request() : reading;
  if (digits.length === 0) throw new Error("there is no digit here.");
  if (digits.length > 1 && digits.length !== shown) throw new Error("there are several digits. Choose one first.");
  return toBytes(digits[digits.length > 1 ? number : 0].image);
}

// The bytes are read at once, so that it does not matter if the file is moved later.
async function useFiles([file, ...others]) {
  const refuse = (problem) => (byId("problem").textContent = problem);
  if (!file) return refuse("That is not a file. Save the picture first, then drop it here.");
  if (others.length) return refuse("Give one picture at a time. digitknn classify reads many.");
  if (file.size > MAX_UPLOAD_BYTES) return refuse(`${file.name} is larger than the limit of 50 MB.`);
  const bytes = await file.arrayBuffer().catch(() => null);
  if (!bytes?.byteLength) return refuse(`${file.name} cannot be opened: it is a folder, is empty, or has been moved.`);
  pad.usePicture({ name: file.name, bytes });
}

byId("undo").onclick = () => pad.undo();
byId("clear").onclick = () => pad.clear();
byId("open").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  if (target.files.length) await useFiles([...target.files]);
  target.value = "";
};
byId("settings").onsubmit = (event) => event.preventDefault();
byId("settings").oninput = ({ target }) => {
  // The shape method centres digits by itself, so only pixels can show what centring does.
  if (target.id === "normalize" && !target.checked) byId("settings").elements.method.value = "pixels";
  if (target.value === "shape") byId("normalize").checked = true;
  if (target.id === "page") examples.forgetTeaching();
  byId("k-value").value = byId("k").value;
  read();
};
byId("page").onchange = () => (byId("page").value = chosenPage());
for (const button of byId("teach").querySelectorAll("button")) {
  button.ariaLabel = `This is a ${button.textContent}`;
  button.onclick = () => examples.teach(button.textContent, digitToTeach());
}
addEventListener("paste", ({ clipboardData: { files } }) => files.length && useFiles([...files]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  useFiles([...event.dataTransfer.files]);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") pad.clear();
  // Caps Lock changes the key's letter, and so does a keyboard that has no Latin ones.
  const isZ = /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() === "z" : event.code === "KeyZ";
  if (isZ && (event.ctrlKey || event.metaKey) && !event.shiftKey && event.target.id !== "page") pad.undo();
});

read();
