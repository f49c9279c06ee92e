// Package config fills a struct from environment variables. When that fails,
// one error lists every problem. The error never holds a value, so it is safe
// to paste anywhere.
//
//	type Config struct {
//		Port     int                   `env:"PORT" envDefault:"8080" envMin:"1" envMax:"65535"`
//		Timeout  time.Duration         `env:"TIMEOUT" envDefault:"5s"`
//		Database config.Secret[string] `env:"DATABASE_URL,required"`
//	}
//
//	cfg, err := config.Load[Config](config.WithPrefix("APP_"))
//
// # Tags
//
// A field is a variable only if its env tag has a name. A name holds letters,
// digits, '_', '.' and '-', and is never derived from the field's name.
//
//	env:"NAME"              the variable; env:"-" ignores the field
//	envDefault:"5s"         the value when no other source has one
//	envAlias:"OLD,OLDER"    other names for the variable
//	envDoc:"..."            a description, for [Describe]
//	envMin:"1" envMax:"9"   inclusive bounds of a number or duration
//	envOneOf:"a,b,c"        the allowed values; letter case counts for strings
//	envUnit:"s"             the unit of a duration written as a bare number:
//	                        ns, us, ms, s, m, h or d (24 hours)
//	envSeparator:";"        between the items of a slice or map; default ","
//	envKeyValSeparator:"="  between a key and its value; default ":"
//	envPrefix:"DB_"         goes before the names in a nested struct
//
// Options follow the name, as in env:"NAME,required,json":
//
//	required     some source must have a value; notEmpty means the same
//	allowEmpty   an empty variable is a value, so it overrides the default
//	json         the value is JSON
//	file         the variable, and its default, is the path of a file with the value
//	orFile       NAME_FILE may give the path of a file, instead of NAME
//	init         the pointer is never left nil; it also works with no name
//
// Bounds and choices apply to each item of a slice, to each value of a map, and
// to a value that the field had before [LoadInto]. They do not apply to a field
// that is unset or empty.
//
// A mistake in the struct makes every load fail, whatever variables are set.
// Examples are a bad default, a misspelt tag or option, an unsupported or
// recursive type, and a tag on an unexported field. To find such mistakes early,
// call [Describe] in a test.
//
// # Types
//
//	string, []byte     any text, unchanged
//	bool               true, t, yes, on, 1, false, f, no, off, 0, in any case
//	integers           base 10 only, so 010 is ten
//	floats             2.5 or 1e3, but not NaN or Inf
//	time.Duration      1h30m; with envUnit also 2.5; with envUnit:"d" also 1d12h
//	fs.FileMode        octal as for chmod, with a leading zero: 0750 or 0o750;
//	                   without the zero it is decimal, so 750 is refused
//	url.URL            with a scheme; http and https also need a host
//	time.Location      America/Sao_Paulo
//	net.HardwareAddr   02:00:5e:10:00:01
//	net.IPMask         255.255.255.0
//	slices             a, b (no empty item)
//	maps               a:1, b:2 (split at the first ":"; no empty or repeated key)
//
// An [encoding.TextUnmarshaler], such as slog.Level or netip.Addr, and a type
// given to [WithParser] follow their own rules. Pointers and [Secret] may wrap
// any of these types, and the items of slices and maps. Spaces are removed around
// every item, and around every value except a string or []byte.
//
// A separator cannot be escaped or quoted: choose another one, or use the json
// option. That option reads any type with [encoding/json], including structs and
// nested slices. The text null counts as an empty variable. A Secret may wrap
// the whole JSON value, but not a part of it.
//
// Some common typing errors would give a wrong value, so they are refused:
//
//	["a","b"]  {a: 1}  "a,b"   brackets or quotes around several items
//	1,000                      in a list of numbers
//	https://host               as a map entry, where it has no key
//	localhost:8080             as a URL, where it has no scheme
//	http://a,http://b          as one URL
//
// A value of one line must not end in a carriage return, unless a .env file
// writes it as "\r".
//
// # Sources
//
// A value comes from the first of these sources that has one:
//
//  1. the environment, or the map given to [WithEnv]
//  2. the .env files: see [WithDotenv]
//  3. the field's preset: see [LoadInto]
//  4. envDefault
//
// If no source has a value, the field stays zero, and a pointer stays nil.
//
// An empty variable counts as unset, so the next source is used. With allowEmpty
// it is a value: it satisfies required, and sets the field to zero. A *string then
// points to "".
//
// A [Secret] is stricter, so that a value for development never replaces one that
// a deployment forgot. If its NAME or NAME_FILE is empty, and a weaker source has a
// value, that is an error. Spaces and quotes alone count as empty. A secret that
// is only a ${…} or $(…) is refused too.
//
// An alias gets the same prefixes as the name, and works wherever the name does.
// It is an error if one source sets two names of a variable to different text.
// If the names are in different sources, the order above decides.
//
// # Values in files
//
// Docker and Kubernetes mount secrets as files. For a field that holds a [Secret]
// or has the option orFile, set NAME_FILE to the path instead of setting NAME.
// Setting both in one source is an error.
//
// One line end at the end of the file is removed. A binary key could end in that
// byte, so encode it as text. A byte order mark is removed too, unless the field
// is a []byte.
//
// An empty file is an error, unless the field has allowEmpty.
//
// These files and .env files must be regular files, or links to them, of at most
// 1 MiB. Directories, pipes and devices are refused without being opened.
//
// # Sections
//
// A nested or embedded struct with tags is a section, and is always loaded.
//
// A pointer to such a struct is an optional section. It stays nil unless one of
// its variables is set. If one is, all its defaults and required variables apply.
//
// A slice of structs with the prefix P reads P_0_X, P_1_X and so on. A gap in the
// numbers is an error.
//
// A field with no tags is ignored if it is unexported or has no tags inside, like
// a *tls.Config.
//
// # Validation
//
// For rules that involve several fields, give the struct or a section this method:
//
//	Validate() error
//
// It runs once, after all the struct's variables have loaded, inner structs
// first. Each line of its error becomes a [Problem]: use [errors.Join] to report
// several. The text is shown unchanged, so keep values out of it.
package config
