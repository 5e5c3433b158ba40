// The shared helpers. Importing them also clears provider settings from the environment.

export * from './environment.mjs';
export * from './chat.mjs';
export * from './child.mjs';
export * from './folder.mjs';
export * from './server.mjs';
export * from './warnings.mjs';
