package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync/atomic"
	"time"

	"github.com/prumo/prumo/retry"
)

const p1 = `{"id":"p1","cliente":"ana","total":50.0}`

var stops = []struct {
	title, explanation string
	run                func(*tour) error
}{
	{
		"A start that fails",
		"config lists every problem at once, quotes no value, and nothing is opened.",
		(*tour).failedStart,
	},
	{
		"A start that works",
		"The log says where each setting came from, and shows no secret.",
		(*tour).start,
	},
	{
		"An order",
		"The order and its notification commit together. The request's id follows both.",
		func(t *tour) error {
			if err := t.post("tour-1", p1, http.StatusCreated); err != nil {
				return err
			}
			return t.showLog("tour-1", "notification delivered")
		},
	},
	{
		"The same order again",
		"Nothing is stored or sent, and errmap turns the domain's error into a 409.",
		func(t *tour) error { return t.postAndShowLog("tour-2", p1, http.StatusConflict) },
	},
	{
		"An invalid order",
		"One answer lists every field that is wrong.",
		func(t *tour) error {
			return t.postAndShowLog("tour-3", `{"id":"p2","cliente":"","total":9.999}`, http.StatusUnprocessableEntity)
		},
	},
	{
		"A lost response",
		"A proxy drops the first 201. The POST has a key, so retry.Transport sends it again:\nthe caller gets its 201, and there is one order.",
		(*tour).lostAnswer,
	},
	{
		"A flaky webhook",
		"The caller does not wait for it. The outbox tries again, with the same key.",
		(*tour).flakyWebhook,
	},
	{
		"An unexpected error",
		"A table is renamed while the service runs. The caller learns only \"erro interno\".\nThe log has the cause, and the Debug lines that the requests above never showed.",
		(*tour).brokenSchema,
	},
	{
		"A graceful stop",
		"As on SIGTERM: requests and deliveries finish, and the exit code is 0.",
		(*tour).stop,
	},
	{
		"A blip, without prumo and with it",
		"Another service gets 200 calls a second, and drops every connection for 100 ms.\nThe client of a prumo.Service retries those calls, so its callers do not notice.",
		blip.compare,
	},
	{
		"An overload, without prumo and with it",
		"A service that can answer 200 calls a second gets 400, for 3 s, with a timeout of 500 ms.\nWithout protection, calls queue until their callers leave, and the work is wasted.\nA prumo.Service refuses the excess early, so the other calls finish in time.",
		overload.compare,
	},
}

func (t *tour) failedStart() error {
	t.show("$", "APP_URL_BANCOS=sqlite:pedidos.db APP_TIMEOUT=2,5 pedidosd")
	code := pedidosd(map[string]string{"APP_URL_BANCOS": "sqlite:pedidos.db", "APP_TIMEOUT": "2,5"}, io.Discard, printer{t, "stderr"}).Run(t.ctx)
	return t.showExit(code, 78)
}

func (t *tour) lostAnswer() error {
	var calls atomic.Int32
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(t.url) }}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	defer proxy.Close()

	client := &http.Client{Transport: &retry.Transport{Policy: retry.Policy{
		BaseWait: 100 * time.Millisecond,
		OnRetry:  t.showRetry,
	}}}
	header := http.Header{"X-Request-Id": {"tour-4"}, "Idempotency-Key": {`"k-42"`}}
	if err := t.exchange(client, proxy.URL, header, `{"id":"p3","cliente":"bia","total":19.9}`, http.StatusCreated); err != nil {
		return err
	}
	return t.showLog("tour-4", "request", "request", "notification delivered")
}

func (t *tour) flakyWebhook() error {
	t.webhookFailures.Store(1)
	if err := t.post("tour-5", `{"id":"p4","cliente":"caio","total":7}`, http.StatusCreated); err != nil {
		return err
	}
	return t.showLog("tour-5", "notification delivered")
}

func (t *tour) brokenSchema() error {
	db, err := sql.Open("sqlite", t.dbPath+"?_busy_timeout=5000")
	if err != nil {
		return err
	}
	const rename = "ALTER TABLE pedidos RENAME TO pedidos_antigos"
	t.show("sql", rename)
	_, err = db.Exec(rename)
	if err := errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("renaming the table: %w", err)
	}
	return t.postAndShowLog("tour-6", `{"id":"p5","cliente":"davi","total":1}`, http.StatusInternalServerError)
}
