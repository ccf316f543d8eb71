// Random workflows. The seed alone decides the tree, and how each task's agent behaves.

import {
  Approval,
  Branch,
  defineWorkflow,
  Loop,
  Memory,
  Parallel,
  Prove,
  Sequence,
  Solve,
  Task,
  Trellis,
} from "@espalier/trellis-runtime";
import { z } from "zod";
import { seeded } from "../random.js";
import { castFor, toolsFor } from "./agents.js";
import { appendTo, randomTerms } from "./checks.js";
import { drawing } from "./odds.js";

export const bank = "shop";
const Answer = z.object({ summary: z.string(), lessons: z.array(z.string()) });
const ample = { tokens: 1e9, usd: 1e6 };

/** A crash costs money, so under a `tight` budget a crashed run may rightly get less far than an undisturbed one. */
export function settingsFor({ seed, tight }) {
  const random = seeded(`settings ${seed}`);
  const scarce = random.pick([{ tokens: random.int(1000, 4000) }, { usd: random.int(8, 32) / 8 }]);
  return { maxConcurrency: random.pick([1, 2, 4, 4]), budget: tight ? scarce : random.pick([undefined, ample]), ample };
}

const criticalExecutionPolicy = {
  allowedCategories: ["data_integrity"],
  allowedPathPrefixes: ["core"],
  maxChangedLines: 50,
};

export function randomWorkflow(scenario, life) {
  const { seed, git, proofs } = scenario;
  const random = seeded(`workflow ${seed}`);
  const happens = drawing(random, scenario);
  const agents = castFor(scenario, life);
  const tools = toolsFor(life);
  const ids = [];
  const newId = (kind) => ids[ids.push(`${kind}${ids.length}`) - 1];
  /** Reads what the steps before it gave, so that a resume which shows it something else changes the result. */
  const reader = () => {
    const earlier = ids.filter((id) => /^(ask|compute)/.test(id)).slice(-2);
    return (scope) => JSON.stringify([scope.iteration, ...earlier.map((id) => scope.outputMaybe(id))]).slice(0, 300);
  };

  const leaves = {
    ask() {
      const read = reader();
      const habit = random.pick(["steady", "steady", "steady", "garbles", "garbles", "fails", "hands over", "cached"]);
      return Task({
        id: newId("ask"),
        agent: habit === "hands over" ? [agents.broken, agents.luna] : agents.terra,
        output: Answer,
        edits: git && random.chance(0.6),
        meta: { habit },
        ...(habit === "fails" && { retries: 2, continueOnFail: random.chance(0.85) }),
        ...(habit === "cached" ? { cache: true, memory: false } : { tools }),
        skipIf: random.chance(0.05),
        children: habit === "cached" ? `Count ${ids.at(-1)}` : (scope) => `Work on the sums, after ${read(scope)}`,
      });
    },
    compute() {
      const read = reader();
      const id = newId("compute");
      const edits = git && random.chance(0.4);
      const run = async (scope) => {
        life.called({ id, iteration: scope.iteration });
        return [read(scope).length, edits && appendTo(await scope.workspace(), `${id}.txt`, id)];
      };
      return Task({ id, edits, run });
    },
    gate: () => Approval({ id: newId("gate"), onReject: "continue", children: "Go on?" }),
    edit: () =>
      Task({
        id: newId("edit"),
        agent: agents.luna,
        output: Answer,
        edits: true,
        meta: { habit: "edits" },
        children: "Edit",
      }),
  };
  /** Tells the world of each proof, so that its checks can be run without the product. */
  const noted = (props) => {
    if (props.checks) life.world.proofs.set(props.id, props);
    return props;
  };
  const termsOf = (id) => randomTerms(id, { scenario, random, flagDir: life.world.flagDir });
  const trellis = () =>
    Trellis(
      noted({
        id: newId("trellis"),
        prompt: "Mend the sums",
        agents: { sol: agents.sol, fable: agents.fable, terra: agents.terra, luna: agents.luna },
        maxConcurrency: settingsFor(scenario).maxConcurrency,
        limits: { maxTotalAuthorTurns: random.int(4, 12), maxAuthorDepth: random.int(2, 3) },
        approvePlans: random.chance(0.3),
        ...(random.chance(0.3) && { budget: ample }),
        ...(git && random.chance(0.5) && { checks: ["wc -l shared.txt sums.test.js"], allowTestChanges: true }),
        ...(proofs && termsOf(ids.at(-1))),
        criticalExecutionPolicy,
      }),
    );
  const prove = () => {
    const id = newId("prove");
    const children = random.chance(0.2) ? nested(leaves.edit) : leaves.edit();
    return Prove(noted({ id, request: "Mend the sums", reviewer: agents.terra, ...termsOf(id), children }));
  };
  const solve = () => {
    const id = newId("solve");
    const workers = happens("twoWorkerRungs") ? ["luna", "terra"] : ["terra"];
    return Solve(
      noted({
        id,
        prompt: "Mend the sums",
        agents: { sol: agents.sol, fable: agents.fable, terra: agents.terra, luna: agents.luna },
        ladder: happens("planRung") ? [...workers, "plan"] : workers,
        rivals: happens("rivals") ? random.int(2, 3) : 1,
        approvePlans: random.chance(0.2),
        criticalExecutionPolicy,
        ...termsOf(id),
      }),
    );
  };

  const leaf = () => leaves[random.pick(["ask", "ask", "ask", "compute", "compute", "gate"])]();
  /** `inner` makes one step, which the container holds beside simple ones. */
  const containers = [
    (inner) => inner(),
    (inner) => Sequence({ children: [leaf(), inner()] }),
    (inner) => Parallel({ children: [inner(), leaf()] }),
    (inner) => Parallel({ maxConcurrency: 2, children: [leaf(), inner(), leaf()] }),
    (inner) => Loop({ maxIterations: 3, until: ({ iteration }) => iteration === 1, children: inner() }),
    (inner) => {
      const read = reader();
      // biome-ignore lint/suspicious/noThenProperty: it is the name of the prop
      return Branch({ if: (scope) => read(scope).length % 4 > 0, then: inner(), else: leaf() });
    },
  ];
  const nested = (inner) => random.pick(containers)(() => (random.chance(0.3) ? nested(inner) : inner()));
  const proven = scenario.solve ? solve : () => (happens("isTrellis") ? trellis() : prove());
  const provenSteps = () => [
    random.pick([proven, proven, () => nested(proven), () => Parallel({ children: [prove(), proven()] })])(),
    ...(happens("secondProof") ? [proven()] : []),
    ...(happens("laterEdit") ? [leaves.edit()] : []),
  ];
  const steps = proofs ? provenSteps() : [nested(leaf), nested(random.chance(0.85) ? trellis : leaf), leaf()];
  const policy = { bank, tags: random.pick([[], ["team:a"]]), retain: "on-complete", tools: true };
  const tree = random.chance(0.75) ? Memory({ ...policy, children: steps }) : steps;
  return defineWorkflow({ name: "random" }, () => tree);
}
