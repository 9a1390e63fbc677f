package stats

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

// These names stand for no server name. No client can choose them, because a name with parentheses is quoted.
const (
	// UnnamedTenant is the tenant of the connections that send the upstream no server name.
	UnnamedTenant = "(none)"
	// OtherTenants sums up the tenants that came when the table of tenants was full.
	OtherTenants = "(other)"
)

var hostName = regexp.MustCompile(`^[\w.-]{1,253}$`)

// TenantName returns the name under which a TLS server name appears in the log, the metrics and the status page.
// A host name stays as it is. A client can send any other bytes too, so those are shortened and quoted in ASCII.
// A digest then keeps different names apart.
func TenantName(serverName string) string {
	switch {
	case serverName == "":
		return UnnamedTenant
	case hostName.MatchString(serverName):
		return serverName
	}
	digest := sha256.Sum256([]byte(serverName))
	return fmt.Sprintf("%+.40q#%x", serverName, digest[:8])
}
