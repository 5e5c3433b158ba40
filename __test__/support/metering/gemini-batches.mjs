// Gemini's Files and Batch APIs.

import { HOUR, fromLines, pageOf, refusal, toLines, tokensOfRows } from './batches.mjs';
import { rpcCode, wholeAnswer } from './wire.mjs';

const TYPE = 'type.googleapis.com/google.ai.generativelanguage.v1main.GenerateContentBatch';
const STATES = { running: 'RUNNING', completed: 'SUCCEEDED', cancelled: 'CANCELLED', expired: 'EXPIRED' };
const ERRORS = { cancelled: { code: 1, message: 'Cancelled' }, expired: { code: 4, message: 'Expired' } };
const time = (ms) => ms && new Date(ms).toISOString();

function resultOf(row) {
  if (row.turn) return { response: wholeAnswer(row, row.turn) };
  const { status, message = `failure ${status}` } = row.failure;
  return { error: { code: rpcCode(status), message } };
}

/** Longer than the 40 characters that `files.get` allows, as the real ones are. */
const resultFileOf = (batch) => `batch-${batch.id.padStart(36, '0')}`;

export function geminiRoutes(store) {
  const { settings } = store;
  const files = new Map();
  const uploads = [];

  const hasResults = ({ state }) =>
    state === 'completed' || (state === 'cancelled' && settings.cancelKeepsRows);
  const triedRows = (batch) => batch.results.filter(({ turn, failure }) => turn || failure);

  function outputOf(batch) {
    if (!batch.inline) return { responsesFile: `files/${resultFileOf(batch)}` };
    const inlinedResponses = triedRows(batch).map((row) => ({ metadata: row.metadata, ...resultOf(row) }));
    return { inlinedResponses: { inlinedResponses } };
  }

  function view(batch, state = STATES[batch.state]) {
    const name = `batches/${batch.id}`;
    const output = hasResults(batch) ? outputOf(batch) : undefined;
    // A count is a string, and is left out when it is zero.
    const count = (which) => String(batch.rows.filter(which).length || '') || undefined;
    return {
      name,
      metadata: {
        '@type': TYPE,
        name,
        model: `models/${batch.model}`,
        displayName: batch.displayName,
        state: `BATCH_STATE_${state}`,
        createTime: time(batch.createdAt),
        updateTime: time(batch.endedAt ?? batch.createdAt),
        endTime: time(batch.endedAt),
        batchStats: {
          requestCount: count(() => true),
          successfulRequestCount: count(({ turn }) => turn),
          failedRequestCount: count(({ failure }) => failure),
          pendingRequestCount: count(({ turn, failure }) => !turn && !failure),
        },
        output,
      },
      done: batch.state !== 'running' || undefined,
      error: ERRORS[batch.state],
      response: batch.state === 'completed' ? { '@type': `${TYPE}Output`, ...output } : undefined,
    };
  }

  function fileOf(id) {
    if (id.length > 40) throw refusal(400, 'A file id has at most 40 characters.');
    if (!files.has(id)) throw refusal(403, `The file ${id} may not exist.`);
    return files.get(id);
  }

  function startUpload({ headers, origin, bytes, json }) {
    if (headers['x-goog-upload-protocol'] !== 'resumable' || headers['x-goog-upload-command'] !== 'start') {
      throw refusal(400, 'An upload begins with the resumable protocol and the command start.');
    }
    const [size, mimeType] = ['length', 'type'].map(
      (name) => headers[`x-goog-upload-header-content-${name}`],
    );
    const displayName = bytes.length > 0 ? json().file?.displayName : undefined;
    uploads.push({ content: [], received: 0, about: { displayName, mimeType, sizeBytes: size } });
    const url = `${origin}/upload/v1beta/files?upload_id=${uploads.length - 1}&upload_protocol=resumable`;
    return { body: {}, headers: { 'x-goog-upload-url': url, 'x-goog-upload-status': 'active' } };
  }

  function upload(call) {
    const { headers, query, bytes, origin } = call;
    if (!query.has('upload_id')) return startUpload(call);
    const file = uploads[query.get('upload_id')];
    if (Number(headers['x-goog-upload-offset']) !== file?.received)
      throw refusal(400, 'Invalid upload or offset.');
    file.content.push(bytes);
    file.received += bytes.length;
    if (!headers['x-goog-upload-command']?.includes('finalize')) {
      return { body: {}, headers: { 'x-goog-upload-status': 'active' } };
    }
    if (file.received !== Number(file.about.sizeBytes))
      throw refusal(400, 'The upload is not of its stated size.');
    const id = `upload${query.get('upload_id')}`;
    Object.assign(file.about, { name: `files/${id}`, uri: `${origin}/v1beta/files/${id}`, state: 'ACTIVE' });
    files.set(id, file);
    return { body: { file: file.about }, headers: { 'x-goog-upload-status': 'final' } };
  }

  function create({ json, bytes, model }) {
    const { displayName, inputConfig: { fileName, requests } = {} } = json().batch ?? {};
    const inline = !fileName;
    const {
      maxRows = Infinity,
      maxBytes = inline ? 20e6 : 2e9,
      queueTokens = Infinity,
      queueJobs = 100,
    } = settings;
    const content = inline ? bytes : Buffer.concat(fileOf(fileName.replace('files/', '')).content);
    if (content.length > maxBytes)
      throw refusal(400, `Request payload size exceeds the limit: ${maxBytes} bytes.`);
    const lines = inline ? (requests?.requests ?? []) : fromLines(content);
    if (lines.length === 0 || lines.length > maxRows)
      throw refusal(400, 'The batch has too few or too many requests.');
    if (lines.some((line) => !line?.request || 'stream' in line.request))
      throw refusal(400, 'Invalid request in the batch.');
    const rows = lines.map(({ key, metadata, request: body }) => ({
      id: key ?? metadata?.key,
      metadata,
      format: 'gemini',
      model,
      body,
    }));
    const [tokens, running] = [tokensOfRows(rows), store.running('gemini')];
    const queued = running.reduce((sum, batch) => sum + (batch.model === model ? batch.tokens : 0), tokens);
    if (running.length >= queueJobs || queued > queueTokens)
      throw refusal(429, 'Resource has been exhausted (e.g. check quota).');
    const batch = store.create({
      provider: 'gemini',
      prefix: 'job',
      life: 48 * HOUR,
      rows,
      model,
      tokens,
      displayName,
      inline,
    });
    return { batch, body: view(batch, 'PENDING') };
  }

  function list({ query, headers }) {
    const { page, more } = pageOf(
      store.listed('gemini', { headers }),
      query.get('pageToken'),
      store.pageSize(query.get('pageSize'), 50),
    );
    const operations = page.length > 0 ? page.map((batch) => view(batch)) : undefined;
    return { body: { operations, nextPageToken: more ? page.at(-1).id : undefined } };
  }

  const poll = ({ batch }) =>
    batch.inline && hasResults(batch)
      ? { results: JSON.stringify(view(batch)), headers: { 'content-type': 'application/json' } }
      : { body: view(batch) };

  function download({ id }) {
    const batch = store.of('gemini').find((one) => resultFileOf(one) === id && hasResults(one));
    if (!batch) throw refusal(404, `The file ${id} cannot be downloaded.`);
    return { batch, results: toLines(triedRows(batch).map((row) => ({ key: row.id, ...resultOf(row) }))) };
  }

  /** A route that does something and answers with an empty object. */
  const acts = (act) => (call) => (act(call), { body: {} });

  return [
    ['upload', /^POST .*\/upload\/v1beta\/files$/, upload],
    ['download', /^GET .*\/v1beta\/files\/(?<id>[^/]+):download$/, download],
    ['file', /^GET .*\/v1beta\/files\/(?<id>[^/]+)$/, ({ id }) => ({ body: fileOf(id).about })],
    ['delete', /^DELETE .*\/v1beta\/files\/(?<id>[^/]+)$/, acts(({ id }) => fileOf(id) && files.delete(id))],
    ['create', /^POST .*\/models\/(?<model>[^/]+):batchGenerateContent$/, create],
    ['list', /^GET .*\/v1beta\/batches$/, list],
    ['poll', /^GET .*\/v1beta\/batches\/(?<batch>[^/]+)$/, poll],
    ['delete', /^DELETE .*\/v1beta\/batches\/(?<batch>[^/]+)$/, acts(({ batch }) => (batch.deleted = true))],
    [
      'cancel',
      /^POST .*\/v1beta\/batches\/(?<batch>[^/]+):cancel$/,
      acts(({ batch }) => batch.end('cancelled')),
    ],
  ];
}
