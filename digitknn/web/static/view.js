// Turns the server's replies into elements. Text always goes in as text, never as HTML.

export const byId = (id) => document.getElementById(id);
export const toBytes = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
const percent = (share) => `${Math.round(share * 100)}%`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function digitImage(base64, description) {
  const canvas = element("canvas", { width: 28, height: 28, className: "digit", role: "img", ariaLabel: description });
  const pixels = new ImageData(28, 28);
  toBytes(base64).forEach((value, i) => pixels.data.set([value, value, value, 255], 4 * i));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

export function showReading(reading, picked, onPick) {
  const digits = reading?.digits ?? [];
  const digit = digits[picked];
  const several = digits.length > 1;
  const hadFocus = byId("answer").contains(document.activeElement);
  const marked = (each, number) => ({ className: `${each.unsure ? "unsure" : ""} ${number === picked ? "picked" : ""}` });
  const pickButton = (each, number) =>
    element("button", {
      ...marked(each, number),
      ariaPressed: String(number === picked),
      ariaLabel: `Digit ${number + 1}: ${each.digit}${each.unsure ? ", unsure" : ""}`,
      onclick: () => onPick(number),
    }, each.digit);

  let number = 0;
  byId("answer").className = several ? "several" : digit?.unsure ? "unsure" : "";
  byId("answer").replaceChildren(...[...(reading?.text ?? "")].map((character) => {
    if (!several) return character;
    return character === "\n" ? element("br") : pickButton(digits[number], number++);
  }));
  if (hadFocus) byId("answer").querySelectorAll("button")[picked]?.focus();
  byId("boxes").replaceChildren(...(several ? digits : []).map((each, number) =>
    placed(element("div", marked(each, number)), each.box, reading.region)));

  byId("verdict").textContent = verdict(reading, digit);
  byId("votes").replaceChildren(...(digit?.votes ?? []).filter(([, share]) => share > 0).slice(0, 4).map(([label, share]) =>
    element("li", {}, element("b", {}, label), element("meter", { value: share, ariaLabel: `Votes for ${label}` }), percent(share))));
  byId("searched").replaceChildren(...(digit ? [digitImage(digit.image, "The image that was searched")] : []));
  byId("neighbors").replaceChildren(...(digit?.neighbors ?? []).map((each) => neighborCard(each, digit)));
  byId("close-call").hidden = !digit?.close_call;
}

function verdict(reading, digit) {
  if (!reading) return "Draw a digit, or a few.";
  if (!digit) return "No digit found.";
  const vote = `${percent(digit.share)} of the vote, by the ${reading.method} method.`;
  return digit.unsure ? `Unsure: ${vote}` : vote;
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

function neighborCard({ image, label, distance, weight, origin, index }, digit) {
  return element("li", {
    className: `${origin} ${label === digit.digit ? "" : "dissent"}`,
    title: `${origin} ${index}, weight ${weight.toFixed(2)}`,
  },
  digitImage(image, `A ${label}`),
  element("b", {}, label, origin === "train" ? "" : element("mark", {}, origin)),
  element("small", {}, distance.toLocaleString("en")));
}

export function showExamples({ folder, scale, examples, skipped }, onRemove) {
  byId("folder").textContent = folder;
  byId("scale").textContent = scale;
  byId("skipped").replaceChildren(...skipped.map((message) => element("li", {}, message)));
  byId("examples").replaceChildren(...examples.map(({ key, name, label, image }) =>
    element("li", { title: name },
      digitImage(image, `Your ${label}`),
      element("b", {}, label),
      element("button", { ariaLabel: `Remove the ${label} in ${name}`, onclick: () => onRemove(key) }, "Remove"))));
}
