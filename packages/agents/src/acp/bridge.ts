import { type ServedTools, TOKEN_VARIABLE } from "../tools/serve.js";

/** Posts each line of its input to the tool server, and prints each event of the answer as a line. */
const BRIDGE = `
const lines = (input) => require("node:readline").createInterface({ input });
const headers = {
  authorization: "Bearer " + process.env.${TOKEN_VARIABLE},
  "content-type": "application/json",
  accept: "application/json, text/event-stream",
};
const print = (line) => line.startsWith("data: ") && console.log(line.slice(6));
lines(process.stdin).on("line", (line) =>
  require("node:http").request(process.argv[1], { method: "POST", headers }, (answer) => lines(answer).on("line", print)).end(line));`;

/** The tool server as a program, for an agent that cannot reach one over HTTP. Every agent can start a program. */
export const stdioBridge = ({ url, token }: ServedTools) => ({
  command: process.execPath,
  args: ["-e", BRIDGE, url],
  env: [{ name: TOKEN_VARIABLE, value: token }],
});
