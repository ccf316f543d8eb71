// Reads shell commands and makefiles well enough to see which programs they start. In doubt it sees one too many.

/** No quote reaches past its line, so an apostrophe in a comment or a here-document hides nothing. */
const piece = /\\\r?\n|\\.|'[^'\n]*'|"(?:[^"\\\n]|\\.){0,4096}"|(?<!\S)#.*|[^\s\\'";&|()`]+|[\s\S]/g;

/** The words of each simple command, without their quotes. */
export function* simpleCommands(text: string): Iterable<string[]> {
  let words: string[] = [];
  let word: string | undefined;
  for (const [part] of `${text}\n`.matchAll(piece)) {
    const endsCommand = /^[\n;&|()`]/.test(part);
    if (endsCommand || /^\\?\s*\n|^\s/.test(part)) {
      if (word !== undefined) words.push(word);
      word = undefined;
      if (!endsCommand || words.length === 0) continue;
      yield words;
      words = [];
    } else if (/^["']/.test(part)) {
      if (part.startsWith('"') && /\$\(|`/.test(part)) yield* simpleCommands(part.slice(1, -1));
      word = (word ?? "") + part.slice(1, -1);
    } else if (word !== undefined || !part.startsWith("#")) {
      word = (word ?? "") + part.replace(/^\\/, "");
    }
  }
}

interface Rule {
  needs: string[];
  recipe: string[];
  taken?: boolean;
}

/** The rules of a makefile or a justfile. */
export class Makefile {
  private readonly rules = new Map<string, Rule[]>();
  private readonly first: string | undefined;

  constructor(text: string) {
    let current: Rule | undefined;
    for (const line of text.replace(/\\\r?\n/g, " ").split("\n")) {
      if (/^[\t ]/.test(line)) current?.recipe.push(line.replace(/^[\t @+-]+/, ""));
      const [, targets, rest = ""] = /^([\w/-][\w ./-]*)::?(?![:=])(.*)/.exec(line) ?? [];
      // Blank lines, comments and conditionals may stand within a recipe.
      if (!targets && !/^(\s|#|$|ifn?(eq|def)|else|endif)/.test(line)) current = undefined;
      if (!targets) continue;
      const [needs = "", ...inline] = rest.split(";");
      current = { needs: needs.trim().split(/\s+/), recipe: inline };
      for (const target of targets.trim().split(/\s+/)) {
        this.first ??= target;
        if (!this.rules.get(target)?.push(current)) this.rules.set(target, [current]);
      }
    }
  }

  /** The recipes of some targets, or else of the first, and of all that those depend on. Each is given only once. */
  takeRecipes(wanted: readonly string[]): string[] {
    const targets = new Set(wanted.length > 0 ? wanted : [this.first ?? ""]);
    const recipes: string[] = [];
    for (const target of targets) {
      for (const rule of this.rules.get(target) ?? []) {
        if (rule.taken) continue;
        rule.taken = true;
        recipes.push(rule.recipe.join("\n").replace(/\$[({]MAKE[)}]/g, "make"));
        for (const need of rule.needs) targets.add(need);
      }
      this.rules.delete(target);
    }
    return recipes;
  }
}
