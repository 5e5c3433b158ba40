/** The counts that every server reports, for tests that are not about caches or prices. */
export function countsOf({ inputTokens, outputTokens, totalTokens, requests }) {
  return { inputTokens, outputTokens, totalTokens, requests };
}
