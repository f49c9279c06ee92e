package config

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
)

const (
	maxFileSize   = 1 << 20
	byteOrderMark = "\uFEFF"
)

// readValueFile returns the value in the file that a variable names.
func readValueFile(path string, f *format) (string, *Problem) {
	if path = strings.TrimSpace(path); path == "" {
		return "", nil
	}
	text, err := readFile(path)
	if err != nil {
		p := &Problem{Reason: "invalid: cannot read the file: " + err.Error(), cause: err}
		if errors.Is(err, fs.ErrNotExist) {
			p.Hint = cmp.Or(quotesHint(path), "give the path of a file, not its content, and check that it is mounted")
		}
		return "", p
	}

	text, hadNewline := strings.CutSuffix(text, "\n")
	if hadNewline || !f.binary() {
		text = strings.TrimSuffix(text, "\r")
	}
	switch {
	case f.binary():
		return text, nil
	case strings.HasPrefix(text, "\xFF\xFE"), strings.HasPrefix(text, "\xFE\xFF"):
		return "", &Problem{Reason: "invalid: the file is UTF-16", Hint: "save it as UTF-8"}
	case endsInReturn(text):
		return "", strayReturn()
	}
	return strings.TrimPrefix(text, byteOrderMark), nil
}

// readFile reads a regular file of at most maxFileSize bytes. Its errors leave
// out the path, which may be a secret that was put in the wrong variable.
func readFile(path string) (_ string, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()

	// Before opening: merely opening a pipe can block for ever.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return "", errors.New("it is a directory")
	case !info.Mode().IsRegular():
		return "", errors.New("it is a pipe, socket or device, not a regular file")
	}

	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return "", errors.New("it is larger than the limit of 1 MiB")
	}
	return string(data), err
}
