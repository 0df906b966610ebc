// The page's state, its controls, and its requests.

import { Pad } from "./pad.js";
import { byId, showExamples, showReading, toBytes } from "./view.js";

const MAX_UPLOAD_BYTES = 50_000_000;
let upload = null; // a picture that stands in for the drawing
let reading = null;
let picked = 0;
let busy = false;
let stale = false;

const pad = new Pad(byId("pad"), () => {
  upload = null;
  byId("preview").hidden = true;
  read();
}, pickBoxAt);

function pickBoxAt(x, y) {
  const paper = byId("paper").getBoundingClientRect();
  const [left, top] = [paper.left + x * paper.width, paper.top + y * paper.height];
  const number = [...byId("boxes").children]
    .map((box) => box.getBoundingClientRect())
    .findIndex((box) => box.left <= left && left <= box.right && box.top <= top && top <= box.bottom);
  if (number >= 0) pick(number);
  return number >= 0;
}

async function call(method, path, body) {
  const response = await fetch(`api/${path}`, { method, body }).catch(() => {
    throw new Error("The server does not answer. Is digitknn draw still running?");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

// One request at a time, always for the newest picture, so replies cannot pass each other.
async function read() {
  stale = true;
  if (busy) return;
  busy = true;
  byId("result").ariaBusy = "true";
  while (stale) {
    stale = false;
    const source = upload;
    let [reply, problem] = [null, ""];
    try {
      if (upload || !pad.isEmpty) reply = await call("POST", `read?${settings()}`, picture());
    } catch (error) {
      problem = error.message;
    }
    if (stale && (source !== upload || pad.isEmpty)) continue;
    reading = reply;
    byId("problem").textContent = problem;
    byId("preview").hidden = !reply?.preview;
    if (reply?.preview) byId("preview").src = `data:image/jpeg;base64,${reply.preview}`;
    pick(picked < reply?.digits.length ? picked : 0);
  }
  busy = false;
  byId("result").ariaBusy = "false";
}

function picture() {
  if (upload?.size > MAX_UPLOAD_BYTES) throw new Error("That file is larger than the limit of 50 MB.");
  return upload ?? toBytes(pad.toDataURL().split(",")[1]);
}

function settings() {
  return new URLSearchParams({
    k: byId("k").value,
    method: document.querySelector("[name=method]:checked").value,
    normalize: Number(byId("normalize").checked),
    preview: Number(upload !== null),
  });
}

function pick(number) {
  picked = number;
  showReading(reading, picked, pick);
  const normalized = byId("normalize").checked;
  byId("teach").disabled = !reading?.digits.length || !normalized;
  byId("teach-hint").hidden = normalized;
}

function useFile(file) {
  if (!file) return;
  pad.clear();
  upload = file;
  read();
}

async function changeExamples(method, path, body) {
  try {
    showExamples(await call(method, path, body), (key) => changeExamples("DELETE", `examples/${key}`));
    if (method !== "GET") read();
  } catch (error) {
    byId("problem").textContent = error.message;
  }
}

byId("undo").onclick = () => pad.undo();
byId("clear").onclick = () => pad.clear();
byId("open").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  useFile(target.files[0]);
  target.value = "";
};
byId("settings").oninput = () => {
  byId("k-value").value = byId("k").value;
  read();
};
for (const button of byId("teach").querySelectorAll("button")) {
  const label = button.textContent;
  button.ariaLabel = `This is a ${label}`;
  button.onclick = () => changeExamples("POST", `examples?label=${label}`, toBytes(reading.digits[picked].image));
}
addEventListener("paste", (event) => useFile(event.clipboardData.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  useFile(event.dataTransfer.files[0]);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") pad.clear();
  if (event.key === "z" && (event.ctrlKey || event.metaKey)) pad.undo();
});
addEventListener("focus", () => changeExamples("GET", "examples"));

changeExamples("GET", "examples");
read();
