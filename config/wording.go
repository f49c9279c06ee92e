package config

import (
	"fmt"
	"strings"
)

// String says what the format accepts, as a noun phrase with no article. Errors
// and the usage text share it.
func (f *format) String() string {
	switch {
	case f.many == nil:
		return f.describeItem()
	case f.many.isMap():
		return fmt.Sprintf("map of %v%s%s, separated by %q", f.many.key, f.many.keyValSeparator, f.describeItem(), f.many.separator)
	default:
		return fmt.Sprintf("list of %s, separated by %q", f.describeItem(), f.many.separator)
	}
}

func (f *format) describeItem() string {
	name := f.item.String()
	switch l := f.limits; {
	case l == nil:
		return name
	case l.choices != nil && f.secret:
		return name + " (from a fixed set)" // one of the choices is the secret
	case l.choices != nil:
		texts := make([]string, len(l.choices))
		for i, c := range l.choices {
			texts[i] = c.text
		}
		return name + " (one of " + strings.Join(texts, ", ") + ")"
	case l.max.text == "":
		return name + " (at least " + l.min.text + ")"
	case l.min.text == "":
		return name + " (at most " + l.max.text + ")"
	default:
		return name + " (" + l.min.text + " to " + l.max.text + ")"
	}
}

// unitName returns "" for a unit that durations do not have.
func unitName(unit string) string {
	switch unit {
	case "ns":
		return "nanoseconds"
	case "us", "µs":
		return "microseconds"
	case "ms":
		return "milliseconds"
	case "s":
		return "seconds"
	case "m":
		return "minutes"
	case "h":
		return "hours"
	}
	return ""
}

func withArticle(noun string) string {
	if strings.ContainsAny(noun[:1], "aeio") {
		return "an " + noun
	}
	return "a " + noun
}

func withHint(text, hint string) string {
	if hint == "" {
		return text
	}
	return text + ": " + hint
}
