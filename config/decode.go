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
	case f.source == presetSource && !vt.limits.allow(dst):
		return vt.invalid("")
	case f.source == presetSource, f.source == noSource:
	case vt.isBlank(f.text): // accepted by allowEmpty
		if dst.SetZero(); vt.verbatim() {
			allocate(dst, vt.item.typ) // a *string points to ""
		}
	default:
		if hint, ok := vt.decode(dst, f.text); !ok {
			return vt.invalid(cmp.Or(referenceHint(f.text), hint))
		}
	}
	return nil
}

// decode replaces dst with the value of text. If it cannot, hint may say why.
func (vt *valueType) decode(dst reflect.Value, text string) (hint string, ok bool) {
	dst.SetZero()
	switch text = vt.trim(text); {
	case vt.collection == nil:
		return vt.decodeItem(dst, text)
	case vt.isBracketed(text):
		return "remove the brackets and quotes, or add the json option to the field's env tag", false
	}
	if dst = allocate(dst, vt.collection); vt.isMap() {
		dst.Set(reflect.MakeMap(vt.collection))
	}
	for item := range strings.SplitSeq(text, vt.separator) {
		position := dst.Len() + 1
		switch item = strings.TrimSpace(item); {
		case item == "" && strings.TrimSpace(vt.separator) == "":
			continue // a run of spaces or of line ends is one separator
		case item == "":
			hint, ok = "it is empty, so look for a stray separator", false
		case vt.isMap():
			hint, ok = vt.decodeEntry(dst, item)
		default:
			dst.Set(reflect.Append(dst, reflect.Zero(vt.collection.Elem())))
			hint, ok = vt.decodeItem(dst.Index(position-1), item)
		}
		if !ok {
			return withHint(fmt.Sprint("see item ", position), cmp.Or(quotesHint(text), hint)), false
		}
	}
	hint = vt.wrongSplitHint(text)
	return hint, hint == ""
}

func (vt *valueType) decodeItem(dst reflect.Value, text string) (hint string, ok bool) {
	switch dst = allocate(dst, vt.item.typ); {
	case !vt.item.parse(dst, text):
		return vt.parseHint(text), false
	case !vt.limits.allow(dst):
		return vt.limits.hint(text), false
	}
	return "", true
}

// decodeEntry adds item to the map dst.
func (vt *valueType) decodeEntry(dst reflect.Value, item string) (hint string, ok bool) {
	keyText, text, found := strings.Cut(item, vt.keyValSeparator)
	if vt.keyValSeparator == ":" && urlAsEntry.MatchString(item) {
		return `it splits at the ":" of a URL, so write the key and a ":" before the URL`, false
	}
	keyText, text = strings.TrimSpace(keyText), strings.TrimSpace(text)
	key, value := reflect.New(vt.key.typ).Elem(), reflect.New(dst.Type().Elem()).Elem()
	switch {
	case !found:
		return fmt.Sprintf("it has no %q after its key", vt.keyValSeparator), false
	case keyText == "" || !vt.key.parse(key, keyText) || !key.Comparable():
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
	firstItem, _, hasSeveral := strings.Cut(text, vt.separator)
	kind := strings.IndexByte("[{(", text[0])
	switch {
	case vt.isMap() && vt.keyValSeparator == ":" && quotedKey.MatchString(text):
		return true
	case kind < 0 || text[len(text)-1] != "]})"[kind]:
		return false
	case vt.isMap() || hasSeveral:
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
	if vt.separator == "," && (vt.item.syntax == intSyntax || vt.item.syntax == floatSyntax) && thousands.MatchString(text) {
		return "a comma separates items, so write thousands without one"
	}
	if !vt.item.verbatim {
		return "" // the item's parser has accepted any quotes
	}
	open := "" // a quote that an earlier item started with and did not close
	for item := range strings.SplitSeq(text, vt.separator) {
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

// allocate gives the zero value v new pointers and secrets down to a value of type
// t, and returns that value, ready to be set.
func allocate(v reflect.Value, t reflect.Type) reflect.Value {
	for v.Type() != t {
		if v.Kind() == reflect.Pointer {
			v = clonePointer(v)
		} else {
			v = v.Addr().Interface().(interface{ reset() reflect.Value }).reset()
		}
	}
	return v
}

// valuesIn returns the values of type t that v holds, through its pointers, secrets,
// slices and maps.
func valuesIn(v reflect.Value, t reflect.Type) (found []reflect.Value) {
	switch {
	case !v.IsValid(): // behind a nil pointer
		return nil
	case v.Type() == t:
		return []reflect.Value{v}
	case v.Kind() == reflect.Pointer:
		return valuesIn(v.Elem(), t)
	case isSecret(v.Type()):
		return valuesIn(v.Interface().(secret).contents(), t)
	}
	for _, element := range v.Seq2() {
		found = append(found, valuesIn(element, t)...)
	}
	return found
}
