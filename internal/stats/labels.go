package stats

const (
	maxLabels      = 64
	maxLabelLength = 64
	otherLabel     = "other"
)

// children keeps the children of a Prometheus vector with one label, since finding one in the vector allocates. It
// also bounds them. Callers pass constants; should one ever pass a client's text instead, it is counted as "other",
// like any label beyond the bound. The Recorder's lock guards it.
type children[M any] struct {
	create  func(labels ...string) M
	byLabel map[string]M
}

func newChildren[M any](create func(labels ...string) M) children[M] {
	return children[M]{create: create, byLabel: map[string]M{}}
}

// get returns the child that counts label, and that child's own label.
func (c children[M]) get(label string) (M, string) {
	child, ok := c.byLabel[label]
	if !ok {
		if label != otherLabel && (len(c.byLabel) >= maxLabels-1 || !isSnakeCase(label)) {
			return c.get(otherLabel)
		}
		child = c.create(label)
		c.byLabel[label] = child
	}
	return child, label
}

func isSnakeCase(s string) bool {
	for _, c := range s {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' {
			return false
		}
	}
	return s != "" && len(s) <= maxLabelLength
}
