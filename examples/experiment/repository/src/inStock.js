export function inStock(product) {
  return product.stock > 0;
}
