import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.sql.Statement;

/**
 * A sink that makes the calls of Kafka Connect's JDBC sink with auto.create and auto.evolve. Autocommit is off,
 * and it describes its table again after each change, before it commits that.
 */
public class SinkJob extends Job {
    public static void main(String[] args) throws SQLException {
        try (Connection conn = connect(); Statement statement = conn.createStatement()) {
            statement.execute("CREATE SCHEMA " + SCHEMA);
            conn.setAutoCommit(false);

            if (!describe(conn, "absent")) {
                statement.execute("CREATE TABLE " + TABLE + " (id integer NOT NULL, customer text, total numeric(10, 2), PRIMARY KEY (id))");
            }
            describe(conn, "created");
            insertOrders(conn);
            conn.commit();

            System.out.println("== loaded");
            print("row", statement.executeQuery("SELECT * FROM " + TABLE + " ORDER BY id"));
            print("sum", statement.executeQuery("SELECT sum(total) FROM " + TABLE));
            conn.commit();

            // A record with a new field arrives.
            describe(conn, "outgrown");
            statement.execute("ALTER TABLE " + TABLE + " ADD discount integer");
            describe(conn, "altered");
            statement.execute("INSERT INTO " + TABLE + " VALUES (4, 'Grace', 40, 5)");
            conn.commit();

            System.out.println("== evolved");
            print("row", statement.executeQuery("SELECT * FROM " + TABLE + " WHERE discount IS NOT NULL"));
            statement.execute("DROP TABLE " + TABLE);
            conn.commit();
            describe(conn, "dropped");
            statement.execute("DROP SCHEMA " + SCHEMA);
            conn.commit();
        }
    }

    /** Prints what the sink learns of its table, and returns whether that exists. */
    private static boolean describe(Connection conn, String stage) throws SQLException {
        System.out.println("== " + stage);
        DatabaseMetaData meta = conn.getMetaData();
        boolean exists = false;
        for (int i = 0; i < ROUNDS; i++) {
            exists = print("table", meta.getTables(null, SCHEMA, "orders", new String[] {"TABLE", "PARTITIONED TABLE"})) > 0;
            if (exists) {
                print("key", meta.getPrimaryKeys(null, SCHEMA, "orders"));
                print("column", meta.getColumns(null, SCHEMA, "orders", null));
            }
        }
        return exists;
    }
}
