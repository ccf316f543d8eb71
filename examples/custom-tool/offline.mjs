export const script = () => [
  { tool: { name: "file_ticket", input: { title: "split drops the leftover cents" } } },
  { reply: { filed: 1 } },
];
