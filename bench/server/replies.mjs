// Replies are serialised once, so a request costs only the splicing in of its ticket's number.
import { chunk, json, refusal, STREAM_END, STREAM_HEAD } from './http.mjs';
import { findId, LOOKUPS, tokensFor } from './script.mjs';

const SLOT = '<id>';

function prepareJson(value) {
  const around = JSON.stringify(value).split(SLOT);
  return (id) => [json(around.join(id))];
}

/** Each event is an HTTP chunk. A run of events with no slot becomes one buffer. */
function prepareStream(events) {
  const parts = [];
  let run = STREAM_HEAD;
  const endRun = () => {
    const bytes = Buffer.from(run);
    if (run) parts.push(() => bytes);
    run = '';
  };
  for (const event of events) {
    const around = event.split(SLOT);
    if (around.length === 1) {
      run += chunk(event);
    } else {
      endRun();
      parts.push((id) => chunk(around.join(id)));
    }
  }
  run += STREAM_END;
  endRun();
  return (id) => parts.map((part) => part(id));
}

/** For each mode of the server, a function from a request's body to the parts of its reply. */
export function prepareReplies(format) {
  const tokens = tokensFor(SLOT);
  const answer = prepareJson(format.answer(tokens));
  const stream = prepareStream(format.events(tokens));
  // Each turn's reply has its own id: LangGraph keeps only the last message of an id.
  const calls = LOOKUPS.map(({ name, from }, turn) =>
    prepareJson(format.toolCall(`${SLOT}_${turn}`, name, { [from]: `${from}-${SLOT}` })),
  );
  const turns = [...calls, answer];
  return {
    whole: (body) => answer(findId(body)),
    streamed: (body) => stream(findId(body)),
    tools(body) {
      const id = findId(body);
      const turn = body.split(format.toolResultMark).length - 1;
      const due = [
        ...LOOKUPS.map(({ name }) => name),
        ...LOOKUPS.slice(0, turn).map(({ to }) => `${to}-${id}`),
      ];
      const missing = due.find((text) => !body.includes(text));
      if (missing) return refusal(`Turn ${turn + 1} of the tool loop lacks ${missing}.`);
      return turns[turn]?.(id) ?? refusal('There are more tool results than calls.');
    },
  };
}
