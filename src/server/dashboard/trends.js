// Turns the server's totals into rates, and draws their last minute.

const KEPT_MS = 60_000;
const [WIDTH, HEIGHT] = [150, 34];

/** @typedef {Record<string, number>} Figures */
/** @typedef {{time: number, totals: Figures, rates?: Figures}} Sample */

export class Trend {
  /** @type {Sample[]} */
  #samples = [];

  /** @param {Figures} totals */
  add(totals) {
    const time = performance.now();
    this.#samples = this.#samples.filter((sample) => sample.time > time - KEPT_MS);
    const last = this.#samples.at(-1);
    // A total that falls means that the server has started again.
    const follows = last && Object.keys(totals).every((kind) => totals[kind] >= last.totals[kind]);
    const perSecond = (/** @type {string} */ kind) =>
      last ? (1000 * (totals[kind] - last.totals[kind])) / (time - last.time) : 0;
    const rates = Object.fromEntries(Object.keys(totals).map((kind) => [kind, perSecond(kind)]));
    this.#samples.push({ time, totals, rates: follows ? rates : undefined });
  }

  /** Undefined until there are two samples. */
  get rates() {
    return this.#samples.at(-1)?.rates;
  }

  /** One line for each figure, whose name is its class. */
  chart() {
    const namespace = "http://www.w3.org/2000/svg";
    const svg = document.createElementNS(namespace, "svg");
    svg.setAttribute("width", `${WIDTH}`);
    svg.setAttribute("height", `${HEIGHT}`);
    svg.setAttribute("aria-hidden", "true");
    const known = this.#samples.flatMap(({ time, rates }) => (rates ? [{ time, rates }] : []));
    const most = Math.max(1, ...known.flatMap(({ rates }) => Object.values(rates)));
    const end = known.at(-1)?.time ?? 0;
    for (const kind of Object.keys(known[0]?.rates ?? {})) {
      const points = known.map(({ time, rates }) => [
        Math.round(WIDTH * (1 - (end - time) / KEPT_MS)),
        Math.round(HEIGHT - 2 - ((HEIGHT - 4) * rates[kind]) / most),
      ]);
      const line = svg.appendChild(document.createElementNS(namespace, "polyline"));
      line.setAttribute("class", kind);
      line.setAttribute("points", points.join(" "));
    }
    return svg;
  }
}
