CREATE COLLECTION archive;
CREATE TABLE counts (word text PRIMARY KEY, n bigint);
CREATE COLLECTION payments;
INSERT INTO payments VALUES ({'order_id': 1});
CREATE COLLECTION erasures;
INSERT INTO erasures VALUES ({'user_id': 1});
