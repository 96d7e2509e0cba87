CREATE WORKSPACE shop;
CREATE COLLECTION shop.orders;
INSERT INTO shop.orders VALUES ({'tenant_id': 7, 'placed': 1});
