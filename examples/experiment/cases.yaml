- id: parseQuantity
  prompt: >-
    Export parseQuantity(text) from src/parseQuantity.js. It returns the whole number from 1 to 99 that the text
    holds. Any other argument is invalid input, and throws an error.
  checks: node --check src/parseQuantity.js
  hidden: hidden/parseQuantity.test.js

- id: parsePercent
  prompt: >-
    Export parsePercent(text) from src/parsePercent.js. It turns a text from "0%" to "100%" into a share, so "25%"
    gives 0.25. Any other argument is invalid input, and throws an error.
  checks: node --check src/parsePercent.js
  hidden: hidden/parsePercent.test.js

- id: parseSku
  prompt: >-
    Export parseSku(text) from src/parseSku.js. It returns a stock code of three letters and three digits, in upper
    case. Any other argument is invalid input, and throws an error.
  checks: node --check src/parseSku.js
  hidden: hidden/parseSku.test.js

- id: formatPrice
  prompt: >-
    Export formatPrice(cents) from src/formatPrice.js. It shows the amount of money to a customer.
  checks: node --check src/formatPrice.js
  hidden: hidden/formatPrice.test.js

- id: formatTotal
  prompt: >-
    Export formatTotal(items) from src/formatTotal.js. Each item has cents and a quantity. It shows the amount of
    money that they cost together to a customer.
  checks: node --check src/formatTotal.js
  hidden: hidden/formatTotal.test.js

- id: receiptLine
  prompt: >-
    Export receiptLine(name, cents) from src/receiptLine.js. It gives the name, a colon, a space, and the amount of
    money as it is shown to a customer.
  checks: node --check src/receiptLine.js
  hidden: hidden/receiptLine.test.js

- id: orderId
  prompt: >-
    Export orderId(year, number) from src/orderId.js. It makes an identifier from the parts "order", the year and
    the number. In this project, identifiers join their parts with "~".
  checks: node --check src/orderId.js
  hidden: hidden/orderId.test.js

- id: cartId
  prompt: >-
    Export cartId(customer, device) from src/cartId.js. It makes an identifier from the parts "cart", the customer
    and the device.
  checks: node --check src/cartId.js
  hidden: hidden/cartId.test.js

- id: shelfId
  prompt: >-
    Export shelfId(aisle, level) from src/shelfId.js. It makes an identifier from the parts "shelf", the aisle and
    the level.
  checks: node --check src/shelfId.js
  hidden: hidden/shelfId.test.js

- id: customerName
  prompt: >-
    Export customerName(order) from src/customerName.js. It shows order.customer without the spaces around it. That
    value may be missing. In this project, a missing value is shown as "(n/a)".
  checks: node --check src/customerName.js
  hidden: hidden/customerName.test.js

- id: trackingCode
  prompt: >-
    Export trackingCode(parcel) from src/trackingCode.js. It shows parcel.tracking in upper case. That value may be
    missing.
  checks: node --check src/trackingCode.js
  hidden: hidden/trackingCode.test.js

- id: deliveryDay
  prompt: >-
    Export deliveryDay(order) from src/deliveryDay.js. It shows the first ten characters of the timestamp
    order.deliveredAt. That value may be missing.
  checks: node --check src/deliveryDay.js
  hidden: hidden/deliveryDay.test.js
