// Node's classes are older than `class`, and packages rely on it.

/**
 * Gives `Class` a constructor that can be called without `new`, as in `Parent.call(this)`, and members
 * that `for…in` and `Object.assign` find. `construct` stands for the constructor, and may return the object.
 * @template {new (...args: any[]) => any} C
 * @param {C} Class
 * @param {(self: any, ...args: any[]) => unknown} construct
 * @returns {C}
 */
export function oldStyle(Class, construct) {
  /** @this {unknown} */
  function Constructor(/** @type {unknown[]} */ ...args) {
    // Called as a method of its module, it has that for `this`.
    const isModule = !(this instanceof Class) && Object(this)[Class.name] === Constructor;
    const self = Object(this) === this && !isModule ? this : Object.create(Class.prototype);
    return construct(self, ...args) ?? self;
  }
  Object.setPrototypeOf(Constructor, Object.getPrototypeOf(Class));
  Object.defineProperties(Constructor, {
    name: { value: Class.name },
    prototype: { value: Class.prototype },
  });
  for (const [from, to] of [
    [Class, Constructor],
    [Class.prototype, Class.prototype],
  ]) {
    for (const [name, property] of Object.entries(Object.getOwnPropertyDescriptors(from))) {
      if (from === Class && ["length", "name", "prototype"].includes(name)) continue;
      Object.defineProperty(to, name, { ...property, enumerable: !property.get });
    }
  }
  Object.defineProperty(Class.prototype, "constructor", { value: Constructor, enumerable: false });
  return /** @type {any} */ (Constructor);
}
