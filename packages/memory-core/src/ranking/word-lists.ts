const words = (text: string): string[] => text.trim().split(/\s+/);

/** English words that carry grammar and no subject. They are not indexed. */
export const stopWords: ReadonlySet<string> = new Set(
  words(`
    a an the this that these those some any each every all both either neither other another such same own
    i me my mine myself we us our ours ourselves you your yours yourself he him his himself she her hers herself
    it its itself they them their theirs themselves who whom whose what which when where why how there here
    am is are was were be been being have has had having do does did doing done
    will would shall should can cannot could may might must
    and or but nor so if then else than because while although though whether unless as
    of to in on at by for with without from into onto about over under above below between through during
    before after until since up down out off against among within via per
    not no yes very too also just only even still yet again ever once more most much many few please
  `),
);

/**
 * Words of any task or any digest, whatever its subject. They are indexed and they rank, but sharing them is next to
 * no sign that a memory is relevant.
 */
export const taskWords: readonly string[] = words(`
  goal outcome lesson finding file task work done complete success succeed note
  add fix make use run write create implement update change remove improve ensure support need keep get set check
  test spec pass fail bug issue problem code function project repo repository new existing now first
  src lib index ts tsx js jsx py md
`);

/** Forms that no suffix rule leads back to their base. Forms that are also other words, such as "left", are absent. */
export const irregularForms: ReadonlyMap<string, string> = new Map(
  words(`
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children choose:chose,chosen come:came draw:drew,drawn drive:drove,driven eat:ate,eaten fall:fell,fallen
    feel:felt find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given
    go:went,gone,goes grow:grew,grown hear:heard hide:hid,hidden hold:held index:indices keep:kept know:knew,known
    lose:lost make:made man:men mean:meant meet:met pay:paid person:people rebuild:rebuilt rewrite:rewrote,rewritten
    run:ran say:said see:seen sell:sold send:sent speak:spoke,spoken spend:spent take:took,taken teach:taught
    tell:told think:thought throw:threw,thrown understand:understood woman:women write:wrote,written
  `).flatMap((entry) => {
    const [base = "", ...forms] = entry.split(/[:,]/);
    return forms.map((form) => [form, base] as const);
  }),
);
