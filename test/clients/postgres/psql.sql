CREATE TABLE orders (id int PRIMARY KEY, note text DEFAULT 'x', total numeric(8, 2) CHECK (total > 0));
CREATE VIEW ids AS SELECT id FROM orders;
\copy orders FROM STDIN CSV
1,,2.5
2,"a,b",3
\.
\copy orders TO STDOUT CSV HEADER
\l
\dn
\dt
\dt+
\d
\d events
\d orders
\d+ orders
\d+ ids
\di
\dv
\df
\du
