/** A field whose value is made when it is first read. It can be assigned like any other. */
export function defineOnRead(target: object, name: string, make: () => unknown): void {
  const set = (value: unknown): unknown => {
    Object.defineProperty(target, name, { value, writable: true, enumerable: true, configurable: true });
    return value;
  };
  Object.defineProperty(target, name, { get: () => set(make()), set, enumerable: true, configurable: true });
}
