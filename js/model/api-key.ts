// The `apiKey` option, which may be a function.
import type { Settings } from '../generated/wire';
import type { Callbacks } from '../native/callbacks';

/** Gives a key or a short-lived token. It is called at the first request, every five minutes, and after a 401. */
export type ApiKeyFunction = () => string | PromiseLike<string>;

/** A random name stands for a function's keys, so that those who share it share a rate limit. It is never sent. */
const names = new WeakMap<ApiKeyFunction, string>();

export function keySettings(
  apiKey: string | ApiKeyFunction | undefined,
  callbacks: Callbacks,
): { apiKey: string | undefined; keyFunction?: Settings['keyFunction'] } {
  if (typeof apiKey !== 'function') return { apiKey };
  if (!names.has(apiKey)) names.set(apiKey, crypto.randomUUID());
  const keyFunction = callbacks.add(async (): Promise<string> => {
    const key: unknown = await apiKey();
    // What it gave is not shown, since the key may be in it.
    if (typeof key !== 'string') throw new TypeError(`It must give a string, and gave this ${typeof key}.`);
    return key;
  });
  return { apiKey: names.get(apiKey), keyFunction };
}
