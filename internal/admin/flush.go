package admin

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

func (o Options) flush(w http.ResponseWriter, r *http.Request) {
	switch {
	case !fromBrowser(r):
		o.Flush()
		reply(w, "flushed")
	case sameOrigin(r) && cannotRebind(r.Host):
		o.Flush()
		w.Header().Set("Location", "./?flushed") // relative, to survive a reverse proxy's path prefix
		w.WriteHeader(http.StatusSeeOther)
	default:
		http.Error(w, "a browser may flush only from the status page, opened by IP address or as localhost; "+
			"or use curl -X POST", http.StatusForbidden)
	}
}

// fromBrowser relies on browsers putting Origin on every POST, and on pages being unable to remove it.
func fromBrowser(r *http.Request) bool {
	return r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != ""
}

func sameOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" {
		return false
	}
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && origin.Host == r.Host
}

// cannotRebind reports whether no stranger's DNS can decide where hostport leads. The owner of a name can point it at
// this port after the page has loaded, and the browser then takes that page for one of ours.
func cannotRebind(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost")
}
