import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.StringJoiner;

/** A schema tool on pgjdbc's DatabaseMetaData. */
public class JdbcJob {
    private static final String SCHEMA = System.getenv("JOB_SCHEMA");
    private static final String TABLE = SCHEMA + ".orders";
    private static final boolean ON_DUCKGRES = System.getenv("JOB_DIALECT").equals("duckgres");

    public static void main(String[] args) throws SQLException {
        String url = String.format("jdbc:postgresql://%s:%s/%s?sslmode=%s",
            System.getenv("PGHOST"), System.getenv("PGPORT"), System.getenv("PGDATABASE"), System.getenv("PGSSLMODE"));
        try (Connection conn = DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"));
             Statement statement = conn.createStatement()) {
            statement.execute("CREATE SCHEMA " + SCHEMA);
            statement.execute("CREATE TABLE " + TABLE + " (id integer PRIMARY KEY, customer text, total numeric(10, 2))");
            inspect(conn, "created");

            System.out.println("== loaded");
            load(conn);
            print("row", statement.executeQuery("SELECT * FROM " + TABLE + " ORDER BY id"));
            print("sum", statement.executeQuery("SELECT sum(total) FROM " + TABLE));

            statement.execute("ALTER TABLE " + TABLE + " ADD COLUMN discount integer");
            inspect(conn, "altered");

            statement.execute("DROP TABLE " + TABLE);
            inspect(conn, "dropped");
            statement.execute("DROP SCHEMA " + SCHEMA);
        }
    }

    private static void load(Connection conn) throws SQLException {
        String[] customers = {"Ada", "Zoë, \"Z\"", null};
        String[] totals = {"10.50", "20.25", "30.00"};
        conn.setAutoCommit(false);
        try (PreparedStatement insert = conn.prepareStatement("INSERT INTO " + TABLE + " VALUES (?, ?, ?)")) {
            for (int i = 0; i < totals.length; i++) {
                insert.setInt(1, i + 1);
                insert.setString(2, customers[i]);
                insert.setBigDecimal(3, new BigDecimal(totals[i]));
                insert.addBatch();
            }
            insert.executeBatch();
        }
        conn.commit();
        conn.setAutoCommit(true);
    }

    private static void inspect(Connection conn, String stage) throws SQLException {
        System.out.println("== " + stage);
        DatabaseMetaData meta = conn.getMetaData();
        for (int i = 0; i < 2; i++) {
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

    private static void print(String label, ResultSet rows) throws SQLException {
        try (rows) {
            while (rows.next()) {
                StringJoiner line = new StringJoiner("|", label + " ", "");
                for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                    line.add(rows.getString(i));
                }
                System.out.println(line);
            }
        }
    }
}
