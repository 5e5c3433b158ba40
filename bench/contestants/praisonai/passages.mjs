import { KnowledgeBase } from '../../../dist/index.mjs';

export function open(path) {
  const kb = new KnowledgeBase({ path });
  return {
    add: (documents) => kb.addBatch(documents),
    best: async (query) => (await kb.search(query))[0]?.document.id,
    close: () => kb.close(),
  };
}
