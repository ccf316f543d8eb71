// Model-written. Each row is a lesson and a request that should recall it, and says the same in every language.

export const related = {
  en: [
    [
      "Run the database migration before a deploy, or the order service will not start.",
      "Please add a phone field to the user table, and write the database migration for it",
    ],
    [
      "The login page has a cache of ten minutes, so clear it after changing a template.",
      "Users say that the login page still shows the old title. Please find the cause and fix it",
    ],
    [
      "Invoice amounts are stored in cents, never as floating point numbers.",
      "Add a discount to the invoice, and make sure that the amount is calculated correctly",
    ],
    [
      "The payment gateway times out after thirty seconds, so a retry needs an idempotency key.",
      "Customers are sometimes charged twice when the payment gateway is slow. Please fix this problem",
    ],
    [
      "Thumbnails are made by a background queue, and large images exhaust its memory.",
      "Make the thumbnails of uploaded images sharper",
    ],
    [
      "An exported report needs a byte order mark, or spreadsheets show garbled text.",
      "We want to export the monthly sales report, with one sheet for each region",
    ],
  ],
  zh: [
    ["部署之前必须先运行数据库迁移，否则订单服务无法启动。", "请给用户表添加一个电话字段，并为它编写数据库迁移"],
    ["登录页面有十分钟的缓存，所以修改模板之后要清除缓存。", "用户反映登录页面仍然显示旧的标题，请找出原因并修复"],
    ["发票金额以分为单位存储，绝不使用浮点数。", "给发票增加折扣功能，并确保金额计算正确"],
    ["支付网关三十秒后超时，所以重试时需要幂等键。", "支付网关很慢的时候客户有时会被重复扣款，请修复这个问题"],
    ["缩略图由后台队列生成，大图片会耗尽它的内存。", "让上传图片的缩略图更清晰一些"],
    ["导出的报表需要字节顺序标记，否则电子表格会显示乱码。", "我们想导出每月的销售报表，每个地区一张工作表"],
  ],
  ja: [
    [
      "デプロイの前にデータベースのマイグレーションを実行しないと、注文サービスが起動しません。",
      "ユーザーテーブルに電話番号の列を追加して、そのためのデータベースマイグレーションを書いてください",
    ],
    [
      "ログインページには十分間のキャッシュがあるので、テンプレートを変更したら消去すること。",
      "ログインページにまだ古いタイトルが表示されるそうです。原因を調べて修正してください",
    ],
    [
      "請求書の金額はセント単位で保存し、浮動小数点数は使わない。",
      "請求書に割引を追加して、金額が正しく計算されるようにしてください",
    ],
    [
      "決済ゲートウェイは三十秒でタイムアウトするため、再試行には冪等キーが必要です。",
      "決済ゲートウェイが遅いと顧客に二重に課金されることがあります。この問題を修正してください",
    ],
    [
      "サムネイルはバックグラウンドのキューで作られ、大きな画像はメモリを使い果たす。",
      "アップロードされた画像のサムネイルをもっと鮮明にしたい",
    ],
    [
      "エクスポートしたレポートにはバイト順マークが必要で、ないと表計算ソフトで文字化けする。",
      "月次の売上レポートを地域ごとのシートに分けてエクスポートしたい",
    ],
  ],
  th: [
    [
      "ต้องรันการย้ายฐานข้อมูลก่อนดีพลอย มิฉะนั้นบริการคำสั่งซื้อจะไม่เริ่มทำงาน",
      "กรุณาเพิ่มช่องเบอร์โทรในตารางผู้ใช้ และเขียนการย้ายฐานข้อมูลสำหรับช่องนั้น",
    ],
    ["หน้าเข้าสู่ระบบมีแคชสิบนาที จึงต้องล้างแคชหลังแก้เทมเพลต", "ผู้ใช้แจ้งว่าหน้าเข้าสู่ระบบยังแสดงหัวข้อเก่า กรุณาหาสาเหตุและแก้ไข"],
    ["จำนวนเงินในใบแจ้งหนี้เก็บเป็นสตางค์ ห้ามใช้เลขทศนิยม", "เพิ่มส่วนลดในใบแจ้งหนี้ และตรวจสอบว่าคำนวณจำนวนเงินถูกต้อง"],
    [
      "เกตเวย์ชำระเงินหมดเวลาหลังสามสิบวินาที การลองใหม่จึงต้องมีคีย์กันซ้ำ",
      "บางครั้งลูกค้าถูกเรียกเก็บสองครั้งเมื่อเกตเวย์ชำระเงินช้า กรุณาแก้ปัญหานี้",
    ],
    ["ภาพย่อถูกสร้างโดยคิวเบื้องหลัง และรูปภาพขนาดใหญ่ทำให้หน่วยความจำเต็ม", "ทำให้ภาพย่อของรูปภาพที่อัปโหลดคมชัดขึ้น"],
    [
      "รายงานที่ส่งออกต้องมีเครื่องหมายลำดับไบต์ มิฉะนั้นสเปรดชีตจะแสดงตัวอักษรเพี้ยน",
      "เราต้องการส่งออกรายงานยอดขายรายเดือน โดยแยกแผ่นตามภูมิภาค",
    ],
  ],
};

export const unrelated = {
  en: [
    "Please add keyboard shortcuts to the editor, and run the tests",
    "Translate the welcome email into German",
    "Fix the problem that the calendar crashes in a leap year",
  ],
  zh: ["请给编辑器添加键盘快捷键，并运行测试", "把欢迎邮件翻译成德语", "修复日历在闰年崩溃的问题"],
  ja: [
    "エディターにキーボードショートカットを追加して、テストを実行してください",
    "歓迎メールをドイツ語に翻訳する",
    "うるう年にカレンダーが落ちる問題を修正してください",
  ],
  th: ["กรุณาเพิ่มปุ่มลัดแป้นพิมพ์ในตัวแก้ไข และรันการทดสอบ", "แปลอีเมลต้อนรับเป็นภาษาเยอรมัน", "แก้ปัญหาปฏิทินล่มในปีอธิกสุรทิน"],
};
