// Model-written digests and goals. Each related goal is about its own digest, and no unrelated goal is about any.

const digest = (goal, outcome, lessons, findings, files) =>
  [
    `Goal: ${goal}`,
    `Outcome: ${outcome}`,
    "Lessons:",
    ...lessons.map((line) => `- ${line}`),
    "Findings:",
    ...findings.map((line) => `- ${line}`),
    `Files: ${files}`,
  ].join("\n");

export const digests = {
  login: digest(
    "Fix the flaky login test",
    "The test now passes 200 times in a row. The session cookie was read before the redirect had finished.",
    ["Wait for the redirect instead of sleeping.", "Run the auth tests with a fresh cookie jar for each case."],
    ["The login form posts twice when the user presses Enter."],
    "src/auth/login.ts, test/login.test.ts",
  ),
  csv: digest(
    "Add CSV export to the orders report",
    "Orders can be exported from the report page, and a large number of rows is streamed rather than held in memory.",
    ["Excel needs a byte order mark to read UTF-8.", "Quote any field that has a comma or a line break."],
    ["The report query has no index on the created date, so it is slow for a whole year."],
    "src/reports/export.ts, src/reports/orders.ts",
  ),
  migration: digest(
    "Move the customer address into its own table",
    "Added a migration and a backfill. Both ran against a copy of the production database without an error.",
    [
      "Postgres locks the table when a column with a default is added, so add it as nullable first.",
      "Backfill in batches of 5,000 rows, or the replica falls behind.",
      "Every migration needs a down step, because the release script checks for one.",
    ],
    [
      "About 3% of the addresses have no country.",
      "The billing service reads the old column directly, and has to change before that column can be dropped.",
      "The seed data is out of date and does not cover customers with more than one address.",
    ],
    "db/migrations/0042_addresses.sql, src/customers/repository.ts, src/billing/invoice.ts",
  ),
  docker: digest(
    "Make the Docker image smaller",
    "The image went from 1.2 GB to 180 MB with a multi-stage build.",
    ["Copy the lockfile before the source, so that the install layer is cached.", "Alpine breaks sharp; use slim."],
    ["The old image contained the whole git history."],
    "Dockerfile, .dockerignore",
  ),
  slug: digest(
    "Write a slugify function",
    "slugify lowercases a title, strips accents and joins the words with hyphens. All checks pass.",
    ["Normalize to NFD before removing accents.", "An empty result must throw, since the router needs a name."],
    ["Two posts with the same title get the same slug."],
    "src/slugify.js, test/slugify.test.js",
  ),
  limit: digest(
    "Rate limit the public API",
    "Each key gets 100 requests a minute from a token bucket in Redis. The response is 429 with Retry-After.",
    ["Use a Lua script, so that the read and the write are one step.", "Fail open when Redis is down."],
    ["The health check shares the middleware and must be left out."],
    "src/api/rate-limit.ts, src/api/server.ts",
  ),
};

export const relatedGoals = {
  login: [
    "Fix login",
    "Add a remember-me option to the login form",
    "Users are logged out at random. Find out why the session cookie is lost after the redirect from the identity provider, and cover it with a test.",
  ],
  csv: ["Export invoices as CSV", "Speed up the orders report", "The exported file shows garbled accents in Excel"],
  migration: [
    "Write a migration that adds a phone column",
    "Validate customer addresses",
    "Split the name of a supplier into first and last name. The Postgres table is large, so the backfill must not block writes, and the old column stays until next month.",
  ],
  docker: ["Speed up the Docker build", "Upgrade Node in the Dockerfile"],
  slug: [
    "Make slugify handle emoji",
    "Make slugs unique",
    "Add a maximum length option to slugify, and document it in the README",
  ],
  limit: ["Raise the rate limit for paid keys", "Move Redis to a cluster", "Clients get 429 too early"],
};

export const unrelatedGoals = [
  "Fix the broken tooltip test",
  "Add dark mode to the settings page",
  "Write a function that parses cron expressions",
  "Update the README and add a changelog",
  "Implement a binary search tree in src/tree.ts with tests",
  "Translate the onboarding emails into German",
  "Show an error when the user uploads a video that is too large",
  "Replace moment with date-fns in the calendar widget",
  "Add keyboard shortcuts to the editor. Each shortcut must be listed in the help dialog, and the user can change it. Make sure that all existing tests pass, and do not change the public interface of any file in src.",
  "Our mobile app crashes on startup on older Android phones. Find the cause from the stack traces, write down your findings, and fix it. The outcome should be a small change with a test. Check that the splash screen still shows, that push notifications arrive, and that the number of frames dropped on the first page does not go up. Report any lessons for the team.",
  "Build a chess engine that plays legal moves, including castling, promotion and en passant. Represent the board as an array, search four moves deep with alpha-beta pruning, and score a position by material. Read a position from a FEN string and print the best move on one line. It must answer in under a minute, and throw an error for an empty or invalid input. Keep the source in one folder, name things clearly, and add a script that runs the whole suite.",
  "Plan a birthday party for a large number of children",
];
