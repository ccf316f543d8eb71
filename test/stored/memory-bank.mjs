// The bank that each sample in `memory` holds.

export const bank = "shop";

export const model = {
  provider: "test",
  modelId: "lengths",
  doEmbed: async ({ values }) => ({ embeddings: values.map(({ length }) => [length % 7, length % 3, 1]) }),
};

const texts = {
  sums: "Sums are kept in cents.",
  chinese: "部署之前必须先运行数据库迁移，否则订单服务无法启动。",
  japanese: "請求書の金額はセント単位で保存する。",
  thai: "เกตเวย์ชำระเงินหมดเวลาหลังสามสิบวินาที",
  french: "Le déploiement échoue quand le certificat est expiré.",
  printer: "Invoices are printed with wkhtmltopdf.",
};

export async function fill(store) {
  const timestamp = "2026-01-31T14:05:00Z";
  await store.retain([{ bank, id: "sums", text: "Sums are kept in dollars.", timestamp }]);
  await store.retain([
    ...Object.entries(texts).map(([id, text]) => ({ bank, id, text, timestamp, metadata: { run: id } })),
    { bank, id: "neighbour", text: "It takes a minute.", timestamp, metadata: { run: "chinese" } },
    { bank, id: "tagged", text: "登录页面有十分钟的缓存。", timestamp, tags: ["team:a"] },
    { bank, id: "correction", text: "Use Typst.", timestamp, metadata: { replaces: "printer" } },
  ]);
  await store.putPrimer({ bank, id: "rules", text: "Be brief." });
}
