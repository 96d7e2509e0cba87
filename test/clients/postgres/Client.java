import java.sql.*;
import java.util.*;

public class Client {
    static void expect(String want, ResultSet rows, String... columns) throws SQLException {
        var got = new ArrayList<String>();
        while (rows.next()) {
            for (var column : columns) got.add(rows.getString(column));
        }
        assert String.join(" ", got).equals(want) : got + " is not " + want;
    }

    public static void main(String[] args) throws Exception {
        var env = System.getenv();
        var url = "jdbc:postgresql://" + env.get("PGHOST") + ":" + env.get("PGPORT") + "/basalt";
        try (var c = DriverManager.getConnection(url, "anyone", env.get("PGPASSWORD"))) {
            c.createStatement().execute("CREATE TABLE t (id serial PRIMARY KEY, s varchar(5), at timestamptz, d numeric(6, 2))");
            var insert = c.prepareStatement("INSERT INTO t (s, at, d) VALUES (?, ?, ?)", Statement.RETURN_GENERATED_KEYS);
            var at = new Timestamp(1714557600123L);
            for (int i = 1; i <= 7; i++) { // From the fifth on it is prepared, and binary.
                insert.setString(1, "s" + i);
                insert.setTimestamp(2, at);
                insert.setBigDecimal(3, new java.math.BigDecimal("1.50"));
                assert insert.executeUpdate() == 1;
                expect("" + i, insert.getGeneratedKeys(), "id");
            }
            var find = c.prepareStatement("SELECT s, d FROM t WHERE id = ? AND at = ?");
            for (int i = 1; i <= 7; i++) {
                find.setInt(1, i);
                find.setTimestamp(2, at);
                expect("s" + i + " 1.50", find.executeQuery(), "s", "d");
            }
            var meta = c.getMetaData();
            expect("basalt", meta.getCatalogs(), "TABLE_CAT");
            expect("commons information_schema pg_catalog", meta.getSchemas(), "TABLE_SCHEM");
            expect("events t", meta.getTables(null, "commons", "%", new String[] {"TABLE"}), "TABLE_NAME");
            expect("_event_time timestamptz _id text geo jsonb n int8 rare float8", meta.getColumns(null, "commons", "events", "%"), "COLUMN_NAME", "TYPE_NAME");
            expect("id 1", meta.getPrimaryKeys(null, "commons", "t"), "COLUMN_NAME", "KEY_SEQ");
            expect("t_pkey id", meta.getIndexInfo(null, "commons", "t", false, true), "INDEX_NAME", "COLUMN_NAME");
            expect("", meta.getImportedKeys(null, "commons", "t"), "FK_NAME");
            expect("", meta.getFunctions(null, "commons", "%"), "FUNCTION_NAME");
            assert meta.getTypeInfo().next() && c.isValid(5) && c.getTransactionIsolation() == Connection.TRANSACTION_READ_COMMITTED;

            c.setAutoCommit(false);
            var stream = c.createStatement();
            stream.setFetchSize(500);
            long n = 0;
            for (var rows = stream.executeQuery("SELECT * FROM generate_series(1, 1000000)"); rows.next(); ) assert rows.getLong(1) == ++n;
            assert n == 1000000;
            c.commit();
        }
        System.out.println("passed");
    }
}
