// Builds when another project installs this one from git or from a folder that is not built yet.
// npm also runs `prepare` after an install in the clone itself, where the next command would build again.
import { existsSync, realpathSync } from 'node:fs';

const isDependency = realpathSync(process.env.INIT_CWD ?? '.') !== realpathSync('.');
if (isDependency && !existsSync('dist/index.js')) await import('./prepare.mjs');
