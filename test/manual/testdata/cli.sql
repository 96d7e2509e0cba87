CREATE COLLECTION orders;
INSERT INTO orders VALUES ({'status': 'paid', 'total': 120, 'customer': {'city': 'Lyon'}});
