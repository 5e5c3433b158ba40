// Importing this file removes every setting that could lead a test to a real provider or proxy.

const AMBIENT =
  /^(OPENAI_|PRAISONAI_|ANTHROPIC_|GEMINI_|GOOGLE_|AZURE_OPENAI_)|_API_KEY$|_BASE_URL$|^(HTTPS?|ALL|NO)_PROXY$/i;

for (const name of Object.keys(process.env)) {
  if (AMBIENT.test(name)) delete process.env[name];
}

/** Sets environment variables until the test ends. */
export function setEnv(t, variables) {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name];
    process.env[name] = value;
    t.after(() => {
      if (before === undefined) delete process.env[name];
      else process.env[name] = before;
    });
  }
}
