package config

import "reflect"

// An Option changes how [Load], [LoadInto] and [Describe] work.
type Option func(*options)

type options struct {
	env     source
	prefix  string
	dotenvs []dotenvFile
	parsers map[reflect.Type]*syntax // from WithParser
	report  *Report
	strict  bool
}

type dotenvFile struct {
	path     string
	required bool
}

func newOptions(opts []Option) *options {
	o := &options{env: source{label: environment, process: true}, parsers: map[reflect.Type]*syntax{}}
	for _, opt := range opts {
		if opt != nil {
			opt(o)
		}
	}
	return o
}

// WithEnv makes env the whole environment: the process's own is not read, even
// if env is nil. Tests that use it can run in parallel.
func WithEnv(env map[string]string) Option {
	return func(o *options) { o.env = source{label: environment, vars: env} }
}

// WithPrefix puts prefix, exactly as given, before the name of every variable.
func WithPrefix(prefix string) Option {
	return func(o *options) { o.prefix = prefix }
}

// WithDotenv adds the .env file at path as a source. The environment wins over
// it, and of several files the last one wins. The file does not have to exist.
// The environment of the process is never changed.
//
// The syntax is that of Docker Compose:
//
//	# A comment. After a value with no quotes, # needs a space before it.
//	export HOST=localhost # "export" is optional
//	ADDR=${HOST}:${PORT:-5432}
//	SINGLE='kept as it is, except for \': $HOME \n'
//	DOUBLE="knows \n, \t, \", \\ and \$"
//	LINES="either kind of quote
//	can span lines"
//
// The last line for a name wins. "NAME: value" works too, and a name alone sets
// nothing. Double quotes also know \r, \a, \b, \f, \v and octal \0123, and keep a
// backslash before any other character.
//
// The file is UTF-8 text of at most 1 MiB, with or without a byte order mark,
// and with any kind of line ends. A syntax error gives the file, the line and
// the cause, but none of the content.
//
// # References
//
// Outside single quotes, these forms are replaced:
//
//	$A, ${A}    the value of A
//	${A:-x}     x if A is unset or empty, or else the value of A
//	${A:+x}     nothing if A is unset or empty, or else x
//	${A:?x}     an error if A is unset or empty, or else the value of A
//
// Without the colon, as in ${A-x}, an empty A counts as set. The text x may hold
// references too. A name is written in full, with any prefix. It is looked up in
// the environment, where even an empty value counts, and then in the lines above
// and in earlier files. References nest at most 32 deep, and together insert at
// most 16 MiB.
//
// # Values in doubt
//
// Compose accepts these values, but often not as their author meant them:
//
//	pa$word     a name that is not set; write ${A:-} to allow that
//	pa$$word    one $ for Compose, and two for other tools
//	"C:\temp"   a Windows path with an escape in it
//	#your key   a comment with no space before it
//
// They are errors if a field takes its value from that line, directly or through
// references. Single quotes keep each of them as it is written.
func WithDotenv(path string) Option {
	return func(o *options) { o.dotenvs = append(o.dotenvs, dotenvFile{path: path}) }
}

// WithRequiredDotenv is like [WithDotenv], but the load fails if the file does
// not exist. The error then matches [io/fs.ErrNotExist].
func WithRequiredDotenv(path string) Option {
	return func(o *options) { o.dotenvs = append(o.dotenvs, dotenvFile{path: path, required: true}) }
}

// WithParser reads values of type T with parse instead of the built-in rules,
// also inside pointers, slices, maps and secrets. Spaces around the text are
// removed first.
//
// An error or panic from parse makes the variable invalid. Its message is not
// shown, because parsers often quote their input.
func WithParser[T any](parse func(string) (T, error)) Option {
	return func(o *options) { o.parsers[reflect.TypeFor[T]()] = &syntax{parse: parserOf(parse)} }
}

// WithReport makes a successful load overwrite *r with the origin of each
// variable. A load that fails does not change *r.
func WithReport(r *Report) Option {
	return func(o *options) { o.report = r }
}

// Strict catches misspelt names of optional settings. It refuses:
//
//   - a variable that starts with the prefix, if no field reads it and no .env
//     file refers to it;
//   - a known name written in lower case;
//   - with the json option, a key that the struct does not have.
//
// It is an error to use Strict without [WithPrefix].
func Strict() Option {
	return func(o *options) { o.strict = true }
}
