package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// store is stage 3: it puts what stage 2 found into dst.
func (f finding) store(dst reflect.Value, vt *valueType) *Problem {
	switch {
	case f.source == noSource:
		return nil
	case f.source == presetSource:
		return vt.checkLimits(dst)
	case vt.isBlank(f.text): // accepted by allowEmpty
		dst.SetZero()
		if vt.verbatim() {
			allocate(dst, vt.item.typ) // a *string points to ""
		}
		return nil
	}
	p := vt.decode(dst, f.text)
	if p != nil {
		p.Hint = cmp.Or(referenceHint(f.text), p.Hint)
	}
	return p
}

// decode replaces dst with the value of text.
func (vt *valueType) decode(dst reflect.Value, text string) *Problem {
	dst.SetZero()
	text = vt.trim(text)
	if vt.collection == nil {
		if hint, ok := vt.decodeItem(dst, text); !ok {
			return vt.invalid(hint)
		}
		return nil
	}

	if vt.isBracketed(text) {
		return vt.invalid("remove the brackets and quotes, or add the json option to the field's env tag")
	}
	decode := vt.decodeList
	if vt.collection.isMap() {
		decode = vt.decodeMap
	}
	if p := decode(allocate(dst, vt.collection.typ), text); p != nil {
		return p
	}
	if hint := vt.wrongSplitHint(text); hint != "" {
		return vt.invalid(hint)
	}
	return nil
}

func (vt *valueType) decodeItem(dst reflect.Value, text string) (hint string, ok bool) {
	dst = allocate(dst, vt.item.typ)
	if !vt.item.parse(dst, text) {
		return vt.parseHint(text), false
	}
	if vt.limits != nil && !vt.limits.allow(dst) {
		return vt.limits.hint(text), false
	}
	return "", true
}

func (vt *valueType) decodeList(dst reflect.Value, text string) *Problem {
	return vt.eachItem(text, func(item string) (string, bool) {
		dst.Set(reflect.Append(dst, reflect.Zero(dst.Type().Elem())))
		return vt.decodeItem(dst.Index(dst.Len()-1), item)
	})
}

func (vt *valueType) decodeMap(dst reflect.Value, text string) *Problem {
	dst.Set(reflect.MakeMap(dst.Type()))
	return vt.eachItem(text, func(item string) (string, bool) {
		return vt.decodeEntry(dst, item)
	})
}

// eachItem splits text and calls decode for each item, up to the first bad one.
func (vt *valueType) eachItem(text string, decode func(item string) (hint string, ok bool)) *Problem {
	position := 0
	for item := range strings.SplitSeq(text, vt.collection.separator) {
		item = strings.TrimSpace(item)
		if item == "" && strings.TrimSpace(vt.collection.separator) == "" {
			continue // a run of spaces or of line ends is one separator
		}
		position++
		hint, ok := "it is empty, so look for a stray separator", false
		if item != "" {
			hint, ok = decode(item)
		}
		if !ok {
			return vt.invalid(withHint(fmt.Sprint("see item ", position), cmp.Or(quotesHint(text), hint)))
		}
	}
	return nil
}

// decodeEntry adds item to the map dst.
func (vt *valueType) decodeEntry(dst reflect.Value, item string) (hint string, ok bool) {
	keyText, text, found := strings.Cut(item, vt.collection.keyValSeparator)
	if vt.collection.keyValSeparator == ":" && urlAsEntry.MatchString(item) {
		return `it splits at the ":" of a URL, so write the key and a ":" before the URL`, false
	}
	keyText, text = strings.TrimSpace(keyText), strings.TrimSpace(text)
	key, value := reflect.New(vt.collection.key.typ).Elem(), reflect.New(dst.Type().Elem()).Elem()
	switch {
	case !found:
		return fmt.Sprintf("it has no %q after its key", vt.collection.keyValSeparator), false
	case keyText == "" || !vt.collection.key.parse(key, keyText) || !key.Comparable():
		return "its key is not valid", false
	case text == "" && !vt.item.verbatim:
		return "it has nothing after its key", false
	}
	if hint, ok := vt.decodeItem(value, text); !ok {
		return hint, false
	}
	size := dst.Len()
	dst.SetMapIndex(key, value)
	return "it repeats an earlier key", dst.Len() > size
}

// Some text splits without an error, but not into the items that were meant. These
// patterns must stay narrow, so that they never refuse a value that could be
// intended.
var (
	stringArray = regexp.MustCompile(`(?s)^\[\s*(".*"|'.*')?\s*\]$`)     // ["a"], but not the pattern [123]
	quotedKey   = regexp.MustCompile(`^\{?\s*"[^"]*"\s*:`)               // "a":1
	urlAsEntry  = regexp.MustCompile(`^(https?|[^:]*=\w+)://`)           // api=https://h, but not cdn://h
	thousands   = regexp.MustCompile(`(^|[ ,:])[1-9]\d?(,\d{3})*,000\b`) // 1,000, but not the codes 503,000
)

// isBracketed reports whether the text of a list or map is written as in JSON,
// YAML or a shell. Brackets inside items, as in [::1]:80,[::2]:80, are fine.
func (vt *valueType) isBracketed(text string) bool {
	if unquoted := strings.Trim(text, `"'`); json.Valid([]byte(unquoted)) {
		text = unquoted
	}
	c := vt.collection
	firstItem, _, hasSeveral := strings.Cut(text, c.separator)
	kind := strings.IndexByte("[{(", text[0])
	switch {
	case c.isMap() && c.keyValSeparator == ":" && quotedKey.MatchString(text):
		return true
	case kind < 0 || text[len(text)-1] != "]})"[kind]:
		return false
	case c.isMap() || hasSeveral:
		return json.Valid([]byte(text)) || len(firstItem) > 1 && closesAtEnd(text)
	case vt.item.verbatim: // the only item may be meant with its brackets
		return vt.item.syntax == stringSyntax && stringArray.MatchString(text)
	}
	return vt.item.name != "" // no other built-in syntax has brackets
}

// closesAtEnd reports whether the brackets at the two ends of text are a pair.
func closesAtEnd(text string) bool {
	open := 0
	for _, b := range []byte(text[:len(text)-1]) {
		switch b {
		case text[0]:
			open++
		case text[len(text)-1]:
			if open--; open == 0 {
				return false
			}
		}
	}
	return true
}

// wrongSplitHint is not empty if a list or map was split inside a number or
// inside quotes.
func (vt *valueType) wrongSplitHint(text string) string {
	separator := vt.collection.separator
	if separator == "," && (vt.item.syntax == intSyntax || vt.item.syntax == floatSyntax) && thousands.MatchString(text) {
		return "a comma separates items, so write thousands without one"
	}
	if !vt.item.verbatim {
		return "" // the item's parser has accepted any quotes
	}
	open := "" // a quote that an earlier item started with and did not close
	for item := range strings.SplitSeq(text, separator) {
		switch item = strings.TrimSpace(item); {
		case len(item) < 2:
		case open != "" && strings.Index(item, open) == len(item)-1:
			return "quotes do not protect a separator, so remove them, or use envSeparator or the json option"
		case (item[0] == '"' || item[0] == '\'') && strings.Count(item, item[:1]) == 1:
			open = item[:1]
		}
	}
	return ""
}

func (vt *valueType) invalid(hint string) *Problem {
	return &Problem{Reason: "invalid: expected " + withArticle(vt.String()), Hint: hint}
}

// checkLimits checks a preset against the limits.
func (vt *valueType) checkLimits(v reflect.Value) *Problem {
	for _, item := range vt.items(v) {
		if vt.limits != nil && !vt.limits.allow(item) {
			return vt.invalid("")
		}
	}
	return nil
}

func (l *limits) allow(item reflect.Value) bool {
	for _, v := range l.subjects(item) {
		if !l.inRange(v) || l.choices != nil && l.choice(v) == "" {
			return false
		}
	}
	return true
}

// subjects returns the values that the limits apply to: item, or its elements.
func (l *limits) subjects(item reflect.Value) []reflect.Value {
	if !l.perElement {
		return []reflect.Value{item}
	}
	var elements []reflect.Value
	for _, element := range item.Seq2() {
		elements = append(elements, element)
	}
	return elements
}

func (l *limits) inRange(v reflect.Value) bool {
	return (l.min.text == "" || compareNumbers(v, l.min.value) >= 0) &&
		(l.max.text == "" || compareNumbers(v, l.max.value) <= 0)
}

// choice returns the text of the choice that equals v, or "".
func (l *limits) choice(v reflect.Value) string {
	for _, c := range l.choices {
		if reflect.DeepEqual(v.Interface(), c.value.Interface()) {
			return c.text
		}
	}
	return ""
}

func compareNumbers(a, b reflect.Value) int {
	switch {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	default:
		return cmp.Compare(a.Float(), b.Float())
	}
}

// allocate gives the zero value v new pointers and secrets down to a value of type
// t, and returns that value, ready to be set.
func allocate(v reflect.Value, t reflect.Type) reflect.Value {
	for v.Type() != t {
		if v.Kind() == reflect.Pointer {
			v = clonePointer(v)
			continue
		}
		fresh, contents := v.Interface().(secret).newEmpty()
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

// items returns the scalars that the field v holds.
func (vt *valueType) items(v reflect.Value) []reflect.Value {
	var items []reflect.Value
	add := func(wrapped reflect.Value) {
		if item, ok := unwrap(wrapped, vt.item.typ); ok {
			items = append(items, item)
		}
	}
	if vt.collection == nil {
		add(v)
	} else if collection, ok := unwrap(v, vt.collection.typ); ok {
		for _, wrapped := range collection.Seq2() {
			add(wrapped)
		}
	}
	return items
}
