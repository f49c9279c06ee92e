package outgoing_test

import (
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/prumo/prumo/internal/outgoing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestChangesToACopyLeaveTheOriginalAlone(t *testing.T) {
	values := []string{"a", "spare"}
	req := &http.Request{Header: http.Header{"Accept": values[:1]}}
	out := outgoing.Copy(t.Context(), req)
	out.Header.Add("Accept", "b")
	out.Header.Set("X-New", "c")
	if diff := cmp.Diff(http.Header{"Accept": {"a"}}, req.Header); diff != "" || values[1] != "spare" {
		t.Errorf("the original changed, and its array is %q (-want +got):\n%s", values, diff)
	}
	if diff := cmp.Diff(http.Header{"Accept": {"a", "b"}, "X-New": {"c"}}, out.Header); diff != "" {
		t.Errorf("the copy (-want +got):\n%s", diff)
	}
}

func TestHasIgnoresLetterCase(t *testing.T) {
	req := &http.Request{Header: http.Header{"x-request-id": nil}}
	if !outgoing.Has(req, "X-Request-Id") || outgoing.Has(req, "X-Request") {
		t.Error("Has() must match the whole name, in any case")
	}
}
