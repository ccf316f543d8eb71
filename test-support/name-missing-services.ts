import { services } from "./service-list.js";

export default function setup() {
  const missing = Object.values(services)
    .filter((service) => !service.present())
    .map(({ suites, install }) => `Skipped ${suites}. To run them: ${install}`)
    .join("\n");
  if (missing && process.env.CI) throw new Error(`CI skips no suite.\n${missing}`);
  return () => {
    if (missing) console.log(missing);
  };
}
