// Lets `npm start`, `npm test` and `npm run bench` work on a fresh clone.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync('node_modules/.package-lock.json')) execSync('npm ci', { stdio: 'inherit' });
execSync('npm run --silent build', { stdio: 'inherit' });
