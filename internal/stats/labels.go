package stats

const (
	maxLabels      = 64
	maxLabelLength = 64
	otherLabel     = "other"
)

// labels bounds the values of a label. Callers pass constants; should one ever pass a client's text instead, it is
// counted as "other", like any value beyond the bound. The Recorder's lock guards it.
type labels map[string]bool

// admit returns the value under which label is to be counted.
func (l labels) admit(label string) string {
	if !l[label] {
		if len(l) >= maxLabels-1 || !isSnakeCase(label) {
			return otherLabel
		}
		l[label] = true
	}
	return label
}

// children keeps the children of a Prometheus vector with one label, since finding one in the vector allocates.
type children[M any] struct {
	create   func(labels ...string) M
	admitted labels
	byLabel  map[string]M
}

func newChildren[M any](create func(labels ...string) M) children[M] {
	return children[M]{create: create, admitted: labels{}, byLabel: map[string]M{}}
}

// get returns the child that counts label.
func (c children[M]) get(label string) M {
	label = c.admitted.admit(label)
	child, ok := c.byLabel[label]
	if !ok {
		child = c.create(label)
		c.byLabel[label] = child
	}
	return child
}

func isSnakeCase(s string) bool {
	for _, c := range s {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' {
			return false
		}
	}
	return s != "" && len(s) <= maxLabelLength
}
