package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
)

// The environment variables that describe a real duckgres with the Kubernetes backend. DuckgresEnv names
// its first tenant, by a host name whose first label is the org's ID.
const (
	// AdminURLEnv and AdminSecretEnv have the address of its admin API, and the internal secret for that.
	AdminURLEnv    = "CATPROXY_TEST_ADMIN_URL"
	AdminSecretEnv = "CATPROXY_TEST_ADMIN_SECRET"
	// OtherTenantEnv has the server name of a second org, which accepts the same users and passwords.
	OtherTenantEnv = "CATPROXY_TEST_OTHER_TENANT"
	// AliasEnv has a second server name of the first org.
	AliasEnv = "CATPROXY_TEST_TENANT_ALIAS"
	// ScopedLoginEnv has user:password:schema of a project user, who may create tables in that schema.
	ScopedLoginEnv = "CATPROXY_TEST_SCOPED_LOGIN"
)

// Tenancy has the names that tests need of an upstream with several tenants.
type Tenancy struct {
	// Alias is a second server name of the upstream's lake, and Other is the server name of another lake.
	Alias, Other string
	// These describe a scoped login, which each tenant has.
	ScopedUser, ScopedPassword, ScopedSchema string
}

// NewMultiTenant returns the real duckgres if AdminURLEnv is set, and else [NewMultiTenantServer] of config.
func NewMultiTenant(t testing.TB, config duckserver.Config) *Upstream {
	t.Helper()
	if os.Getenv(AdminURLEnv) == "" {
		return NewMultiTenantServer(t, config)
	}
	for _, name := range []string{DuckgresEnv, CatalogEnv, OtherTenantEnv, AliasEnv, ScopedLoginEnv} {
		if os.Getenv(name) == "" {
			t.Fatalf("%s is set but %s is not", AdminURLEnv, name)
		}
	}
	scoped := strings.Split(os.Getenv(ScopedLoginEnv), ":")
	if len(scoped) != 3 {
		t.Fatalf("%s must be user:password:schema", ScopedLoginEnv)
	}
	u := NewDuck(t)
	u.Tenancy = Tenancy{
		Alias: os.Getenv(AliasEnv), Other: os.Getenv(OtherTenantEnv),
		ScopedUser: scoped[0], ScopedPassword: scoped[1], ScopedSchema: scoped[2],
	}
	return u
}

// NewMultiTenantServer returns a test server in the manner of the Kubernetes backend, with a scoped login.
// The first of config.Tenants, if there are any, is its other tenant.
func NewMultiTenantServer(t testing.TB, config duckserver.Config) *Upstream {
	t.Helper()
	config.LazyWorkers = true
	u := NewControlPlane(t, config)
	u.ServerName = "first.test" // Like the alias, this name gets the default lake.
	u.Tenancy = Tenancy{Alias: "alias.test", ScopedUser: "project", ScopedPassword: "secret", ScopedSchema: "team"}
	if len(config.Tenants) > 0 {
		u.Tenancy.Other = config.Tenants[0]
	}
	scoped := duckserver.User{Password: u.Tenancy.ScopedPassword, Schemas: []string{u.Tenancy.ScopedSchema}}
	u.Server.SetUser(u.Tenancy.ScopedUser, scoped)
	return u
}

// CanMintLogins reports whether [Upstream.MintLogin] has the means.
func (u *Upstream) CanMintLogins() bool { return u.Server != nil || os.Getenv(AdminURLEnv) != "" }

// MintLogin makes a new, unrestricted service login for the upstream's tenant, as a job does in production.
func (u *Upstream) MintLogin(ctx context.Context) (user, password string, err error) {
	if u.Server != nil {
		user = "svc_" + strings.ToLower(rand.Text())
		password = rand.Text()
		u.Server.SetUser(user, duckserver.User{Password: password})
		return user, password, nil
	}
	org, _, _ := strings.Cut(u.ServerName, ".")
	user, password, err = mintThroughAdminAPI(ctx, org)
	if err != nil {
		return "", "", fmt.Errorf("mint a service login for the org %q at %s: %w", org, AdminURLEnv, err)
	}
	return user, password, nil
}

func mintThroughAdminAPI(ctx context.Context, org string) (user, password string, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	address, err := url.JoinPath(os.Getenv(AdminURLEnv), "api/v1/orgs", org, "service-credentials")
	if err != nil {
		return "", "", err
	}
	body := strings.NewReader(`{"principal": "catproxy:tests"}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return "", "", err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Duckgres-Internal-Secret", os.Getenv(AdminSecretEnv))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", "", err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()

	var minted struct {
		ID     string `json:"credential_id"`
		Secret string `json:"credential_secret"`
		Error  string `json:"error"`
	}
	err = json.NewDecoder(response.Body).Decode(&minted)
	if response.StatusCode != http.StatusOK {
		return "", "", fmt.Errorf("%s: %s", response.Status, cmp.Or(minted.Error, "no reason given"))
	}
	return minted.ID, minted.Secret, err
}
