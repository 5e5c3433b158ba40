// OpenAI's Files and Batch APIs.

import { fromLines, pageOf, refusal, toLines, tokensOfRows } from './batches.mjs';
import { errorBody, wholeAnswer } from './wire.mjs';

const FORMATS = { '/v1/chat/completions': 'chat', '/v1/responses': 'responses' };
const seconds = (ms) => Math.floor(ms / 1000);

function lineOf(row, at, state) {
  const about = { id: `batch_req_${at}`, custom_id: row.id };
  const { turn, failure = { unsent: true, code: `batch_${state}`, message: `The batch ${state} first.` } } =
    row;
  if (!turn && failure.unsent) {
    const { code = 'server_error', message = 'The request could not be run.' } = failure;
    return { ...about, response: null, error: { code, message } };
  }
  const [status_code, body] = turn
    ? [200, wholeAnswer(row, turn)]
    : [failure.status, errorBody('openai', failure)];
  return { ...about, response: { status_code, request_id: `req_${at}`, body }, error: null };
}

/** The first thing that is wrong with an input file's lines. */
function lineFault(lines, endpoint) {
  const ids = new Set();
  for (const [at, line] of lines.entries()) {
    const fault = (code, message) => ({ code, message, line: at + 1, param: null });
    if (!line?.body) return fault('invalid_json_line', 'This line is not a request in JSON.');
    const { custom_id: id, method, url, body } = line;
    if (typeof id !== 'string' || !id)
      return fault('missing_required_parameter', 'custom_id must be a string.');
    if (ids.has(id)) return fault('duplicate_custom_id', 'Each custom_id must be unique.');
    if (method !== 'POST' || url !== endpoint)
      return fault('invalid_url', `Each line must POST to ${endpoint}.`);
    if (body.model !== lines[0].body.model) return fault('mismatched_model', 'A batch takes one model.');
    if (body.stream) return fault('invalid_request', 'Streaming is not supported in a batch.');
    ids.add(id);
  }
}

export function openaiRoutes(store) {
  const { settings } = store;
  const files = [];

  function addFile(filename, purpose, content, batch) {
    const about = { id: `file-${files.length + 1}`, object: 'file', filename, purpose, status: 'processed' };
    files.push({
      id: about.id,
      content,
      batch,
      about: { ...about, bytes: content.length, created_at: seconds(store.now()) },
    });
    return files.at(-1);
  }
  function fileOf(id) {
    const file = files.find((one) => one.id === id && one.content);
    if (!file) throw refusal(404, `No such file: ${id}`);
    return file;
  }
  function resultFile(batch, answered) {
    const rows =
      batch.state === 'failed' ? [] : batch.results.filter(({ turn }) => Boolean(turn) === answered);
    const content = Buffer.from(toLines(rows.map((row, at) => lineOf(row, at, batch.state))));
    return rows.length > 0 ? addFile(`${batch.id}.jsonl`, 'batch_output', content, batch).id : null;
  }

  function view(batch, status = batch.state === 'running' ? 'in_progress' : batch.state) {
    const over = status === batch.state;
    if (over)
      batch.files ??= { output_file_id: resultFile(batch, true), error_file_id: resultFile(batch, false) };
    const total = status === 'validating' || status === 'failed' ? 0 : batch.rows.length;
    const completed = batch.rows.filter(({ turn }) => turn).length;
    const failed = over ? total - completed : batch.rows.filter(({ failure }) => failure).length;
    return {
      id: batch.id,
      object: 'batch',
      ...batch.asked,
      model: batch.model,
      status,
      errors: over && batch.errors ? { object: 'list', data: batch.errors } : null,
      ...(over ? batch.files : { output_file_id: null, error_file_id: null }),
      created_at: seconds(batch.createdAt),
      expires_at: seconds(batch.expiresAt),
      ...(over && { [`${status}_at`]: seconds(batch.endedAt) }),
      request_counts: { total, completed, failed },
    };
  }

  function sizeFault(count, bytes, model, tokens) {
    const { maxRows = 50_000, maxBytes = 200e6, queueTokens = Infinity } = settings;
    const fault = (code, message) => ({ code, message, line: null, param: null });
    if (count === 0) return fault('empty_file', 'The input file is empty.');
    if (count > maxRows)
      return fault('maximum_requests_exceeded', `A batch takes at most ${maxRows} requests.`);
    if (bytes > maxBytes)
      return fault('maximum_input_file_size_exceeded', `A file takes at most ${maxBytes} bytes.`);
    const queued = store.running('openai').filter((batch) => batch.model === model);
    if (queued.reduce((sum, batch) => sum + batch.tokens, tokens) <= queueTokens) return;
    const limit = `Limit: ${queueTokens.toLocaleString('en-US')} enqueued tokens.`;
    return fault(
      'token_limit_exceeded',
      `Enqueued token limit reached for ${model} in organization org-test. ${limit}`,
    );
  }

  function create({ json }) {
    const { input_file_id, endpoint, completion_window, metadata = null } = json();
    if (!FORMATS[endpoint] || completion_window !== '24h')
      throw refusal(400, 'Invalid endpoint or completion_window.');
    const pairs = Object.entries(metadata ?? {});
    if (
      pairs.length > 16 ||
      pairs.some(([key, text]) => key.length > 64 || typeof text !== 'string' || text.length > 512)
    ) {
      throw refusal(400, 'Invalid metadata.');
    }
    const { content, about } = fileOf(input_file_id);
    if (about.purpose !== 'batch') throw refusal(400, 'The input file must have the purpose batch.');
    const lines = fromLines(content);
    const format = FORMATS[endpoint];
    const rows = lines.map((line) => ({
      id: line?.custom_id,
      format,
      model: line?.body?.model,
      body: line?.body,
    }));
    const [model, tokens] = [rows[0]?.model, tokensOfRows(rows)];
    const fault = lineFault(lines, endpoint) ?? sizeFault(rows.length, content.length, model, tokens);
    const asked = { input_file_id, endpoint, completion_window, metadata };
    const batch = store.create({
      provider: 'openai',
      prefix: 'batch_',
      rows,
      model,
      tokens,
      asked,
      errors: fault && [fault],
    });
    return { batch, body: view(batch, 'validating') };
  }

  async function upload({ bytes, headers }) {
    const form = await new Response(bytes, { headers: { 'content-type': headers['content-type'] } })
      .formData()
      .catch(() => null);
    const [file, purpose] = [form?.get('file'), form?.get('purpose')];
    if (!file?.name || !purpose) throw refusal(400, 'The form needs a file and a purpose.');
    if (purpose === 'batch' && !file.name.endsWith('.jsonl'))
      throw refusal(400, 'A batch file must be .jsonl.');
    return { body: addFile(file.name, purpose, Buffer.from(await file.arrayBuffer())).about };
  }

  function list(items, query, usual, show) {
    const { page, more } = pageOf(items, query.get('after'), store.pageSize(query.get('limit'), usual));
    const ends = { first_id: page[0]?.id ?? null, last_id: page.at(-1)?.id ?? null };
    return { body: { object: 'list', data: page.map((item) => show(item)), ...ends, has_more: more } };
  }
  function listFiles({ query }) {
    const wanted = ({ about, content }) =>
      content && about.purpose === (query.get('purpose') ?? about.purpose);
    return list(files.filter(wanted), query, 10_000, ({ about }) => about);
  }
  function deleteFile({ id }) {
    fileOf(id).content = undefined;
    return { body: { id, object: 'file', deleted: true } };
  }
  function cancel({ batch }) {
    if (batch.state !== 'running') throw refusal(409, `Cannot cancel a batch with status '${batch.state}'.`);
    batch.end('cancelled');
    return { body: view(batch, 'cancelling') };
  }

  return [
    ['upload', /^POST .*\/v1\/files$/, upload],
    ['list', /^GET .*\/v1\/files$/, listFiles],
    ['file', /^GET .*\/v1\/files\/(?<id>[^/]+)$/, ({ id }) => ({ body: fileOf(id).about })],
    ['delete', /^DELETE .*\/v1\/files\/(?<id>[^/]+)$/, deleteFile],
    [
      'download',
      /^GET .*\/v1\/files\/(?<id>[^/]+)\/content$/,
      ({ id }) => ({ batch: fileOf(id).batch, results: fileOf(id).content }),
    ],
    ['create', /^POST .*\/v1\/batches$/, create],
    ['list', /^GET .*\/v1\/batches$/, (call) => list(store.listed('openai', call), call.query, 20, view)],
    ['poll', /^GET .*\/v1\/batches\/(?<batch>[^/]+)$/, ({ batch }) => ({ body: view(batch) })],
    ['cancel', /^POST .*\/v1\/batches\/(?<batch>[^/]+)\/cancel$/, cancel],
  ];
}
