// Pending timers, earliest first, and in the order they were set when they tie.

/** @typedef {{ deadline: number, order: number, fire: () => void }} Entry */

/** @type {(a: Entry, b: Entry) => boolean} */
const precedes = (a, b) => a.deadline < b.deadline || (a.deadline === b.deadline && a.order < b.order);

export class TimerQueue {
  /** A binary heap. A cancelled entry stays until it reaches the top. @type {Entry[]} */
  #heap = [];
  /** @type {Set<Entry>} */
  #pending = new Set();
  /** Those that keep the run going. @type {Set<Entry>} */
  #held = new Set();
  #added = 0;

  /**
   * @param {number} deadline
   * @param {() => void} fire
   */
  add(deadline, fire) {
    const entry = { deadline, order: this.#added++, fire };
    const heap = this.#heap;
    let at = heap.length;
    while (at > 0 && precedes(entry, heap[(at - 1) >> 1])) {
      heap[at] = heap[(at - 1) >> 1];
      at = (at - 1) >> 1;
    }
    heap[at] = entry;
    this.#pending.add(entry);
    this.#held.add(entry);
    return entry;
  }

  /** @param {Entry} entry */
  cancel(entry) {
    this.#pending.delete(entry);
    this.#held.delete(entry);
  }

  /**
   * @param {Entry} entry
   * @param {boolean} held
   */
  hold(entry, held) {
    if (held && this.#pending.has(entry)) this.#held.add(entry);
    else this.#held.delete(entry);
  }

  holdsRun() {
    return this.#held.size > 0;
  }

  /** @returns {Entry | undefined} */
  next() {
    while (this.#heap.length > 0 && !this.#pending.has(this.#heap[0])) this.#removeTop();
    return this.#heap[0];
  }

  /** @param {number} now */
  takeDue(now) {
    const entry = this.next();
    if (!entry || entry.deadline > now) return undefined;
    this.cancel(entry);
    return entry;
  }

  clear() {
    this.#heap.length = 0;
    this.#pending.clear();
    this.#held.clear();
  }

  #removeTop() {
    const heap = this.#heap;
    const last = /** @type {Entry} */ (heap.pop());
    if (heap.length === 0) return;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1], heap[child])) child++;
      if (!precedes(heap[child], last)) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = last;
  }
}
