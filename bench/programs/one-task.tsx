import { defineWorkflow, Task } from "@espalier/trellis-runtime";

export default defineWorkflow({ name: "one-task" }, () => <Task id="task" run={() => ({ text: "x".repeat(1024) })} />);
