// Builds and updates the page. Users' text enters it only as text nodes.

/** @typedef {string | Node | false | undefined} Child What is false or empty is left out. */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @param {string} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {Child[]} children */
export const cell = (...children) => element("td", "", ...children);

/** @param {Child[]} children */
export const numberCell = (...children) => element("td", "number", ...children);

/** @param {Child} text */
export const aside = (text) => text && element("div", "soft", text);

/**
 * @param {string} label
 * @param {(event: Event) => void} onclick
 */
export const button = (label, onclick, className = "") =>
  Object.assign(element("button", className, label), { type: "button", onclick });

/**
 * Named after its first cell, so that a button with the focus never becomes another row's.
 * @param {HTMLElement[]} cells
 */
function tableRow(cells) {
  const row = element("tr", "", ...cells);
  row.dataset.name = (cells[0].querySelector("strong") ?? cells[0]).textContent ?? "";
  return row;
}

/**
 * @param {string[]} headings
 * @param {HTMLElement[][]} rows
 * @param {string} otherwise
 */
export function table(headings, rows, otherwise) {
  if (rows.length === 0) return element("p", "soft", otherwise);
  // A narrow screen shows each figure's heading beside it.
  for (const row of rows) row.forEach((td, column) => (td.dataset.label = headings[column]));
  const isNumber = (/** @type {number} */ column) => rows[0][column].classList.contains("number");
  const head = headings.map((text, column) =>
    element("th", isNumber(column) ? "number" : "", text),
  );
  return element(
    "table",
    "",
    element("thead", "", element("tr", "", ...head)),
    element("tbody", "", ...rows.map(tableRow)),
  );
}

/**
 * Changes only what differs, so that a selection, the focus and an open <details> survive.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const wanted = [...element("div", "", ...children).childNodes];
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => (present[i] ? adopt(present[i], node) : parent.append(node)));
  for (const extra of present.slice(wanted.length)) extra.remove();
}

/**
 * @param {ChildNode} present
 * @param {ChildNode} wanted
 */
function adopt(present, wanted) {
  if (present.nodeName !== wanted.nodeName) return present.replaceWith(wanted);
  if (!(present instanceof Element && wanted instanceof Element)) {
    if (present.nodeValue !== wanted.nodeValue) present.nodeValue = wanted.nodeValue;
    return;
  }
  if (present.getAttribute("data-name") !== wanted.getAttribute("data-name"))
    return present.replaceWith(wanted);
  for (const name of new Set([...present.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === present.getAttribute(name)) continue;
    if (value === null) present.removeAttribute(name);
    else present.setAttribute(name, value);
  }
  if (present instanceof HTMLElement && wanted instanceof HTMLElement)
    present.onclick = wanted.onclick;
  update(present, ...wanted.childNodes);
}

/**
 * @param {string} id
 * @param {string} text
 */
export function say(id, text, className = "") {
  byId(id).className = className;
  update(byId(id), text);
}

/** @param {unknown} error */
export const messageOf = (error) => /** @type {Error} */ (error).message;

/**
 * An event handler that shows what `action` returns or throws in the element `id`.
 * @param {string} id
 * @param {() => Promise<string | void>} action
 */
export const reporting = (id, action) => async (/** @type {Event} */ event) => {
  event.preventDefault();
  say(id, "");
  try {
    const outcome = await action();
    if (outcome) say(id, outcome);
  } catch (error) {
    say(id, messageOf(error), "denied");
  }
};

/**
 * Keeps the choice. If that is no longer among them, nothing is chosen.
 * @param {string} id
 * @param {string[]} names
 */
export function offer(id, names) {
  const select = /** @type {HTMLSelectElement} */ (document.getElementById(id));
  const present = [...select.options].map((option) => option.value);
  if (JSON.stringify(present) === JSON.stringify(names)) return;
  const chosen = present.length > 0 ? select.value : names[0];
  select.replaceChildren(...names.map((name) => new Option(name, name)));
  select.value = chosen;
}
