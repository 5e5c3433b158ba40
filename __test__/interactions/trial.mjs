// Runs a plan under a condition, call after call, and records what each call did.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { captureWarnings, modelServer, tempFolder } from '../support/index.mjs';
import { INVARIANTS } from './invariants.mjs';
import { describe, dice, planOf } from './plan.mjs';
import { build } from './team.mjs';

const MOST_CALLS = 100;

/** An executor runs one call of a team, and resolves to its report. */
export const inProcess = (team, input, options) => team().run(input, options);

/** One `run()`. Its `effects` are the paid requests, tool runs and handler runs that it began. */
class Call {
  effects = [];
  requests = 0;
  refused = 0;
  clock = 0;
  controller = new AbortController();

  constructor(fields) {
    Object.assign(this, fields);
  }

  /** An `outcome` is `failed`, or `rejected` for an answer that a guardrail or a schema will refuse. */
  effect = async (kind, work, key, run, outcome) => {
    const effect = {
      kind,
      work,
      id: `${kind} of ${work} (${key})`,
      outcome,
      began: ++this.clock,
      ended: Infinity,
    };
    if (this.effects.push(effect) === this.cancelAt) this.controller.abort();
    try {
      return await run();
    } catch (error) {
      effect.outcome = 'failed';
      throw error;
    } finally {
      if (!this.controller.signal.aborted) effect.ended = ++this.clock;
    }
  };

  respond({ body }) {
    const refusal = this.refuse?.(this.requests + 1);
    this.requests++;
    if (refusal) this.refused++;
    const { work, key, reply, outcome } = this.script(body);
    return refusal || this.effect('request', work, key, () => reply, outcome);
  }
}

const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder)
      .filter((name) => /^\w.*\.(csv|jsonl)$/.test(name))
      .map((name) => [name, readFileSync(join(folder, name), 'utf8').replaceAll(folder, '')]),
  );

/** A function that runs `plan` to its end. With no condition, that is the plain run: one call, and no store. */
async function runner(t, plan) {
  // A header names each request's call, since one can arrive after its call was cancelled.
  const everyCall = [];
  const { baseUrl } = await modelServer(t, (_, request) =>
    everyCall[request.headers['x-call']].respond(request),
  );

  return async (calls, execute, condition) => {
    const folder = tempFolder(t, { 'rows.csv': `id\n${plan.rows.join('\n')}\n` });
    const plain = !condition;
    let approvals;
    while (calls.length < MOST_CALLS) {
      const connection = { baseUrl, headers: { 'x-call': String(everyCall.length) } };
      const number = calls.length;
      const call = new Call({ plain, folder, connection, ...condition?.({ number }) });
      everyCall.push(call);
      calls.push(call);
      const { team, script } = build(plan, call, {
        store: `sqlite:${join(folder, 'runs.db')}`,
        ...call.options,
      });
      call.script = script;
      const options = plain ? {} : { runId: folder.slice(-6), approvals, signal: call.controller.signal };
      const input = { rows: plan.rows.map((id) => ({ id })) };
      call.report = await execute(team, input, { ...options, sessionId: plan.sessionId });
      call.files = filesIn(folder);
      const decided = (call.report.approvals ?? []).slice(0, call.decisions);
      approvals = Object.fromEntries(decided.map(({ id }) => [id, true]));
      const disturbed = call.refused > 0 || call.controller.signal.aborted;
      call.finished = !disturbed && !['paused', 'budget_exceeded'].includes(call.report.status);
      // One more call follows the first to finish, and must find nothing left to do.
      if (plain || (call.finished && calls.at(-2)?.finished)) return calls;
    }
    throw new Error(`The run had not finished after ${MOST_CALLS} calls.`);
  };
}

function story(calls) {
  const lines = calls.map(({ report, effects, refused }, number) => {
    const began = effects.map(({ id }) => `\n    ${id}`).join('');
    return `  call ${number}: ${report?.status}, ${refused} requests refused${began}`;
  });
  return lines.join('\n');
}

/** Tests each seed's team under each of `conditions`. `executor(t)` resolves to the executor to use. */
export function crossAll(title, { seeds, conditions, executor, concurrency, without }) {
  test(title, { concurrency }, async (t) => {
    captureWarnings(t);
    const execute = await executor(t);
    const cross = async (t, seed) => {
      const plan = planOf(seed, without);
      const run = await runner(t, plan);
      const [plain] = await run([], inProcess);
      const counts = { requests: plain.requests, effects: plain.effects.length };
      for (const [name, condition] of Object.entries(conditions)) {
        await t.test(`seed ${seed} with ${name}`, async () => {
          const calls = [];
          let rule = 'the run ends';
          try {
            await run(calls, execute, condition(dice([seed, name]), counts));
            for (rule of Object.keys(INVARIANTS)) INVARIANTS[rule]({ plan, plain, calls });
          } catch (error) {
            const rerun = `To run it alone, set SEEDS=${seed}. The team:\n${describe(plan)}`;
            throw new Error(`It is not true that ${rule}: ${error.message}\n${rerun}\n${story(calls)}`, {
              cause: error,
            });
          }
        });
      }
    };
    await Promise.all(seeds.map((seed) => t.test(`seed ${seed}`, { concurrency: 1 }, (t) => cross(t, seed))));
  });
}
