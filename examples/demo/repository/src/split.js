/** Divides a bill, in cents, among some people. */
export function split(cents, people) {
  const each = Math.floor(cents / people);
  return Array.from({ length: people }, () => each);
}
