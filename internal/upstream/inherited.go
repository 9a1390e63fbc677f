package upstream

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgservicefile"
)

// withInherited puts before o the TLS settings that libpq finds outside a DSN. pgconn finds them too, but does not
// tell what they are. The DSN beats its service, which beats the PG* variables, which beat the files in ~/.postgresql.
func (o options) withInherited() (options, error) {
	inherited := slices.Concat(homeOptions(), variableOptions())
	service, err := slices.Concat(inherited, o).serviceOptions()
	if err != nil {
		return nil, err
	}
	return slices.Concat(inherited, service, o), nil
}

func homeOptions() options {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	root := filepath.Join(home, ".postgresql", "root.crt")
	cert := filepath.Join(home, ".postgresql", "postgresql.crt")
	key := filepath.Join(home, ".postgresql", "postgresql.key")

	opts := options{{"servicefile", filepath.Join(home, ".pg_service.conf")}}
	if exists(root) {
		opts = append(opts, option{"sslrootcert", root})
	}
	if exists(cert) && exists(key) {
		opts = append(opts, option{"sslcert", cert}, option{"sslkey", key})
	}
	return opts
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func variableOptions() options {
	var opts options
	for key := range strings.FieldsSeq("service servicefile sslmode sslnegotiation sslrootcert sslcert sslkey") {
		value := os.Getenv("PG" + strings.ToUpper(key))
		if value != "" {
			opts = append(opts, option{key, value})
		}
	}
	return opts
}

// serviceOptions returns the settings of the service that o names, if it names one.
func (o options) serviceOptions() (options, error) {
	name, file := o.get("service"), o.get("servicefile")
	if name == "" {
		return nil, nil
	}
	services, err := pgservicefile.ReadServicefile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the service file %s", file) // The error may quote a password.
	}
	service, err := services.GetService(name)
	if err != nil {
		return nil, fmt.Errorf("the service file %s has no service %s", file, name)
	}
	var opts options
	for key, value := range service.Settings {
		opts = append(opts, option{key, value})
	}
	return opts, nil
}
