// Shows a reading: its numbers as they were written, their boxes, and one digit's vote.

import { byId, element } from "./common.js";

export function showReading(reading, picked, onPick) {
  const digits = reading?.digits ?? [];
  const several = digits.length > 1;
  const hadFocus = byId("answer").contains(document.activeElement);
  const className = (n) => `${digits[n].unsure ? "unsure" : ""} ${n === picked ? "picked" : ""}`;
  const pickButton = (n) =>
    element("button", {
      className: className(n),
      ariaPressed: String(n === picked),
      ariaLabel: `Digit ${n + 1}: ${digits[n].digit}${digits[n].unsure ? ", unsure" : ""}`,
      onclick: () => onPick(n),
    }, digits[n].digit);

  let [nDigits, nNumbers] = [0, 0];
  const character = (c) => (several && /\d/.test(c) ? pickButton(nDigits++) : c);
  const number = (text) =>
    element("span", { className: reading.numbers[nNumbers++].unsure ? "unsure" : "" }, ...[...text].map(character));
  const rows = digits.length ? reading.text.split("\n") : [];
  const scrolled = [byId("answer").scrollLeft, byId("answer").scrollTop];
  byId("answer").className = several ? "several" : reading?.unsure ? "unsure" : "";
  byId("answer").replaceChildren(...rows.map((row) =>
    element("div", {}, ...row.split(" ").flatMap((text, n) => (n ? [" ", number(text)] : [number(text)])))));
  byId("answer").scrollTo(...scrolled);
  if (hadFocus) byId("answer").querySelectorAll("button")[picked]?.focus();

  const box = (className, edges) => placed(element("div", { className }), edges, reading.region);
  byId("boxes").replaceChildren(
    ...(several ? digits : []).map((digit, n) => box(`digit-box ${className(n)}`, digit.box)),
    ...(reading?.unread ?? []).map((edges) => box("unsure", edges)),
  );
  byId("verdict").textContent = verdict(reading);
  byId("verdict").className = reading?.unsure ? "doubt" : "faded";
  // The server has escaped all text in it: the reports show the same markup.
  byId("account").innerHTML = digits[picked]?.html ?? "";
  byId("preview").hidden = !reading?.preview;
  if (reading?.preview) byId("preview").src = reading.preview;
}

function verdict(reading) {
  if (!reading) return "Draw a digit, or a number.";
  if (!reading.digits.length) return reading.message;
  const hint = reading.digits.length > 1 ? " Choose a digit to see its vote." : "";
  return `${reading.unsure ? `Unsure: ${reading.reason}.` : `Read by the ${reading.method} method.`}${hint}`;
}

// The picture is centred in the square, as `object-fit: contain` has it.
function placed(box, [left, top, right, bottom], region) {
  const [width, height] = [region[2] - region[0], region[3] - region[1]];
  const side = Math.max(width, height);
  const share = (length) => `${(100 * length) / side}%`;
  Object.assign(box.style, {
    left: share(left - region[0] + (side - width) / 2),
    top: share(top - region[1] + (side - height) / 2),
    width: share(right - left),
    height: share(bottom - top),
  });
  return box;
}

// The digit whose box is nearest to a point of the window, and how far off that is.
export function nearestBox(x, y) {
  const distances = [...byId("boxes").querySelectorAll(".digit-box")].map((box) => {
    const { left, top, right, bottom } = box.getBoundingClientRect();
    return Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
  });
  const distance = Math.min(...distances);
  return { number: distances.indexOf(distance), distance };
}
