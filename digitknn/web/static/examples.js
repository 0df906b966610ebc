// The taught examples. Cards stay where they are, so that focus and a second click do too.

import { byId, call, element } from "./common.js";

const REFRESH_MS = 2000; // another tab, or the person, may change the folder
const DOUBLE_CLICK_MS = 600;

export class Examples {
  #cards = new Map(); // by the example's key
  #queue = Promise.resolve();
  #version = null;

  constructor(onChange) {
    this.onChange = onChange;
    const refresh = () => this.#inTurn(async () => this.#show(await call("GET", "examples").catch(() => null)));
    const keepFresh = async () => {
      if (!document.hidden) await refresh();
      setTimeout(keepFresh, REFRESH_MS);
    };
    addEventListener("focus", refresh);
    keepFresh();
  }

  // `image` is a promise of the digit's bytes.
  teach(label, image) {
    image.catch(() => {}); // it is reported in its turn
    this.#change(byId("teach-status"), async () => {
      this.#show(await call("POST", `examples?label=${label}`, await image));
      return `Stored as a ${label}.`;
    });
  }

  // "Stored" is about one digit. A failure stays longer, so that a next stroke cannot hide it.
  forgetTeaching(failureToo = false) {
    const status = byId("teach-status");
    if (failureToo || status.className !== "doubt") status.textContent = "";
  }

  #inTurn(action) {
    return (this.#queue = this.#queue.then(action));
  }

  #change(status, action, card = null) {
    Object.assign(status, { textContent: "Saving…", className: "" });
    this.#inTurn(async () => {
      try {
        Object.assign(status, { textContent: await action(), className: "" });
      } catch (error) {
        Object.assign(status, { textContent: `Not saved: ${error.message}`, className: "doubt" });
        if (card) card.querySelector("select").value = card.example.label;
        status.scrollIntoView({ block: "nearest" });
      }
    });
  }

  #show(listing) {
    if (!listing) return;
    const { folder, examples, skipped } = listing;
    const version = JSON.stringify(listing);
    if (version === this.#version) return;
    byId("folder").textContent = folder;
    byId("skipped").replaceChildren(...skipped.map((message) => element("li", {}, message)));
    const keys = new Set(examples.map(({ key }) => key));
    for (const [key, card] of this.#cards) {
      if (!keys.has(key)) {
        this.#cards.delete(key);
        card.remove();
      }
    }
    for (const example of examples) {
      if (!this.#cards.has(example.key)) this.#cards.set(example.key, byId("examples").appendChild(this.#newCard()));
      fill(this.#cards.get(example.key), example);
    }
    if (this.#version !== null) this.onChange();
    this.#version = version;
  }

  #newCard() {
    const labels = element("select", {}, ...Array.from({ length: 10 }, (_, n) => element("option", {}, n)));
    const button = element("button");
    const card = element("li", {}, element("img"), labels, button);
    labels.onchange = () => {
      const label = labels.value;
      this.#move(card, () => call("PATCH", `examples/${card.example.key}?label=${label}`), `It is now a ${label}.`);
    };
    let clicked = -Infinity;
    button.onclick = (event) => {
      if (event.detail > 1 || event.timeStamp - clicked < DOUBLE_CLICK_MS) return;
      clicked = event.timeStamp;
      if (card.example.removed) this.#move(card, () => call("POST", `removed/${card.example.key}`), "Brought back.");
      else this.#move(card, () => call("DELETE", `examples/${card.example.key}`), "Removed. You can bring it back.");
    };
    return card;
  }

  // Each of these moves the example's file, which gives it a new key.
  #move(card, request, message) {
    this.#change(byId("examples-status"), async () => {
      const { key, ...listing } = await request();
      this.#cards.delete(card.example.key);
      this.#cards.set(key, card);
      this.#show(listing);
      return message;
    }, card);
  }
}

function fill(card, example) {
  const { name, label, image, removed } = example;
  const [picture, labels, button] = card.children;
  Object.assign(card, { example, title: name, className: removed ? "removed" : "" });
  Object.assign(picture, { src: image, alt: `Your ${label}` });
  Object.assign(labels, { value: label, disabled: removed, ariaLabel: `The label of ${name}` });
  button.textContent = removed ? "Bring back" : "Remove";
  button.ariaLabel = `${button.textContent} the ${label} in ${name}`;
}
