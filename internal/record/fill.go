package record

import (
	"reflect"
	"strings"
	"sync"
	"time"
)

var fieldsByType sync.Map // of map[string]int: each field's index, by its JSON name

func fieldsOf(t reflect.Type) map[string]int {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(map[string]int)
	}
	fields := map[string]int{}
	for i := range t.NumField() {
		name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ",")
		fields[name] = i
	}
	fieldsByType.Store(t, fields)
	return fields
}

// fill copies what the reader made into a record's type, at a tenth of the cost of going through
// JSON. The reader has followed the schema, and a test holds the schemas and the types together.
func fill(to reflect.Value, value any) {
	switch v := value.(type) {
	case string:
		if to.Kind() == reflect.String {
			to.SetString(v)
		} else {
			_ = to.Addr().Interface().(*time.Time).UnmarshalText([]byte(v)) // the reader wrote it
		}
	case bool:
		to.SetBool(v)
	case int64:
		to.SetInt(v)
	case float64:
		to.SetFloat(v)
	case []any:
		to.Set(reflect.MakeSlice(to.Type(), len(v), len(v)))
		for i, item := range v {
			fill(to.Index(i), item)
		}
	case map[string]any:
		if to.Kind() == reflect.Struct {
			fields := fieldsOf(to.Type())
			for name, item := range v {
				fill(to.Field(fields[name]), item)
			}
			return
		}
		to.Set(reflect.MakeMapWithSize(to.Type(), len(v)))
		for name, item := range v {
			filled := reflect.New(to.Type().Elem()).Elem()
			fill(filled, item)
			to.SetMapIndex(reflect.ValueOf(name).Convert(to.Type().Key()), filled)
		}
	}
}
