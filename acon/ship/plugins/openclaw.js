const render = ({ role, toolName, content, ...rest }) => {
  const blocks = Array.isArray(content) ? content : [{ type: "text", text: content ?? JSON.stringify(rest) }];
  const lines = blocks.map((block) => {
    if (block.type === "toolCall") return `${block.name}(${JSON.stringify(block.arguments)})`;
    return block.type === "text" ? block.text : `[${block.type}]`;
  });
  return `${toolName ?? role}: ${lines.join("\n")}`;
};

export default {
  id: "acon",
  register(api) {
    api.registerCompactionProvider({
      id: "acon",
      label: "acon guideline",
      async summarize({ messages, previousSummary, customInstructions, signal }) {
        const earlier = previousSummary ? [`earlier summary: ${previousSummary}`] : [];
        const reply = await api.runtime.llm.complete({
          systemPrompt: [GUIDELINE, customInstructions].filter(Boolean).join("\n\n"),
          messages: [{ role: "user", content: [...earlier, ...messages.map(render)].join("\n\n") }],
          purpose: "acon.compaction",
          signal,
        });
        // Throwing hands the job to the built-in summarizer, which is better than half a summary.
        if ((reply.stopReason ?? "stop") !== "stop") throw new Error(`The summary ended on ${reply.stopReason}.`);
        return reply.text;
      },
    });
  },
};
