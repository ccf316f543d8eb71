// How the banks of an experiment are told from others.

/** `sequence` ends in its repetition, as in `.r2`, and `nonce` is eight hexadecimal digits. */
export const trialBankName = (sequence: string, nonce: string, index: number): string =>
  `${sequence}.${nonce}-${index + 1}`;

/** Whether this is the copy of a bank that an arm has to itself. The name tells, since projects can share a store. */
export const isTrialBank = (bank: string): boolean => /^[\w-]+\.[\w-]+\.r\d+\.[0-9a-f]{8}-\d+$/.test(bank);
