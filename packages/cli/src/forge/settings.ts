import { z } from "zod";

/** The config's `forge`, for a remote whose URL does not lead to the host's web address. */
export const forgeSettings = z.strictObject({
  /** Forgejo counts as `gitea`. By default the host is asked. */
  kind: z.enum(["github", "gitea"]).optional(),
  /** The host's web address, with any port and sub-path, and without the repository. */
  url: z
    .url({ protocol: /^https?$/, error: 'Expected a web address such as "https://git.example.com"' })
    .refine((url) => !/[@?#]/.test(url), "Expected an address without a login or a query")
    .optional(),
});

export type ForgeSettings = z.infer<typeof forgeSettings>;
