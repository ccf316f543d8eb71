// How the command and the page show a change: every character can be seen, and none acts on the display.

/** Controls, direction marks, and characters that take no room or are drawn as nothing. */
const unseen = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

const hex = (code: number, digits: number): string => code.toString(16).toUpperCase().padStart(digits, "0");
const spelled = (character: string): string => `<U+${hex(character.codePointAt(0) ?? 0, 4)}>`;

/** A file's name on one line, with each character that could not be seen written as its code, such as `<U+202E>`. */
export function visibleName(name: string): string {
  return name.replace(unseen, spelled);
}

/** The length of the UTF-8 character that starts at `at`, or 0 if none does. */
function characterLength(bytes: Uint8Array, at: number): number {
  const [first, second] = [bytes[at] ?? 0, bytes[at + 1] ?? 0];
  if (first < 0x80) return 1;
  const length = first < 0xc2 || first > 0xf4 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  for (let next = 1; next < length; next++) if (((bytes[at + next] ?? 0) & 0xc0) !== 0x80) return 0;
  const overlong = (first === 0xe0 && second < 0xa0) || (first === 0xf0 && second < 0x90);
  const noCharacter = (first === 0xed && second > 0x9f) || (first === 0xf4 && second > 0x8f);
  return overlong || noCharacter ? 0 : length;
}

/** Like `visibleName`, but newlines and tabs stay, and a byte that is not UTF-8 is written as its value, such as `<FF>`. */
export function visibleText(bytes: Uint8Array): string {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let [text, from] = ["", 0];
  for (let at = 0; at < bytes.length; ) {
    const length = characterLength(bytes, at);
    if (length === 0) {
      text += `${at > from ? decoder.decode(bytes.subarray(from, at)) : ""}<${hex(bytes[at] ?? 0, 2)}>`;
      from = at + 1;
    }
    at += length || 1;
  }
  text += decoder.decode(bytes.subarray(from));
  return text.replace(unseen, (character) => ("\n\t".includes(character) ? character : spelled(character)));
}
