import "@xyflow/react/dist/style.css";
import "react-diff-view/style/index.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/run.css";
import "./styles/views.css";
import { createRoot } from "react-dom/client";
import { App } from "./app.js";

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
