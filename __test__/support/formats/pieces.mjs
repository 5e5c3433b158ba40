/** The words of a text, each with the space after it. */
export const words = (text) => text.match(/\S+\s*|\s+/g) ?? [];

/** A text in pieces of five characters. */
export const slices = (text) => text.match(/[^]{1,5}/gu) ?? [];

/** One server-sent event that is named for its payload's type. */
export const namedEvent = (payload) => `event: ${payload.type}\ndata: ${JSON.stringify(payload)}\n\n`;
