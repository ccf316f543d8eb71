import { loadTokenizer } from "@espalier/memory-core";
import { describe, expect, it } from "vitest";
import { seeded } from "../../../test-support/random.js";
import { bankIdOf, documentIdOf, documentIdsFor, isAddressable } from "../src/names.js";
import { fitQuery } from "../src/query.js";
import { relevant } from "../src/selection.js";
import { idsOf } from "./harness.js";

const tokenizer = await loadTokenizer();

describe("names", () => {
  it("never collide, even with a name that copies another's id", () => {
    const random = seeded("names");
    const parts = ["a", "A", "/", ".", "_", "%2F", "~", "\\", "-", "𠮷".repeat(30)];
    const names = new Set(
      Array.from({ length: 3000 }, () => Array.from({ length: random.int(1, 4) }, () => random.pick(parts)).join("")),
    );
    for (const idOf of [bankIdOf, documentIdOf]) {
      const all = new Set([...names, ...[...names].map(idOf)]);
      const ids = [...all].map(idOf);
      expect(new Set(ids).size).toBe(all.size);
      expect(ids.filter((id) => Buffer.byteLength(id) > 192 || /^_|\//.test(id) || !isAddressable(id))).toEqual([]);
    }
  });

  it("stay readable", () => {
    expect(["user-a@b", "记忆 é", "my_bank"].map(bankIdOf)).toEqual(["user-a@b", "记忆 é", "my_bank"]);
    expect(bankIdOf("team/web app")).toMatch(/^team-web-app~[0-9a-f]{32}$/);
  });

  it("lead a forget to no other route and no other memory", () => {
    for (const id of ["..", ".", "a/../b", "a/chunks", "a/", documentIdOf("a/b")]) {
      expect(documentIdsFor(id)).toEqual([documentIdOf(id)]);
    }
  });
});

describe("a query", () => {
  it("is sent as it is when it fits", () => {
    expect(fitQuery("Why?  Why?\nThe cache.", 450, tokenizer)).toBe("Why?  Why?\nThe cache.");
  });

  it.each([
    ["English", (n) => `Step ${n} is to read the notes with care. `, "The uploader fails with ENOSPC on tmpfs."],
    ["Chinese", (n) => `第${n}步请仔细阅读说明。`, "部署之前必须先运行数据库迁移。"],
    ["Russian", (n) => `Шаг ${n}: прочитайте заметки. `, "Перед выпуском обновите журнал изменений."],
    ["Hindi", (n) => `चरण ${n} ध्यान से पढ़ें।`, "तैनाती से पहले डेटाबेस माइग्रेशन चलाएँ।"],
    ["text without punctuation", (n) => `read note ${n} with care `, "ENOSPC"],
  ])("in %s keeps its telling part, wherever that is", (_, filler, telling) => {
    for (const at of [0, 700, 2000]) {
      const query = Array.from({ length: 2000 }, (_, n) => filler(n)).toSpliced(at, 0, `${telling} `);
      const fitted = fitQuery(query.join(""), 450, tokenizer);
      expect(fitted).toContain(telling);
      expect(tokenizer.count(fitted)).toBeLessThanOrEqual(450);
    }
  });

  it.each(["x", "𠮷", "a1 ", "word.\n"])("of a million times %j fits", (unit) => {
    const fitted = fitQuery(unit.repeat(1_000_000), 450, tokenizer);
    expect(fitted.isWellFormed() && fitted.startsWith(unit.trim())).toBe(true);
    expect(tokenizer.count(fitted)).toBeLessThanOrEqual(450);
  });
});

describe("the floor", () => {
  const query = "How much water do giraffes need during the dry season?";
  const facts = {
    keyword: { text: "Printers need fonts.", scores: { keyword: 0.1 } },
    linked: { text: "Printers jam.", scores: {} },
    similar: { text: "Camels drink rarely.", scores: { semantic: 0.4 } },
    rejected: { text: "Printers jam.", scores: { semantic: 0.5, reranker: 0.00002 } },
    reranked: { text: "Camels drink rarely.", scores: { reranker: 0.2 } },
    plausible: { text: "Camels drink rarely.", scores: { semantic: 0.4, reranker: 0.002 } },
    close: { text: "Camels drink rarely.", scores: { semantic: 0.8, reranker: 0.0009 } },
    distant: { text: "Printers jam.", scores: { semantic: 0.4, reranker: 0.0009 } },
    unrelated: { text: "Printers jam.", scores: { semantic: 0.8, reranker: 0.00002 } },
    doubtful: { text: "Printers jam.", scores: { reranker: 0.002 } },
    worded: { text: "Giraffes find water in any season.", scores: { reranker: 0.002 } },
  };

  it.each([
    [["keyword", "linked", "rejected"], []],
    [
      ["keyword", "linked", "similar"],
      ["keyword", "similar"],
    ],
    [["linked", "rejected", "reranked"], ["reranked"]],
    [["doubtful", "plausible"], ["plausible"]],
    [["close", "distant", "unrelated"], ["close"]],
    [["linked", "worded"], ["worded"]],
  ])("of %j keeps %j", (found, kept) => {
    const results = found.map((id) => ({ id, ...facts[id] }));
    expect(idsOf(relevant(results, query))).toEqual(kept);
  });

  it("asks a long query for more shared words, but no more than half of a short fact", () => {
    const words = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index}`).join(" ");
    const keeps = (shared, others) =>
      relevant([{ text: `${words("asked", shared)} ${words("other", others)}` }], words("asked", 144)).length === 1;
    expect([keeps(11, 50), keeps(12, 50), keeps(3, 0), keeps(4, 4)]).toEqual([false, true, false, true]);
  });
});
