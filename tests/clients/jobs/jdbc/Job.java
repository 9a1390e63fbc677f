import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.StringJoiner;

/** What the JDBC jobs share. */
abstract class Job {
    static final String SCHEMA = System.getenv("JOB_SCHEMA");
    static final String TABLE = SCHEMA + ".orders";
    static final int ROUNDS = Integer.parseInt(System.getenv("JOB_ROUNDS"));
    static final boolean ON_DUCKGRES = System.getenv("JOB_DIALECT").equals("duckgres");

    static Connection connect() throws SQLException {
        String url = String.format("jdbc:postgresql://%s:%s/%s?sslmode=%s",
            System.getenv("PGHOST"), System.getenv("PGPORT"), System.getenv("PGDATABASE"), System.getenv("PGSSLMODE"));
        return DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"));
    }

    /** Inserts three orders in one batch. */
    static void insertOrders(Connection conn) throws SQLException {
        String[] customers = {"Ada", "Zoë, \"Z\"", null};
        String[] totals = {"10.50", "20.25", "30.00"};
        try (PreparedStatement insert = conn.prepareStatement("INSERT INTO " + TABLE + " (id, customer, total) VALUES (?, ?, ?)")) {
            for (int i = 0; i < totals.length; i++) {
                insert.setInt(1, i + 1);
                insert.setString(2, customers[i]);
                insert.setBigDecimal(3, new BigDecimal(totals[i]));
                insert.addBatch();
            }
            insert.executeBatch();
        }
    }

    /** Prints each row on a line, closes the result and returns the number of rows. */
    static int print(String label, ResultSet rows) throws SQLException {
        int count = 0;
        try (rows) {
            for (; rows.next(); count++) {
                StringJoiner line = new StringJoiner("|", label + " ", "");
                for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                    line.add(rows.getString(i));
                }
                System.out.println(line);
            }
        }
        return count;
    }
}
