import type { RecheckOptions } from "@espalier/trellis-runtime";
import type { Config } from "../project/config.js";
import { recheckTermsOf, sameProofLaunch, withStandIns } from "../project/launch.js";
import type { ProofNeeded } from "./deliver.js";

/** The commit of a pull request is proven on the terms that the run's command line gave, with today's config. */
export async function proofTerms(
  { of, runId, pr }: ProofNeeded,
  config: Config,
  { forWorkers = false } = {},
): Promise<RecheckOptions> {
  const launch = sameProofLaunch(of);
  const terms = await (forWorkers ? recheckTermsOf(...withStandIns(launch, config)) : recheckTermsOf(launch, config));
  return { ...terms, runId, launch: { ...launch, pr } };
}
