package admin

import (
	"net/http"
	"strings"
)

// A view holds the choices that the page's address makes. Every link and the flush keep them.
type view struct {
	Live    bool // it refreshes itself
	BySaved bool // statements are in order of the time saved, not of the time waited
	All     bool // it lists every statement
}

func viewOf(r *http.Request) view {
	query := r.URL.Query()
	return view{Live: query.Has("live"), BySaved: query.Has("saved"), All: query.Has("all")}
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
	return strings.TrimSuffix(path+"?"+strings.Join(chosen, "&"), "?")
}

// links are the addresses of the flush, and of the views that differ from one in a single choice.
type links struct{ Flush, Live, BySaved, All string }

func (v view) links() links {
	return links{
		Flush:   v.link("flush"),
		Live:    view{!v.Live, v.BySaved, v.All}.link("./"),
		BySaved: view{v.Live, !v.BySaved, v.All}.link("./"),
		All:     view{v.Live, v.BySaved, !v.All}.link("./"),
	}
}
