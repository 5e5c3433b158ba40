/** A hand-written loop's whole tool handling: it validates nothing and catches nothing. */
export const runTool = (tools, name, input) => tools.find((tool) => tool.name === name).execute(input);
