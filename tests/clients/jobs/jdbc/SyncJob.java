import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** A BI tool's metadata sync: it lists the tables of a schema that exists, and then describes them one by one. */
public class SyncJob extends Job {
    public static void main(String[] args) throws SQLException {
        try (Connection conn = connect()) {
            DatabaseMetaData meta = conn.getMetaData();
            List<String> tables = list(meta);
            for (String table : tables) {
                describe(meta, table);
            }
            // One table is enough to have something to cache.
            for (int i = 1; i < ROUNDS; i++) {
                describe(meta, tables.get(0));
            }
        }
    }

    private static List<String> list(DatabaseMetaData meta) throws SQLException {
        print("schema", meta.getSchemas(null, SCHEMA));
        List<String> tables = new ArrayList<>();
        try (ResultSet rows = meta.getTables(null, SCHEMA, "%", new String[] {"TABLE", "VIEW"})) {
            while (rows.next()) {
                tables.add(rows.getString("TABLE_NAME"));
                System.out.println("table " + rows.getString("TABLE_NAME") + "|" + rows.getString("REMARKS"));
            }
        }
        return tables;
    }

    private static void describe(DatabaseMetaData meta, String table) throws SQLException {
        System.out.println("== " + table);
        print("column", meta.getColumns(null, SCHEMA, table, "%"));
        print("key", meta.getPrimaryKeys(null, SCHEMA, table));
        if (!ON_DUCKGRES) { // It lacks the setting max_index_keys.
            print("reference", meta.getImportedKeys(null, SCHEMA, table));
        }
    }
}
