package config

import "reflect"

// maxWrappers bounds the pointers, secrets and collections around a scalar,
// since a type such as "type P *P" has no end.
const maxWrappers = 8

// fill gives the zero value v new pointers and secrets down to a value of type
// t, and returns that value, ready to be set.
func fill(v reflect.Value, t reflect.Type) reflect.Value {
	for v.Type() != t {
		if v.Kind() == reflect.Pointer {
			v = detach(v)
			continue
		}
		fresh, contents := v.Interface().(secret).renewed()
		v.Set(fresh)
		v = contents
	}
	return v
}

// unwrap follows the pointers and secrets of v down to the value of type t. It
// fails at a nil pointer.
func unwrap(v reflect.Value, t reflect.Type) (reflect.Value, bool) {
	for v.IsValid() && v.Type() != t {
		if v.Kind() == reflect.Pointer {
			v = v.Elem()
		} else {
			v = v.Interface().(secret).contents()
		}
	}
	return v, v.IsValid()
}

// items returns the scalars that v, a field of this format, holds.
func (f *format) items(v reflect.Value) []reflect.Value {
	var items []reflect.Value
	add := func(wrapped reflect.Value) {
		if item, ok := unwrap(wrapped, f.item.typ); ok {
			items = append(items, item)
		}
	}
	if f.many == nil {
		add(v)
	} else if many, ok := unwrap(v, f.many.typ); ok {
		for _, wrapped := range many.Seq2() {
			add(wrapped)
		}
	}
	return items
}
