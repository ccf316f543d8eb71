export { type Config, defineConfig } from "./project/config.js";
export { type TrellisWorkflowOptions, trellisWorkflow } from "./project/trellis-workflow.js";
