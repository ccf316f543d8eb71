import { quadraticShapes } from "./quadratic.js";
import { replyTargets } from "./replies.js";
import { streamTargets } from "./streams.js";
import { textTargets } from "./texts.js";

/** Each makes one case from `random`, with parts of up to `size` characters, and throws if the parser gets it wrong. */
export const targets = {
  ...replyTargets,
  ...streamTargets,
  ...textTargets,
  "the hardest known shapes": (_random, size, seed) => quadraticShapes[seed]?.(size),
};
