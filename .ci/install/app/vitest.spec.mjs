import * as praisonai from 'praisonai';
import * as testing from 'praisonai/testing';
import { expect, test } from 'vitest';
import job from './job.cjs';

test('the job', async () => {
  const { parsed } = await job(praisonai, testing);
  expect(parsed).toStrictEqual({ line: 'Buy a lamp.', price: 59 });
}, 30_000);
