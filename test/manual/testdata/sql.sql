CREATE COLLECTION events;
INSERT INTO events VALUES ({'type': 'order', 'ts': CAST(CURRENT_TIMESTAMP AS string), 'user': {'country': 'FR'}, 'items': [{'price': 3}]});
