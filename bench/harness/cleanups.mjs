/** Awaits `use` with what the tests' helpers need of a test, and then cleans up after it. */
export async function withCleanups(use) {
  const cleanups = [];
  try {
    return await use({ after: (cleanup) => cleanups.push(cleanup) });
  } finally {
    for (const cleanup of cleanups.toReversed()) await cleanup();
  }
}
