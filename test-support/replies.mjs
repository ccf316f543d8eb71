// Builders of Trellis replies. Plain JavaScript, so that the configs which the built command loads can import it too.

export const node = (id, role, work, more = {}) => ({
  tag: "agent",
  id,
  role,
  work,
  goal: `Do ${id}`,
  acceptance: [{ id: "done", requirement: "It is done" }],
  ...more,
});
export const sequence = (...steps) => ({ tag: "sequence", steps });
export const parallel = (...branches) => ({ tag: "parallel", branches });

export const delegate = (root, notes) => ({ outcome: { tag: "subworkflow", rationale: "Because", root }, notes });
export const blocked = (needs = "a password") => ({
  outcome: { tag: "blocked", summary: "Stuck", tried: ["it"], needs },
});

/** Judges every criterion of the task that `meta` describes. A review passes. */
export const complete = (meta, { status = "passed", ...more } = {}) => ({
  outcome: {
    tag: "complete",
    summary: `Finished ${meta.node}`,
    acceptance: meta.acceptance.map((id) => ({ id, status, evidence: ["Seen"] })),
    ...(meta.work === "review" && { verdict: "pass" }),
    ...more,
  },
});
