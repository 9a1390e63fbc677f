import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.SQLException;
import java.sql.Statement;

/** A schema tool on pgjdbc's DatabaseMetaData. */
public class JdbcJob extends Job {
    public static void main(String[] args) throws SQLException {
        try (Connection conn = connect(); Statement statement = conn.createStatement()) {
            statement.execute("CREATE SCHEMA " + SCHEMA);
            statement.execute("CREATE TABLE " + TABLE + " (id integer PRIMARY KEY, customer text, total numeric(10, 2))");
            inspect(conn, "created");

            System.out.println("== loaded");
            conn.setAutoCommit(false);
            insertOrders(conn);
            conn.commit();
            conn.setAutoCommit(true);
            print("row", statement.executeQuery("SELECT * FROM " + TABLE + " ORDER BY id"));
            print("sum", statement.executeQuery("SELECT sum(total) FROM " + TABLE));

            statement.execute("ALTER TABLE " + TABLE + " ADD COLUMN discount integer");
            inspect(conn, "altered");

            statement.execute("DROP TABLE " + TABLE);
            inspect(conn, "dropped");
            statement.execute("DROP SCHEMA " + SCHEMA);
        }
    }

    private static void inspect(Connection conn, String stage) throws SQLException {
        System.out.println("== " + stage);
        DatabaseMetaData meta = conn.getMetaData();
        for (int i = 0; i < ROUNDS; i++) {
            print("catalog", meta.getCatalogs());
            print("schema", meta.getSchemas(null, SCHEMA));
            print("table", meta.getTables(null, SCHEMA, "%", new String[] {"TABLE", "VIEW"}));
            print("column", meta.getColumns(null, SCHEMA, "orders", "%"));
            print("key", meta.getPrimaryKeys(null, SCHEMA, "orders"));
            print("index", meta.getIndexInfo(null, SCHEMA, "orders", false, true));
            if (!ON_DUCKGRES) { // It lacks the setting max_index_keys.
                print("reference", meta.getImportedKeys(null, SCHEMA, "orders"));
            }
        }
    }
}
