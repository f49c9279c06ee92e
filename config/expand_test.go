package config_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/prumo/prumo/config"
)

func TestAReferenceInAURL(t *testing.T) {
	type settings struct {
		DB config.Secret[*url.URL] `env:"DB"`
	}
	file := withDotenv(t, "PW=x\nDB=postgres://app:${PW}@db/app")
	wantEqual(t, "postgres://app:x@db/app", mustLoad[settings](t, nil, file).DB.Reveal().String())
	wantEqual(t, "postgres://app:y@db/app", mustLoad[settings](t, env{"PW": "y"}, file).DB.Reveal().String())
}

func TestAFailedValueSaysThatItHoldsAReference(t *testing.T) {
	tests := []struct {
		name   string
		vars   env
		dotenv string
	}{
		{"in single quotes", nil, "X='${A}'"},
		{"in the environment", env{"X": "${A}", "A": "http://h"}, ""},
		{"in the path of a file", env{"X_FILE": "${DIR}/x"}, ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := loadField(url.URL{}, `env:"X,orFile"`, config.WithEnv(tt.vars), withDotenv(t, tt.dotenv))
			wantProblem(t, err, "holds a ${…}")
		})
	}
}

func TestAWindowsDirectoryInQuotesGetsAHint(t *testing.T) {
	wantProblem(t, loadError[hidden](nil, withDotenv(t, `NAME='C:\data\'`)), ".env:1", "backslash")
}

func TestAFileCanReferToEarlierFiles(t *testing.T) {
	first, second := config.WithDotenv(writeFile(t, "A=1\nB=1")), config.WithDotenv(writeFile(t, "B=2\nNAME=$A$B"))
	wantEqual(t, "12", mustLoad[hidden](t, nil, first, second).Name)
}

func TestExpansionProblems(t *testing.T) {
	type settings struct {
		keyed
		Optional *hidden `envPrefix:"OPT_"`
	}
	const unset = "refers to a name that is not set"
	tests := []struct{ name, dotenv, want string }{
		{"a dollar in a password", "KEY=pa$w" + marker, "KEY  invalid: the value " + unset + " (from .env:1)"},
		{"nothing but a reference", "\nKEY=${W" + marker + "}", unset + " (from .env:2)"},
		{"through another variable", "PW=pa$w" + marker + "\nKEY=$PW", "the value uses .env:1, which " + unset + " (from .env:2)"},
		{"in the path of a file", "KEY_FILE=$DIR", unset + " (from .env:1)"},
		{"in an optional section", "KEY=k\nOPT_NAME=$NO", unset + " (from .env:2)"},
		{"two dollars", "KEY=pa$$" + marker, "KEY  invalid: the value holds $$, which is one $ for some tools and two for others (from .env:1); hint: put it in single quotes, with each $ that it should have written once"},
		{"two dollars in double quotes", `KEY="pa$$` + marker + `"`, "holds $$"},
		{"two dollars in another variable", "PW=$$" + marker + "\nKEY=${PW}", "the value uses .env:1, which holds $$"},
		{"a Windows path", `KEY="C:\new\` + marker + `"`, "is a Windows path in double quotes"},
		{"a comment with no space", "KEY=#ask " + marker, "looks like a comment"},
		{"unclosed", "KEY=${W" + marker, ".env:1: a ${ is never closed"},
		{"too large", "A=" + marker + strings.Repeat("\nA=$A$A$A$A", 50) + "\nKEY=$A", ".env:11: the references insert more than the limit"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			err := loadError[settings](nil, withDotenv(t, tt.dotenv))
			wantProblem(t, err, tt.want)
			wantNoMarker(t, errorRenderings(err)...)
		})
	}
}

func TestAValueInDoubtIsFineOnALineThatIsNotUsed(t *testing.T) {
	file := withDotenv(t, "OTHER=$NO$$\nNAME=$NO$$")
	wantEqual(t, "n", mustLoad[hidden](t, env{"NAME": "n"}, file).Name)
}

func TestAnExpandedSecretStaysOutOfTheReport(t *testing.T) {
	type settings struct {
		PIN  config.Secret[string] `env:"PIN" envAlias:"OLD_PIN"`
		Copy int64                 `env:"COPY"`
		Port int                   `env:"PORT"`
	}
	tests := []struct {
		name   string
		vars   env
		dotenv string
	}{
		{"from the file", nil, "PIN=" + marker + "\nCOPY=$PIN"},
		{"from the environment", env{"PIN": marker}, "COPY=${PIN}0"},
		{"from an alias", env{"OLD_PIN": marker}, "COPY=${NO:-$OLD_PIN}"},
		{"through another name", env{"PIN": marker}, "A=$PIN\nCOPY=$A\nA=1"},
		{"from a part of the secret", env{"PW": marker}, "COPY=$PW\nPIN=db://app:$PW@db"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var report config.Report
			mustLoad[settings](t, tt.vars, withDotenv(t, tt.dotenv+"\nPORT=${BASE:-8080}"), config.WithReport(&report))
			wantNoMarker(t, renderings(report)...)
			got := settingsOf(&report)
			wantEqual(t, []string{"[set]", "8080"}, []string{got["COPY"].Value, got["PORT"].Value})
		})
	}
}

func TestAnEscapedCarriageReturnIsKept(t *testing.T) {
	wantEqual(t, "a\r", mustLoad[hidden](t, nil, withDotenv(t, `NAME="a\r"`)).Name)
}

func TestStrictAcceptsANameThatAFileRefersTo(t *testing.T) {
	file := withDotenv(t, "A_HOST=h\nA_NAME=${A_HOST}${A_TLS:+s}\nA_OTHER=1")
	err := loadError[hidden](env{"A_TLS": "1"}, file, config.WithPrefix("A_"), config.Strict())
	wantProblem(t, err, "A_OTHER", "unknown")
}
