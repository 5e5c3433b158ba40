// An ES module's exports must all exist once it is imported, so a getter could not put off loading `extras/`.

type Exported = (new (...parameters: unknown[]) => object) & ((...parameters: unknown[]) => unknown);

/** Acts as the class or function of that name, which it loads when it is first touched. */
export function standIn(name: string): unknown {
  let loaded: Exported | undefined;
  const real = (): Exported => {
    if (loaded) return loaded;
    loaded = require('./extras.js')[name] as Exported;
    if (loaded.prototype) loaded.prototype.constructor = proxy;
    return loaded;
  };
  // A bound function can be called and constructed, and has no `prototype` of its own to conflict with the real one.
  const proxy: unknown = new Proxy(Object.bind(null), {
    apply: (_, self, parameters) => Reflect.apply(real(), self, parameters),
    construct: (_, parameters, subclass) => Reflect.construct(real(), parameters, subclass),
    get: (_, key) => Reflect.get(real(), key),
  });
  return proxy;
}
