/** For what `reportView` and `groupingView` give. It touches nothing outside them. */
export const reportStyle = `
.report {
  --ink: light-dark(#1b211d, #e6eae6);
  --faint: light-dark(#58635b, #a0aba3);
  --card: light-dark(#fff, #1c211e);
  --rule: light-dark(#dde1dc, #323934);
  --won: light-dark(#176b3f, #6fd39c);
  --lost: light-dark(#b3261e, #ff9a90);
  --open: light-dark(#835400, #ecbd62);
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  gap: 20px;
  color: var(--ink);
  font-variant-numeric: tabular-nums;
}
.report :is(h2, p, ul, figure, pre) { margin: 0; padding: 0; }
.report ul { list-style: none; }
.report h2, .report figcaption { font-size: 14px; font-weight: 600; }
.report section { display: grid; grid-template-columns: minmax(0, 1fr); gap: 6px; }
.report .caption { color: var(--faint); }
.report a { color: inherit; text-decoration: underline dotted var(--faint); text-underline-offset: 3px; }
.report a:hover { text-decoration-style: solid; }
.report :is(.findings, .notes, figure, .scroll) { border: 1px solid var(--rule); border-radius: 8px; background: var(--card); }
.report :is(.findings, .notes) { display: grid; gap: 8px; padding: 14px 16px; overflow-wrap: anywhere; }
.report .findings { font-size: 15px; }
.report .notes { border-left: 4px solid var(--open); }
.report .scroll { overflow-x: auto; }
.report table { width: 100%; border-collapse: collapse; text-align: left; }
.report :is(th, td) { padding: 6px 12px; font-weight: 400; vertical-align: top; }
.report details :is(tbody th, td), .report td > a { white-space: nowrap; }
.report thead th { color: var(--faint); font-size: 12px; font-weight: 600; vertical-align: bottom; }
.report tbody tr { border-top: 1px solid var(--rule); }
.report :is(tr, tbody):is(:target, :focus) { background: color-mix(in srgb, var(--open) 10%, var(--card)); }
.report pre { min-width: 24em; border: 0; background: none; font-size: 12px; white-space: pre-wrap; overflow-wrap: anywhere; }
.report summary { min-height: 24px; cursor: pointer; }
.report details > div { margin: 4px 0 8px; scroll-margin-top: 40px; }
.report .run-ids { display: flex; flex-wrap: wrap; gap: 6px 18px; }
.report .trial { display: inline-block; width: 24px; line-height: 24px; text-align: center; text-decoration: none; font-weight: 700; }
.report .won { color: var(--won); }
.report .lost { color: var(--lost); }
.report .open { color: var(--open); }
.report .key { display: flex; flex-wrap: wrap; gap: 4px 18px; }
.report .key li { display: flex; align-items: center; gap: 6px; }
.report .key svg { width: 14px; height: 14px; }
.report .plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr)); gap: 12px; }
.report figure { padding: 12px; }
.report text { fill: var(--faint); font-size: 13px; text-anchor: middle; }
.report text.end { text-anchor: end; }
.report .rule { stroke: var(--rule); }
.report .zero { stroke: var(--faint); }
.report .trace { fill: none; stroke: var(--arm); stroke-width: 2; }
.report .point { fill: var(--arm); stroke: var(--card); }
.report .tone-0 { --arm: light-dark(#6b756e, #a0aba3); }
.report .tone-1 { --arm: light-dark(#1a5cc0, #8ab8ff); }
.report .tone-2 { --arm: light-dark(#c2570c, #f5a962); }
.report .tone-3 { --arm: light-dark(#176b3f, #6fd39c); }
.report .tone-4 { --arm: light-dark(#8e3bb8, #d5a3f0); }
.report .tone-5 { --arm: light-dark(#b3265e, #ff9ac0); }
`;
