package review

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/prumo/prumo/prumotest"
)

func TestMain(m *testing.M) {
	gin.SetMode(gin.ReleaseMode)
	goleak.VerifyTestMain(m)
}

func askStock(ctx context.Context, client *http.Client, id string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://stock/items", nil)
	if err != nil {
		return err
	}
	req.Header.Set("X-Request-Id", id)
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("stock answered %s", resp.Status)
	}
	return nil
}

func chiLogger(env *prumotest.Env) func(http.Handler) http.Handler {
	return middleware.RequestLogger(&middleware.DefaultLogFormatter{Logger: log.New(env.Log, "", log.LstdFlags), NoColor: true})
}

func plainChi(env *prumotest.Env) http.Handler {
	client, r := env.Client(), chi.NewRouter()
	r.Use(middleware.RequestID, chiLogger(env), middleware.Recoverer, middleware.Timeout(30*time.Second))
	r.Get("/orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		if err := askStock(r.Context(), client, middleware.GetReqID(r.Context())); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	return r
}

func soundChi(env *prumotest.Env) http.Handler {
	client, r := env.Client(), chi.NewRouter()
	r.Use(middleware.RequestID, chiLogger(env), middleware.Recoverer, middleware.Throttle(10), middleware.Timeout(time.Second))
	r.Get("/orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		id := middleware.GetReqID(r.Context())
		if err := askStock(r.Context(), client, id); err != nil {
			http.Error(w, "failed; quote "+id, http.StatusBadGateway)
		}
	})
	return r
}

func plainGin(env *prumotest.Env) http.Handler {
	client, engine := env.Client(), gin.New()
	engine.Use(gin.LoggerWithWriter(env.Log), gin.RecoveryWithWriter(env.Log))
	engine.GET("/orders/:id", func(c *gin.Context) {
		if err := askStock(c.Request.Context(), client, ""); err != nil {
			_ = c.Error(err) // gin logs it, and answers 200
		}
	})
	return engine
}

func soundGin(env *prumotest.Env) http.Handler {
	client, engine, slots := env.Client(), gin.New(), make(chan struct{}, 10)
	engine.GET("/orders/:id", func(c *gin.Context) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		default:
			c.Status(http.StatusServiceUnavailable)
			return
		}
		id := rand.Text()
		ctx, cancel := context.WithTimeout(c.Request.Context(), time.Second)
		defer cancel()
		if err := askStock(ctx, client, id); err != nil {
			env.Logger.Error("request failed", "id", id, "error", err)
			c.JSON(http.StatusBadGateway, gin.H{"error": "try again", "id": id})
		}
	})
	return engine
}

func TestReviewOfOtherRouters(t *testing.T) {
	tests := []struct {
		name  string
		build func(*prumotest.Env) http.Handler
		want  []string
	}{
		{"plain chi", plainChi, []string{"no id joins the response, the log and the outgoing calls", "internal text in the body", "goodput collapses"}},
		{"sound chi", soundChi, nil},
		{"plain gin", plainGin, []string{"a success hides the failure", "no timeout", "goodput collapses"}},
		{"sound gin", soundGin, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var got []string
			for _, answer := range prumotest.Examine(t, prumotest.Subject{
				Handler: func(_ context.Context, env *prumotest.Env) http.Handler {
					env.Serve("stock", nil)
					return tt.build(env)
				},
				Request: func(n int) *http.Request { return httptest.NewRequest(http.MethodGet, fmt.Sprint("/orders/", n), nil) },
				Timeout: 2 * time.Second,
			}) {
				for _, finding := range answer.Findings {
					t.Log(finding)
					got = append(got, finding.Flaw)
				}
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("flaws (-want +got):\n%s", diff)
			}
		})
	}
}
