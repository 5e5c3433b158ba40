test('the job', async () => {
  const { parsed } = await require('./job.cjs')(require('praisonai'), require('praisonai/testing'));
  expect(parsed).toStrictEqual({ line: 'Buy a lamp.', price: 59 });
}, 30_000);
