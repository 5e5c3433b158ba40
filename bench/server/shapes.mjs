// Chat Completions replies of other shapes and sizes than the 200-token answer. The URL names both.
import { chatCompletions } from './chat-completions.mjs';
import { asBytes, chunk, json, refusal, STREAM_END, STREAM_HEAD } from './http.mjs';
import { findId, MODELS, tokensFor } from './script.mjs';
import { latencyOf, orderOf, PROMPTS, sortOf, stepsOf, textOf } from './triage.mjs';

const ROUTE = /^\/shaped\/(\w+)\/(\d+)\/v1\/(?:chat\/completions|embeddings)$/;
const SLOT = '<id>';
const DIMENSIONS = 1536;
/** Longer than the time for which `praisonai` gathers tokens, so that none are joined. */
const TRICKLE_MS = 12;

const cycle = (items, length) => Array.from({ length }, (_, index) => items[index % items.length]);
const PROSE =
  'The parcel left the depot on Monday and came back "undeliverable" two days later, unopened.\n' +
  'The customer has written twice since, and asks for a refund or for a new delivery by Friday.\n';
const AWKWARD = [' the', ' "', 'order', '"', '\n\n', '-', ' café', '\t', '注文', 'は', ' C:\\', ' 📦', '.\n'];

export const prose = (length) => PROSE.repeat(Math.ceil(length / PROSE.length)).slice(0, length);
export const awkwardTokens = (id, count) => [`ticket-${id}`, ...cycle(AWKWARD, count - 1)];
export const plainTokens = (id, count) => tokensFor(id).slice(0, count);
export const recordsFor = (id, count) => ({
  ticket: `ticket-${id}`,
  items: Array.from({ length: count }, (_, index) => ({
    sku: `SKU-${index}`,
    quantity: index % 7,
    state: index % 3 ? 'sent' : 'lost',
    note: 'Left the depot on Monday, and has not been seen since.',
  })),
});

export const shapedEndpoint = (origin, shape, size) => ({
  format: 'chat',
  baseUrl: `${origin}/shaped/${shape}/${size}/v1`,
  apiKey: 'bench',
  model: MODELS.chat,
  instructions: 'You summarise support tickets.',
});

function whole(tokens) {
  const around = asBytes(JSON.stringify(chatCompletions.answer(tokens))).split(SLOT);
  return (id) => [json(around.join(id))];
}

/** The HTTP chunks of a stream, one for each event. */
function events(tokens) {
  const [opening, tagged, ...rest] = chatCompletions.events(tokens).map(asBytes);
  return {
    start: (id) => [STREAM_HEAD, chunk(opening), chunk(tagged.replace(SLOT, id))],
    rest: rest.map(chunk),
  };
}

function occurrences(text, part) {
  let count = 0;
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) count++;
  return count;
}

/** Each takes the size, and gives a handler. */
const SHAPES = {
  /** The answer is tagged with the number of questions in the request. */
  counted() {
    const answer = whole(tokensFor(SLOT));
    return (body, send) => send(answer(occurrences(body, 'Summarise ticket-')));
  },
  /** Refuses a request of fewer than `size` bytes. */
  large(size) {
    const answer = whole(tokensFor(SLOT));
    return (body, send) => send(body.length < size ? refusal('The request is cut.') : answer(findId(body)));
  },
  long(size) {
    const answer = whole([`ticket-${SLOT}`, prose(size)]);
    return (body, send) => send(answer(findId(body)));
  },
  records(size) {
    const answer = whole([JSON.stringify(recordsFor(SLOT, size))]);
    return (body, send) =>
      send(body.includes('"sku"') ? answer(findId(body)) : refusal('There is no schema.'));
  },
  awkward(size) {
    const { start, rest } = events(awkwardTokens(SLOT, size));
    const end = Buffer.from(rest.join('') + STREAM_END, 'latin1');
    return (body, send) => send([...start(findId(body)), end]);
  },
  trickled(size, gapMs = TRICKLE_MS, tokens = plainTokens(SLOT, size)) {
    const { start, rest } = events(tokens);
    return (body, send) => {
      send(start(findId(body)));
      let next = 0;
      const timer = setInterval(() => {
        if (next < size - 1) return send([rest[next++]]);
        clearInterval(timer);
        send([...rest.slice(next), STREAM_END]);
      }, gapMs);
    };
  },
  /** The usual answer, streamed or whole as it is asked for. Either takes 2 ms for each token. */
  paced(size) {
    const [streamed, reply] = [SHAPES.trickled(size, 2, tokensFor(SLOT)), whole(tokensFor(SLOT))];
    return (body, send) =>
      chatCompletions.isStreamed({ body })
        ? streamed(body, send)
        : setTimeout(send, 2 * size, reply(findId(body)));
  },
  /** Answers a step on its ticket's route, streamed or not, with a median latency of `size` ms. */
  triage(size) {
    const prepare = (tokens) => {
      const { start, rest } = events(tokens);
      const end = Buffer.from(rest.join('') + STREAM_END, 'latin1');
      return { whole: whole(tokens), streamed: (filling) => [...start(filling), end] };
    };
    const [typed, worded] = [prepare([SLOT]), prepare(tokensFor(SLOT))];
    const escaped = (value) => JSON.stringify(JSON.stringify(value)).slice(1, -1);
    return (body, send) => {
      const id = findId(body);
      const step =
        id && stepsOf(id).find((name) => body.includes(PROMPTS[name](textOf(id), sortOf(id).topic)));
      if (!step) return send(refusal("This is no step of the ticket's route."));
      if (step !== 'reply' && !body.includes('"properties"')) return send(refusal('There is no schema.'));
      const form = chatCompletions.isStreamed({ body }) ? 'streamed' : 'whole';
      const reply =
        step === 'reply'
          ? worded[form](id)
          : typed[form](escaped(step === 'sort' ? sortOf(id) : orderOf(id)));
      if (size === 0) send(reply);
      else setTimeout(send, latencyOf(id, step, size), reply);
    };
  },
  /** One of `size` vectors, chosen by the text's ticket. Like OpenAI, it gives base64 if asked. */
  embedded(size) {
    let seed = 11;
    const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647 - 0.5;
    const vectors = Array.from({ length: size }, () => Float32Array.from({ length: DIMENSIONS }, random));
    const spellings = {
      float: vectors.map((vector) => `[${Array.from(vector, (number) => number.toFixed(9))}]`),
      base64: vectors.map((vector) => `"${Buffer.from(vector.buffer).toString('base64')}"`),
    };
    return (body, send) => {
      const { input, encoding_format: spelling = 'float' } = JSON.parse(body);
      const data = input.map(
        (text, index) => `{"index":${index},"embedding":${spellings[spelling][findId(text) % size]}}`,
      );
      send([json(`{"data":[${data}]}`)]);
    };
  },
};

/** Serves the shaped routes, and leaves the others to `handle`. */
export function shaped(handle) {
  const prepared = new Map();
  return (request, send) => {
    const [path, shape, size] = ROUTE.exec(request.path) ?? [];
    if (!path) return handle(request, send);
    if (!prepared.has(path)) prepared.set(path, SHAPES[shape](Number(size)));
    prepared.get(path)(request.body, send);
  };
}
