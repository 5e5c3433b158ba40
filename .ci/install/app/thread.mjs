// Only the worker loads the engine, so its end must not unload code that is still running.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

[process.exitCode] = await once(new Worker(new URL('./esm.mjs', import.meta.url)), 'exit');
