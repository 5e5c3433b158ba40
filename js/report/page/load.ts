import { join } from 'node:path';
import type * as Html from './html';

/** A bundle of its own, so that importing the package does not load it. */
export function pageWriter(): typeof Html {
  return require(join(__dirname, 'page.js'));
}
