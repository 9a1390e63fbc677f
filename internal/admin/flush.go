package admin

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// sameOrigin trusts no other origin. It takes a rebound name for ours, which is why cannotRebind exists.
var sameOrigin = http.NewCrossOriginProtection()

func (o Options) flush(w http.ResponseWriter, r *http.Request) {
	switch {
	case !fromBrowser(r):
		o.Flush()
		reply(w, "flushed")
	case sameOrigin.Check(r) == nil && cannotRebind(r.Host) && cannotRebind(originHost(r)):
		o.Flush()
		http.SetCookie(w, flushedCookie(10))
		w.Header().Set("Location", viewOf(r).link("./")) // relative, to survive a reverse proxy's path prefix
		w.WriteHeader(http.StatusSeeOther)
	default:
		http.Error(w, "a browser may flush only from the status page, opened by IP address or as localhost; "+
			"or use curl -X POST", http.StatusForbidden)
	}
}

// flushedCookie carries the news of a flush to the next page. In the address, it would return with each reload.
func flushedCookie(maxAge int) *http.Cookie {
	return &http.Cookie{
		Name:     "catproxy_flushed",
		Value:    "1",
		MaxAge:   maxAge,
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
	}
}

// takeFlushed reports, once, that this browser has flushed the cache.
func takeFlushed(w http.ResponseWriter, r *http.Request) bool {
	expired := flushedCookie(-1)
	if _, err := r.Cookie(expired.Name); err != nil {
		return false
	}
	http.SetCookie(w, expired)
	return true
}

// fromBrowser relies on browsers putting Origin on every POST, and on pages being unable to remove it.
func fromBrowser(r *http.Request) bool {
	return r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != ""
}

// originHost returns the host that the browser sees, where r.Host may be a reverse proxy's choice.
func originHost(r *http.Request) string {
	_, host, _ := strings.Cut(r.Header.Get("Origin"), "://")
	return host
}

// cannotRebind reports whether no stranger's DNS can decide where hostport leads. The owner of a name can point it at
// this port after the page has loaded, and the browser then takes that page for one of ours.
func cannotRebind(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost")
}
