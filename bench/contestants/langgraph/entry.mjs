export const load = async () => (await import('@langchain/langgraph')).StateGraph;
