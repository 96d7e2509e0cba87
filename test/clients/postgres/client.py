import datetime as dt
from decimal import Decimal

import pandas as pd
import psycopg
import sqlalchemy as sa

with psycopg.connect() as conn:
    for binary in (False, True):
        values = (1, 2**70, 0.5, Decimal("-0.00120"), "é", b"\0", True, dt.date(1, 2, 3), dt.time(4, 5, 6, 7), dt.timedelta(-1, 2),
                  dt.datetime(2024, 5, 1, 1), dt.datetime.now(dt.UTC), [1, None], None)
        got = conn.cursor(binary=binary).execute("SELECT " + ", ".join(["%s"] * len(values)), values).fetchone()
        assert got == values, got
    for _ in range(7):  # It prepares the sixth.
        assert conn.execute("SELECT geo FROM events WHERE n = %s", ["1"]).fetchall() == [({"city": "Oslo"},)]
    with conn.cursor("named") as cursor:
        cursor.execute("SELECT * FROM generate_series(1, %s)", [1000])
        assert sum(n for n, in cursor) == 500500
    conn.execute("CREATE TABLE copied (n int, s text)")
    with conn.cursor().copy("COPY copied FROM STDIN") as copy:
        copy.write_row((1, "a\tb"))
    conn.cursor().executemany("INSERT INTO copied VALUES (%s, %s)", [(2, None), (3, "c")])
    conn.commit()
    assert conn.execute("SELECT * FROM copied ORDER BY n").fetchall() == [(1, "a\tb"), (2, None), (3, "c")]

engine = sa.create_engine("postgresql+psycopg://")
declared = sa.MetaData()
users = sa.Table("users", declared, sa.Column("id", sa.Integer, primary_key=True), sa.Column("name", sa.String(20), nullable=False))
declared.create_all(engine)
with engine.begin() as conn:
    assert conn.execute(users.insert().values(name="a")).inserted_primary_key == (1,)
    assert conn.execute(users.insert().returning(users.c.id), [{"name": "b"}, {"name": "c"}]).all() == [(2,), (3,)]
reflected = sa.MetaData()
reflected.reflect(engine, views=True)
columns = {c.name: (str(c.type), c.primary_key, c.nullable) for c in reflected.tables["users"].c}
assert columns == {"id": ("BIGINT", True, False), "name": ("VARCHAR(20)", False, False)}, columns
assert str(reflected.tables["events"].c.geo.type) == "JSONB"
assert "commons" in sa.inspect(engine).get_schema_names()

frame = pd.DataFrame({"n": [1, 2], "f": [0.5, None], "s": ["a", "b"], "ok": [True, False], "at": pd.to_datetime(["2024-05-01", "2024-05-02"])})
for mode in ("fail", "replace"):
    frame.to_sql("frame", engine, if_exists=mode)
pd.testing.assert_frame_equal(pd.read_sql("frame", engine).drop(columns="index"), frame, check_dtype=False)
assert pd.read_sql("SELECT MAX(n) AS n FROM events", engine).n[0] == 9007199254740993
print("passed")
