import { Agent, createKnowledgeBase, Memory, type EmbeddingProvider, type MemoryEntry } from 'praisonai';

class PersistentMemory extends Memory {
  private userId = 'ann';
  private saved = new Map<string, MemoryEntry[]>();

  async add(content: string, role: string, metadata?: Record<string, unknown>) {
    await super.add(content, role, metadata);
    this.saved.set(this.userId, this.toJSON());
  }

  load() {
    this.fromJSON(this.saved.get(this.userId) ?? []);
  }
}

const embeddingProvider: EmbeddingProvider = {
  embed: async (text: string): Promise<number[]> => [text.length],
  embedBatch: async (texts: string[]): Promise<number[][]> => texts.map((text) => [text.length]),
};

const memory = new PersistentMemory();
const knowledgeBase = createKnowledgeBase({ embeddingProvider, similarityThreshold: 0.7, maxResults: 5 });
new Agent({ memory, knowledgeBase });

memory.buildContext({ entries: await memory.search('work'), format: 'bullet' }) satisfies string;
(await knowledgeBase.search('returns', 3)).map(({ document }) => document.content) satisfies string[];

// @ts-expect-error A document is an object.
await knowledgeBase.add('notes.md');
