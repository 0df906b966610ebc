// Shows a reading: its numbers as they were written, or as their table, and their boxes.

import { byId, element } from "./common.js";

export function showReading(reading, picked, onPick) {
  const digits = reading?.digits ?? [];
  const digitClass = (n) => `${digits[n].unsure ? "unsure" : ""} ${n === picked ? "picked" : ""}`;
  const digitButton = (n) =>
    element("button", {
      className: digitClass(n),
      tabIndex: n === picked ? 0 : -1, // a sheet has hundreds, so arrow keys move among them
      ariaPressed: String(n === picked),
      ariaLabel: `Digit ${n + 1}: ${digits[n].digit}${digits[n].unsure ? ", unsure" : ""}`,
      onclick: () => onPick(n),
      onkeydown: (event) => {
        const next = n + { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (!(next in digits)) return;
        event.preventDefault();
        onPick(next);
      },
    }, digits[n].digit);
  showAnswer(reading, digitButton);

  const box = (className, edges) => placed(element("div", { className }), edges, reading.region);
  byId("boxes").replaceChildren(
    ...(digits.length > 1 ? digits : []).map((digit, n) => box(`digit-box ${digitClass(n)}`, digit.box)),
    ...(reading?.unread ?? []).map((edges) => box("unsure", edges)),
  );
  byId("boxes").className = reading?.grid ? "of-table" : "";
  byId("verdict").textContent = verdict(reading);
  byId("verdict").className = reading?.unsure ? "doubt" : "faded";
  byId("preview").hidden = !reading?.preview;
  if (reading?.preview) byId("preview").src = reading.preview;
}

function showAnswer(reading, digitButton) {
  const answer = byId("answer");
  const hadFocus = answer.contains(document.activeElement);
  const [scrolled, lastPicked] = [[answer.scrollLeft, answer.scrollTop], answer.querySelector(".picked")?.ariaLabel];
  const several = reading?.digits.length > 1;

  let nDigits = 0;
  const character = (c) => (several && /\d/.test(c) ? digitButton(nDigits++) : c);
  const numbers = (reading?.numbers ?? []).map(({ text, unsure, cell }) => (
    { cell, span: element("span", { className: unsure ? "unsure" : "" }, ...[...text].map(character)) }
  ));
  answer.className = several || reading?.grid ? "several" : reading?.unsure ? "unsure" : "";
  answer.replaceChildren(...(reading?.grid ? [table(reading, numbers)] : []), ...rowsOfWriting(reading, numbers));

  answer.scrollTo(...scrolled);
  const button = answer.querySelector(".picked");
  if (button && lastPicked && button.ariaLabel !== lastPicked) scrollWithin(answer, button);
  if (hadFocus) button?.focus({ preventScroll: true });
}

function table({ grid, unsure_cells: unsureCells }, numbers) {
  const cells = grid.map((row) => row.map(() => element("td")));
  const cellAt = ([row, column]) => cells[row - 1][column - 1];
  for (const { cell, span } of numbers) if (cell) cellAt(cell).append(cellAt(cell).firstChild ? " " : "", span);
  for (const cell of unsureCells) cellAt(cell).className = "unsure";
  return element("table", {}, ...cells.map((row) => element("tr", {}, ...row)));
}

// The numbers that stand in no table. The text has the same ones, in the same order, row by row.
function rowsOfWriting(reading, numbers) {
  let start = 0;
  return (reading?.text ?? "").split("\n").flatMap((line) => {
    const row = numbers.slice(start, (start += line.match(/\S+/g)?.length ?? 0)).filter(({ cell }) => !cell);
    return row.length ? [element("div", {}, ...row.flatMap(({ span }, n) => (n ? [" ", span] : [span])))] : [];
  });
}

// `scrollIntoView` would also move the page, away from the picture that was tapped.
function scrollWithin(frame, child) {
  const [outer, inner] = [frame.getBoundingClientRect(), child.getBoundingClientRect()];
  if (inner.left < outer.left || inner.right > outer.right) frame.scrollLeft += inner.left - outer.left - outer.width / 2;
  if (inner.top < outer.top || inner.bottom > outer.bottom) frame.scrollTop += inner.top - outer.top - outer.height / 2;
}

function verdict(reading) {
  if (!reading) return "Draw a digit, or a number.";
  if (reading.message) return reading.message;
  if (!reading.digits.length && !reading.unsure) return "The table is empty.";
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

// The digit whose box is nearest to a point of the window, or -1 if there are no boxes.
export function nearestBox(x, y) {
  const distances = [...byId("boxes").querySelectorAll(".digit-box")].map((box) => {
    const { left, top, right, bottom } = box.getBoundingClientRect();
    return Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
  });
  return distances.indexOf(Math.min(...distances));
}
