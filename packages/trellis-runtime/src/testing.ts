export { scriptedAgent } from "@espalier/tool-context/testing";
export { createTestClock, type TestClock } from "./testing/clock.js";
export { journalConformance } from "./testing/journal-conformance.js";
