// Package config fills a struct from environment variables. When that fails,
// one error lists everything that is wrong, and it is safe to paste anywhere:
// it never holds a value.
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
// Only fields with a name in their env tag are variables; a name is never
// derived from the field's.
//
//	env:"NAME"              the variable; "-" leaves the field alone
//	env:"NAME,required"     some source must have a value; notEmpty is the same
//	env:"NAME,file"         the variable is the path of a file with the value
//	env:",init"             the pointer is never left nil
//	envDefault:"5s"         the value when no other source has one
//	envDoc:"..."            a description, for [Describe]
//	envMin:"1" envMax:"9"   bounds of a number or duration, inclusive
//	envOneOf:"a,b,c"        the allowed values
//	envUnit:"s"             the unit of a duration written as a bare number
//	envSeparator:";"        between the items of a slice or map; default ","
//	envKeyValSeparator:"="  between a key and its value; default ":"
//	envPrefix:"DB_"         before the names in a nested struct
//
// A mistake in the struct, such as a bad default or an unsupported type, fails
// every load, whatever is set. Any test that calls [Describe] finds it.
//
// # Types
//
// A variable is a string, []byte, boolean, integer, float, [time.Duration],
// [net/url.URL], [time.Location], [encoding.TextUnmarshaler], or a type given to
// [WithParser]. It may also be a slice or map of one of these, and pointers and
// [Secret] may wrap any of them. Strings and bytes are taken as they are; other
// values, and the items of slices and maps, lose the spaces around them.
//
// # Sources
//
// A value comes from the first of these that has one: the environment, a .env
// file ([WithDotenv]), the field's preset ([LoadInto]), and envDefault. An empty
// variable is the same as one that is not set. If no source has a value, the
// field stays zero and is not checked against its limits.
//
// # Secrets
//
// A [Secret] field cannot be printed or logged by accident. Its value may come
// from a file, as Docker and Kubernetes mount them: set NAME_FILE to the path,
// instead of NAME. One line end at the end of the file is dropped. Files are
// regular files of at most 1 MiB.
//
// # Sections
//
// A nested or embedded struct with tags is loaded in place. A pointer to one is
// optional: it stays nil unless one of its variables is set, and then its
// defaults and required variables all apply. A slice of structs with the prefix
// P reads P_0_X, P_1_X and so on, with no gaps.
//
// # Validation
//
// For rules that span fields, give any of these structs the method
//
//	Validate() error
//
// It runs once all the struct's variables have loaded, inner structs first. Its
// error is shown as it is, so keep values out of it.
//
// # Explaining a deployment
//
// [WithReport] gives a start-up log line with the origin of each value.
// [Describe] gives the text for -help and a .env.example. [Strict] catches
// misspelt variables.
//
// # When not to use this
//
// The package reads flat names, once. It does not read YAML or flags, talk to
// secret stores, or watch for changes.
package config
