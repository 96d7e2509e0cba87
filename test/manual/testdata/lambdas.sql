CREATE COLLECTION orders;
INSERT INTO orders VALUES ({'min_qty': 1, 'items': [{'sku': 'A-17', 'price': 3, 'qty': 2}]});
