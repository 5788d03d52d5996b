// `output.prompt` would replace the built-in prompt, but with it the previous summary is lost.
export const AconGuideline = async () => ({
  "experimental.session.compacting": async (_input, output) => {
    output.context.push(GUIDELINE);
  },
});
