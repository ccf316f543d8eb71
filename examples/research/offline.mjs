export function script(prompt) {
  if (prompt.includes("Break this")) return [{ reply: { questions: ["What does it export?", "How is it tested?"] } }];
  if (prompt.includes("Combine"))
    return [{ reply: { answer: "It exports split, and node:test tests it.", files: ["src/split.js"] } }];
  return [{ reply: { answer: prompt.includes("export") ? "split" : "With node:test", files: ["src/split.js"] } }];
}
