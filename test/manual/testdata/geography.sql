-- param here={"__rockset_type": "GEOGRAPHY", "value": {"type": "Point", "coordinates": [10.7, 59.9]}}
CREATE COLLECTION shops;
INSERT INTO shops VALUES ({'name': 'Fjell', 'location': ST_GEOGPOINT(10.75, 59.91)});
CREATE COLLECTION countries;
INSERT INTO countries VALUES ({'name': 'Norway', 'geometry': ST_GEOGFROMTEXT('POLYGON((5 58, 12 58, 12 63, 5 63, 5 58))')});
