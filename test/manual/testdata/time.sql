CREATE COLLECTION payments;
INSERT INTO payments VALUES ({'customer': 'c', 'amount': 5, 'createdAt': CURRENT_TIMESTAMP});
CREATE COLLECTION customers;
INSERT INTO customers VALUES ({'_id': 'c', 'zone': 'Asia/Tokyo'});
