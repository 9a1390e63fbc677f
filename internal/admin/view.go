package admin

import (
	"net/http"
	"net/url"
	"strings"
)

// A view holds the choices that the page's address makes. Every link and the flush keep them.
type view struct {
	Live       bool   // it refreshes itself
	BySaved    bool   // statements are in order of the time saved, not of the time waited
	All        bool   // it lists every statement
	AllTenants bool   // it lists every tenant
	Tenant     string // it shows only this tenant's figures
}

func viewOf(r *http.Request) view {
	query := r.URL.Query()
	return view{
		Live: query.Has("live"), BySaved: query.Has("saved"), All: query.Has("all"),
		AllTenants: query.Has("tenants"), Tenant: query.Get("tenant"),
	}
}

func (v view) link(path string) string {
	var chosen []string
	if v.Live {
		chosen = append(chosen, "live")
	}
	if v.BySaved {
		chosen = append(chosen, "saved")
	}
	if v.All {
		chosen = append(chosen, "all")
	}
	if v.AllTenants {
		chosen = append(chosen, "tenants")
	}
	if v.Tenant != "" {
		chosen = append(chosen, "tenant="+url.QueryEscape(v.Tenant))
	}
	return strings.TrimSuffix(path+"?"+strings.Join(chosen, "&"), "?")
}

// tenantLink returns the address of one tenant's figures, or for an empty name that of the whole proxy's.
func (v view) tenantLink(name string) string {
	v.Tenant = name
	return v.link("./")
}

// links are the addresses that the page of one view needs.
type links struct {
	// Self has no fragment, since a browser may not reload an address that has one.
	Self  string
	Flush string
	// These lead to the views that differ from this one in a single choice.
	Live, BySaved, All, AllTenants, WholeProxy string
}

func (v view) links() links {
	toggled := func(toggle func(*view)) string {
		other := v
		toggle(&other)
		return other.link("./")
	}
	return links{
		Self:       v.link("./"),
		Flush:      v.link("flush"),
		Live:       toggled(func(other *view) { other.Live = !v.Live }),
		BySaved:    toggled(func(other *view) { other.BySaved = !v.BySaved }),
		All:        toggled(func(other *view) { other.All = !v.All }),
		AllTenants: toggled(func(other *view) { other.AllTenants = !v.AllTenants }),
		WholeProxy: v.tenantLink(""),
	}
}
