import { services } from "./service-list.js";

export default function setup({ vitest }) {
  const missing = Object.values(services)
    .filter((service) => !service.present())
    .map(({ suites, install }) => `Skipped ${suites}. To run them: ${install}`)
    .join("\n");
  if (missing && process.env.CI) throw new Error(`CI skips no suite.\n${missing}`);
  const isQuick = !vitest.projects.some((project) => project.name === "long");
  return () => {
    if (missing) console.log(missing);
    if (isQuick) console.log("These were the quick suites. To run the long ones too: npm run test:all");
  };
}
