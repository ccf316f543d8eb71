// A project whose checks start green although it has a bug: `total` ignores each item's count.

export const testFile = (body, imports = "{ total }") =>
  `const { test } = require("node:test");\nconst assert = require("node:assert");\nconst ${imports} = require("../cart.js");\n${body}\n`;

export const oldTests = `test("sums prices", () => { assert.equal(total([{ price: 2, count: 1 }, { price: 3, count: 1 }]), 5); });
test("is 0 when empty", () => { assert.equal(total([]), 0); });`;
export const newTest = 'test("multiplies by count", () => { assert.equal(total([{ price: 2, count: 3 }]), 6); });';

export const shop = {
  "package.json": JSON.stringify({ name: "shop", scripts: { test: "node --test" } }, null, 2),
  "README.md": "# Shop\n",
  "cart.js": "exports.total = (items) => items.reduce((sum, item) => sum + item.price, 0);\n",
  "test/cart.test.js": testFile(oldTests),
};

export const fixedCart = {
  "cart.js": "exports.total = (items) => items.reduce((sum, item) => sum + item.price * item.count, 0);\n",
};
export const countTest = { "test/count.test.js": testFile(newTest) };
export const fixWithTest = { ...fixedCart, ...countTest };
