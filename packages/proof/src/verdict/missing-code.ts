// A compiled language cannot build a test of a function that does not exist. A dynamic one runs the test and fails it.
// Neither failure shows that the test notices a change of behaviour, so these read the two alike.

import type { ChangeFacts } from "../types.js";

const missingName = [
  /([\w$]{1,200})\)? is not (?:a function|a constructor|defined)/g,
  /(?:has no attribute|cannot import name|NameError: name|unexpected keyword argument|provide an export named) '(\w{1,200})'/g,
  /undefined (?:local variable or )?method [`'](\w{1,200})/g,
];
const missingFile = /Cannot find module|ERR_MODULE_NOT_FOUND|No module named|Failed to (?:load url|resolve import)/;
const doesNotBuild =
  /error TS\d+|error\[E\d+\]|cannot find symbol|: undefined: |undefined reference|was not declared|implicit declaration|SyntaxError|ImportError/;

/** Whether a test failed on the base code only because something that the change adds was not there. */
export function lacksNewCode(message: string, { newNames, code }: ChangeFacts): boolean {
  if (missingFile.test(message) && code.some(({ status }) => status === "added")) return true;
  return missingName.some((pattern) => [...message.matchAll(pattern)].some(([, name = ""]) => newNames.includes(name)));
}

/** The same for the output of a check that names no tests. */
export function checkLacksNewCode(output: string, change: ChangeFacts): boolean {
  return doesNotBuild.test(output) || lacksNewCode(output, change);
}
