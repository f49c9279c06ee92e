package idempotency

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"
)

// conflictsOnce is a database that asks to run the first transaction again.
type conflictsOnce struct {
	backend
	asked bool
}

func (b *conflictsOnce) transact(ctx context.Context, claim *record, work func(*sql.Tx) error) (*record, error) {
	if b.asked {
		return b.backend.transact(ctx, claim, work)
	}
	b.asked = true
	return nil, conflict{errors.Join(errors.New("could not serialize"), work(nil))}
}

func TestEachRunReadsTheWholeForm(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir) // on Windows
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("quantity", "3")
	file, _ := form.CreateFormFile("photo", "photo.jpg")
	_, _ = file.Write(make([]byte, 1000))
	form.Close()
	r := httptest.NewRequest(http.MethodPost, "/orders", &body)
	r.Header.Set("Content-Type", form.FormDataContentType())
	r.Header.Set("Idempotency-Key", "k")

	var seen []string
	keys := New(newStore(&conflictsOnce{backend: NewMemory().backend}), func(*http.Request) string { return "" })
	err := keys.Handler(func(_ http.ResponseWriter, r *http.Request) error {
		err := r.ParseMultipartForm(1)
		seen = append(seen, r.FormValue("quantity"))
		return err
	})(httptest.NewRecorder(), r)
	if want := []string{"3", "3"}; err != nil || !slices.Equal(seen, want) {
		t.Errorf("the runs saw %q, and gave %v; want %q", seen, err, want)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("these files are left: %v", left)
	}
}
