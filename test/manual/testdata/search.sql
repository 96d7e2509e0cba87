CREATE COLLECTION articles;
INSERT INTO articles VALUES ({'title': 'Etna', 'body': 'A volcanic lava flow', 'year': 2021});
