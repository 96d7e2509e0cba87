CREATE COLLECTION payments;
INSERT INTO payments VALUES ({'customer': 'c', 'amount': 5, 'createdAt': CURRENT_TIMESTAMP});
