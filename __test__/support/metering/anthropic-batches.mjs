// Anthropic's Message Batches API.

import { pageOf, refusal, toLines } from './batches.mjs';
import { errorBody, wholeAnswer } from './wire.mjs';

const time = (ms) => new Date(ms).toISOString();

function typeOf({ turn, failure }, { state }) {
  if (turn || failure) return turn ? 'succeeded' : 'errored';
  return state === 'expired' ? 'expired' : 'canceled';
}

function view(batch, origin, status = batch.state === 'running' ? 'in_progress' : 'ended') {
  const over = status === 'ended';
  const request_counts = { processing: 0, succeeded: 0, errored: 0, canceled: 0, expired: 0 };
  for (const row of batch.rows) request_counts[over ? typeOf(row, batch) : 'processing'] += 1;
  return {
    id: batch.id,
    type: 'message_batch',
    processing_status: status,
    request_counts,
    created_at: time(batch.createdAt),
    expires_at: time(batch.expiresAt),
    ended_at: over ? time(batch.endedAt) : null,
    cancel_initiated_at: batch.state === 'cancelled' ? time(batch.endedAt) : null,
    archived_at: null,
    results_url: over ? `${origin}/v1/messages/batches/${batch.id}/results` : null,
  };
}

function mustBeOver(batch) {
  if (batch.state === 'running') throw refusal(400, `The batch ${batch.id} has not ended.`);
}

function download({ batch }) {
  mustBeOver(batch);
  const resultOf = (row) => ({
    type: typeOf(row, batch),
    message: row.turn && wholeAnswer(row, row.turn),
    error: row.failure && errorBody('anthropic', row.failure),
  });
  return { results: toLines(batch.results.map((row) => ({ custom_id: row.id, result: resultOf(row) }))) };
}

function cancel({ batch, origin }) {
  if (batch.state !== 'running') throw refusal(400, `The batch ${batch.id} has already ended.`);
  batch.end('cancelled');
  return { body: view(batch, origin, 'canceling') };
}

function remove({ batch }) {
  mustBeOver(batch);
  batch.deleted = true;
  return { body: { id: batch.id, type: 'message_batch_deleted' } };
}

export function anthropicRoutes(store) {
  function create({ json, bytes, origin }) {
    const { maxRows = 100_000, maxBytes = 256e6, queueRows = 200_000 } = store.settings;
    if (bytes.length > maxBytes) throw refusal(413, `A batch takes at most ${maxBytes} bytes.`);
    const { requests = [] } = json();
    if (requests.length === 0 || requests.length > maxRows)
      throw refusal(400, `requests: 1 to ${maxRows} are allowed.`);
    const ids = requests.map(({ custom_id }) => custom_id);
    const bad = ids.findIndex((id) => typeof id !== 'string' || !/^[\w-]{1,64}$/.test(id));
    if (bad >= 0) throw refusal(400, `requests.${bad}.custom_id: must match ^[a-zA-Z0-9_-]{1,64}$`);
    if (new Set(ids).size < ids.length) throw refusal(400, 'requests: each custom_id must be unique.');
    if (store.running('anthropic').reduce((sum, { rows }) => sum + rows.length, ids.length) > queueRows) {
      throw refusal(
        429,
        `This would exceed your limit of ${queueRows} batch requests in the processing queue.`,
      );
    }
    const rows = requests.map(({ custom_id: id, params: body }) => ({
      id,
      format: 'anthropic',
      model: body?.model,
      body,
    }));
    const batch = store.create({ provider: 'anthropic', prefix: 'msgbatch_', rows });
    return { batch, body: view(batch, origin) };
  }

  function list({ query, origin, headers }) {
    const [all, before] = [store.listed('anthropic', { headers }), query.get('before_id')];
    const size = store.pageSize(query.get('limit'), 20);
    const { page, more } = before
      ? pageOf(all.toReversed(), before, size)
      : pageOf(all, query.get('after_id'), size);
    const data = (before ? page.toReversed() : page).map((batch) => view(batch, origin));
    return {
      body: { data, has_more: more, first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null },
    };
  }

  return [
    ['create', /^POST .*\/messages\/batches$/, create],
    ['list', /^GET .*\/messages\/batches$/, list],
    [
      'poll',
      /^GET .*\/messages\/batches\/(?<batch>[^/]+)$/,
      ({ batch, origin }) => ({ body: view(batch, origin) }),
    ],
    ['delete', /^DELETE .*\/messages\/batches\/(?<batch>[^/]+)$/, remove],
    ['download', /^GET .*\/messages\/batches\/(?<batch>[^/]+)\/results$/, download],
    ['cancel', /^POST .*\/messages\/batches\/(?<batch>[^/]+)\/cancel$/, cancel],
  ];
}
