import { posix } from "node:path";
import { expect, it } from "vitest";
import { spotsOfProject } from "./own-packages.js";

const files = {
  "package.json": '{ "name": "debug", "private": true }',
  "js/package.json": '{ "name": "@shop/cart" }',
  "test/fixtures/package.json": '{ "name": "lodash" }',
  "py/pyproject.toml": '[build-system]\nrequires = []\n\n[project]\nversion = "1"\nname = "shop-cart"\n',
  "py/src/basket/__init__.py": "",
  "go.mod": "module example.com/Shop/cart\n",
  "Cargo.toml": '[package]\nname = "cart"\n',
  "pom.xml": "<parent><artifactId>base</artifactId></parent><artifactId>cart</artifactId>",
};

it.each([
  ["/p/node_modules/a/node_modules/@shop/cart", true],
  ["/p/.yarn/cache/@shop-cart-npm-1.2.0-ab-cd.zip", true],
  ["/p/.yarn/cache/@shop-cart-ui-npm-1.2.0-ab-cd.zip", false],
  ["/p/node_modules/debug", false],
  ["/p/node_modules/lodash", false],
  ["/v/site-packages/shop_cart.py", true],
  ["/v/site-packages/pip/_vendor/basket", true],
  ["/v/site-packages/shop_cart-1.0.dist-info", false],
  ["/h/go/pkg/mod/example.com/!shop/cart@v1.2.0", true],
  ["/h/go/pkg/mod/cache/download/example.com/!shop/cart/@v", true],
  ["/h/.cargo/registry/cache/index/cart-1.2.0.crate", true],
  ["/h/.cargo/registry/src/index/cart-derive-1.2.0", false],
  ["/h/.m2/repository/com/shop/cart", true],
  ["/h/.m2/repository/com/shop/base", false],
])("tells whether %s is a copy of the project", (path, isCopy) => {
  const spots = spotsOfProject(Object.keys(files), (file) => files[file]);
  expect(spots.some(({ folder, name }) => folder.test(posix.dirname(path)) && name.test(posix.basename(path)))).toBe(
    isCopy,
  );
});
