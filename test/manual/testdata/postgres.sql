CREATE COLLECTION events;
INSERT INTO events VALUES ({'kind': 'click'});
