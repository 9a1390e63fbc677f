package stats

const (
	maxLabels      = 64
	maxLabelLength = 64
	otherLabel     = "other"
)

// labelled holds one T for each label. Callers pass constants; should one ever pass a client's text instead, it
// is counted as "other", like any label beyond the bound. The zero value is ready to use.
type labelled[T any] struct {
	slots  map[string]int
	values [maxLabels]T
}

func (l *labelled[T]) at(label string) *T { return &l.values[l.slot(label)] }

func (l *labelled[T]) slot(label string) int {
	if slot, ok := l.slots[label]; ok {
		return slot
	}
	if label != otherLabel && (len(l.slots) >= maxLabels-1 || !isSnakeCase(label)) {
		return l.slot(otherLabel)
	}
	if l.slots == nil {
		l.slots = make(map[string]int, maxLabels)
	}
	slot := len(l.slots)
	l.slots[label] = slot
	return slot
}

func (l *labelled[T]) snapshot() map[string]T {
	values := make(map[string]T, len(l.slots))
	for label, slot := range l.slots {
		values[label] = l.values[slot]
	}
	return values
}

func isSnakeCase(s string) bool {
	for _, c := range s {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' {
			return false
		}
	}
	return s != "" && len(s) <= maxLabelLength
}
