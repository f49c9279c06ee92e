package logctx

import (
	"log/slog"
	"reflect"
	"slices"
)

// argsToAttrs returns a snapshot of the arguments of a logging call.
func argsToAttrs(args []any) []slog.Attr {
	return snapshot(slog.Group("", args...).Value.Group())
}

// snapshot returns a copy of attrs that will print later as attrs prints now.
// It flattens inline groups and removes what a handler would skip, so the keys
// of the result are exactly the keys that appear in the log.
func snapshot(attrs []slog.Attr) []slog.Attr {
	copied := make([]slog.Attr, 0, len(attrs))
	for _, a := range attrs {
		a.Value = a.Value.Resolve()
		switch a.Value.Kind() {
		case slog.KindGroup:
			members := snapshot(a.Value.Group())
			if a.Key == "" || len(members) == 0 {
				copied = append(copied, members...)
				continue
			}
			a.Value = slog.GroupValue(members...)
		case slog.KindAny:
			if a.Key == "" && a.Value.Any() == nil {
				continue
			}
			a.Value = slog.AnyValue(shallowCopy(withoutSecrets(a.Value.Any())))
		}
		copied = append(copied, a)
	}
	return copied
}

// shallowCopy copies a map or a slice, keeping its type. It returns any other
// value as it is.
func shallowCopy(x any) any {
	switch v := reflect.ValueOf(x); {
	case v.Kind() == reflect.Slice && !v.IsNil():
		c := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(c, v)
		return c.Interface()
	case v.Kind() == reflect.Map && !v.IsNil():
		c := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, elem := range v.Seq2() {
			c.SetMapIndex(key, elem)
		}
		return c.Interface()
	}
	return x
}

func indexOfKey(attrs []slog.Attr, key string) int {
	return slices.IndexFunc(attrs, func(a slog.Attr) bool { return a.Key == key })
}

func hasKey(attrs []slog.Attr, key string) bool { return indexOfKey(attrs, key) >= 0 }

// maxLinearSearch is the length up to which a list is searched without a map.
// A map allocates, but without one a long list would take quadratic time.
const maxLinearSearch = 32

// indexByKey returns the index of each key in attrs.
func indexByKey(attrs []slog.Attr) map[string]int {
	at := make(map[string]int, len(attrs))
	for i, a := range attrs {
		at[a.Key] = i
	}
	return at
}

// mergeAttrs returns a copy of attrs with later added. An attribute whose key is
// already there replaces the earlier one, in its position.
func mergeAttrs(attrs, later []slog.Attr) []slog.Attr {
	attrs = append(make([]slog.Attr, 0, len(attrs)+len(later)), attrs...)
	if len(later) <= maxLinearSearch {
		for _, a := range later {
			if i := indexOfKey(attrs, a.Key); i >= 0 {
				attrs[i] = a
			} else {
				attrs = append(attrs, a)
			}
		}
		return attrs
	}
	at := indexByKey(attrs)
	for _, a := range later {
		if i, ok := at[a.Key]; ok {
			attrs[i] = a
		} else {
			at[a.Key] = len(attrs)
			attrs = append(attrs, a)
		}
	}
	return attrs
}

// appendMissing appends the attributes in more whose keys attrs does not have.
func appendMissing(attrs []slog.Attr, more ...slog.Attr) []slog.Attr {
	had := len(attrs)
	attrs = append(attrs, more...)
	return attrs[:had+len(deleteKeys(attrs[had:], attrs[:had]))]
}

// deleteKeys removes from attrs, in place, the attributes whose keys are in others.
func deleteKeys(attrs, others []slog.Attr) []slog.Attr {
	if min(len(attrs), len(others)) <= maxLinearSearch {
		return slices.DeleteFunc(attrs, func(a slog.Attr) bool { return hasKey(others, a.Key) })
	}
	at := indexByKey(others)
	return slices.DeleteFunc(attrs, func(a slog.Attr) bool {
		_, ok := at[a.Key]
		return ok
	})
}

// An attrList is an immutable list of attributes, in which a key that is added
// again replaces its earlier value. The zero attrList is empty.
//
// A context keeps all its ancestors alive, so copying the list at each With
// would take quadratic memory. Only a short list is copied, so that reading it
// allocates nothing. A long one links its additions, and merges them when they
// have doubled its length.
type attrList struct {
	merged []slog.Attr // each key once
	added  *addition   // the latest of the additions since the merge, or nil
}

type addition struct {
	attrs    []slog.Attr
	previous *addition
	total    int // the number of attributes here and in all previous additions
}

// with returns l with attrs added. It may keep attrs.
func (l attrList) with(attrs []slog.Attr) attrList {
	if len(attrs) == 0 {
		return l
	}
	if l.added == nil && len(l.merged) <= maxLinearSearch {
		return attrList{merged: mergeAttrs(l.merged, attrs)}
	}
	latest := &addition{attrs: attrs, previous: l.added, total: len(attrs)}
	if l.added != nil {
		latest.total += l.added.total
	}
	l.added = latest
	if latest.total > len(l.merged) {
		return attrList{merged: l.all()}
	}
	return l
}

// all returns each key once, in the order of its first addition and with its
// latest value. The caller must not change the result.
func (l attrList) all() []slog.Attr {
	if l.added == nil {
		return l.merged
	}
	later := make([]slog.Attr, l.added.total)
	for a := l.added; a != nil; a = a.previous {
		copy(later[a.total-len(a.attrs):], a.attrs)
	}
	return mergeAttrs(l.merged, later)
}
