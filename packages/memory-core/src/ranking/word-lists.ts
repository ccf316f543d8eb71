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

/** Chinese characters that are grammar wherever they stand alone. */
export const particles = "的了是在和与與或把被请請吗嗎呢吧啊也都就给給从從";

/** The stop words of Chinese, Japanese and Thai. */
export const unspacedStopWords: ReadonlySet<string> = new Set([
  ...particles,
  ..."我你他她它们們这這那个個些之其该該每对對向为為以及将將让讓到得地着著过過并並且而但还還又再很更最太不没沒有无無要会會能可时時中上下里裡内前后後先一等用做来來去",
  ...words(`
    我们 我們 你们 他们 它们 这个 這個 那个 这些 那些 这样 这里 一个 一個 一些 一下 所有 每个 任何 其他 自己 什么 什麼 怎么
    怎麼 怎样 如何 为什么 為什麼 哪个 哪里 是否 可以 可能 应该 應該 必须 必須 不要 不能 不会 没有 沒有 已经 已經 正在 仍然 并且
    而且 或者 但是 因为 因為 所以 如果 否则 然后 以及 以便 为了 关于 对于 由于 之前 之后 之後 以前 以后 时候 之间 非常 只有
    帮我 帮忙 麻烦 进行 私 事 物 方 為 場合 何 ください について として における ために なければ ではなく ましょう しました
    ที่ ของ และ หรือ แต่ ใน บน กับ จาก ถึง ไป มา ให้ ได้ ไม่ มี เป็น คือ อยู่ จะ ต้อง ควร แล้ว ก็ ว่า นี้ นั้น การ ความ เมื่อ ถ้า
    เพราะ เพื่อ โดย ด้วย สำหรับ ก่อน หลัง ทุก แต่ละ อะไร อย่างไร ทำไม ยัง อีก มาก ถูก จึง ซึ่ง กรุณา โปรด ช่วย ครับ ค่ะ ฉัน เรา
    คุณ มัน หน่อย อย่าง เสมอ ไว้ ตอน
  `),
]);

/**
 * Words of any task or any digest, whatever its subject. They are indexed and they rank, but sharing them is next to
 * no sign that a memory is relevant.
 */
export const taskWords: readonly string[] = words(`
  goal outcome lesson finding file task work done complete success succeed note
  add fix make use run write create implement update change remove improve ensure support need keep get set check
  test spec pass fail bug issue problem code function project repo repository new existing now first
  src lib index ts tsx js jsx py md
  目标 结果 任务 完成 成功 添加 增加 新增 修复 修復 修改 使用 运行 執行 执行 编写 创建 实现 更新 删除 改进 确保 支持 需要
  设置 检查 测试 測試 通过 失败 问题 問題 代码 函数 功能 项目 仓库 文件 现有 现在
  目標 結果 作業 完了 追加 修正 変更 実行 作成 実装 削除 改善 対応 必要 設定 確認 テスト 失敗 バグ コード 関数 機能 ファイル
  เพิ่ม แก้ แก้ไข ทำ ใช้ รัน เขียน สร้าง ลบ เปลี่ยน ปรับปรุง รองรับ ตรวจสอบ ทดสอบ ผ่าน ล้มเหลว ปัญหา โค้ด ไฟล์ ใหม่ งาน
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
