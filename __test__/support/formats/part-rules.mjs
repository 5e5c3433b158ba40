// What each API's reference allows as a part of a user's message. A part has only the fields that its rule names.

const text = (value) => typeof value === 'string';
const filled = (value) => text(value) && value.trim() !== '';
const is =
  (...allowed) =>
  (value) =>
    allowed.includes(value);
const optional = (rule) => (value) => value === undefined || rule(value);
const anyOf =
  (...rules) =>
  (value) =>
    rules.some((rule) => rule(value));
const object = (rules) => (value) =>
  value instanceof Object && Object.keys({ ...value, ...rules }).every((key) => rules[key]?.(value[key]));

const base64 = (value) => filled(value) && Buffer.from(value, 'base64').toString('base64') === value;
const pdf = (value) => base64(value) && atob(value.slice(0, 8)).startsWith('%PDF-');
const link = (value) => /^https?:\/\//i.test(value);
const dataUrl = (head, rule) => (value) =>
  text(value) && head.test(value) && rule(value.slice(value.indexOf(',') + 1));
const pdfUrl = dataUrl(/^data:application\/pdf;base64,/, pdf);
const imageUrl = anyOf(link, dataUrl(/^data:image\/(png|jpeg|webp|gif);base64,/, base64));
const detail = optional(is('low', 'high', 'auto'));
const linked = object({ type: is('url'), url: link });

const CHAT = anyOf(
  object({ type: is('text'), text }),
  object({ type: is('image_url'), image_url: object({ url: imageUrl, detail }) }),
  object({ type: is('file'), file: object({ filename: filled, file_data: pdfUrl }) }),
);

const RESPONSES = anyOf(
  object({ type: is('input_text'), text }),
  object({ type: is('input_image'), image_url: imageUrl, detail }),
  object({ type: is('input_file'), filename: filled, file_data: pdfUrl, detail }),
  object({ type: is('input_file'), file_url: link, detail }),
);

const imageType = is('image/png', 'image/jpeg', 'image/webp', 'image/gif');
const ANTHROPIC = anyOf(
  (part) => part.type === 'tool_result',
  object({ type: is('text'), text: filled, cache_control: () => true }),
  object({
    type: is('image'),
    source: anyOf(linked, object({ type: is('base64'), media_type: imageType, data: base64 })),
  }),
  object({
    type: is('document'),
    title: optional(filled),
    source: anyOf(
      linked,
      object({ type: is('base64'), media_type: is('application/pdf'), data: pdf }),
      object({ type: is('text'), media_type: is('text/plain'), data: filled }),
    ),
  }),
);

const GEMINI = anyOf(
  (part) => 'functionResponse' in part,
  object({ text: (value) => text(value) && value !== '' }),
  object({ inlineData: object({ mimeType: is('application/pdf'), data: pdf }) }),
  object({ inlineData: object({ mimeType: (type) => type?.startsWith('image/'), data: base64 }) }),
  object({ fileData: object({ fileUri: link, mimeType: optional(filled) }) }),
);

/** The parts of all the user's messages in a body of any format. Plain content counts as none. */
export function userParts(body) {
  const messages = [body?.messages, body?.input, body?.contents].find(Array.isArray) ?? [];
  const contents = messages.filter(({ role }) => role === 'user').map((one) => one.content ?? one.parts);
  return contents.filter(Array.isArray).flat();
}

/** Why the server would refuse this request, if it would. */
export function partFault({ url, body }) {
  const byPath = { '/chat/completions': CHAT, '/responses': RESPONSES, '/messages': ANTHROPIC };
  const rule = Object.entries(byPath).find(([path]) => url.includes(path))?.[1] ?? GEMINI;
  const part = userParts(body).find((one) => !rule(one));
  return part && `Invalid content part: ${JSON.stringify(part).slice(0, 200)}`;
}
