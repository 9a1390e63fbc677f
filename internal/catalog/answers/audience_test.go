package answers

import (
	"reflect"
	"testing"
)

// eachField calls visit for every field of a struct, and for those of the structs in it.
func eachField(value reflect.Value, path string, visit func(path string, field reflect.Value)) {
	if value.Kind() != reflect.Struct {
		visit(path, value)
		return
	}
	for i := range value.NumField() {
		eachField(value.Field(i), path+"."+value.Type().Field(i).Name, visit)
	}
}

// The fields are found by reflection, so that a new one cannot be left out of the key.
func TestEveryFieldOfAnAudienceChangesTheKey(t *testing.T) {
	var audience Audience
	fieldOf := map[string]string{string(audience.appendTo(nil)): "none"}
	eachField(reflect.ValueOf(&audience).Elem(), "Audience", func(path string, field reflect.Value) {
		switch {
		case field.CanInt():
			field.SetInt(1)
		case field.CanUint():
			field.SetUint(1)
		case field.Kind() == reflect.Bool:
			field.SetBool(true)
		default:
			field.SetString("1")
		}
		key := string(audience.appendTo(nil))
		if other, isTaken := fieldOf[key]; isTaken {
			t.Errorf("with %s set, the key is the same as with %s set: append the field in appendTo", path, other)
		}
		fieldOf[key] = path
		field.SetZero()
	})
}

func TestThePartsOfAKeyCannotRunTogether(t *testing.T) {
	keys := map[string]bool{}
	all := [][]string{{"ab", "c"}, {"a", "bc"}, {"abc"}, {"abc", ""}, {"", "abc"}, {"\x01a\x02bc"}}
	for _, parts := range all {
		keys[Key(KindSurvey, parts...)] = true
	}
	if len(keys) != len(all) {
		t.Errorf("%d lists of parts give %d keys", len(all), len(keys))
	}
}
