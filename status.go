package prumo

import (
	"context"
	"maps"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// A status is what the admin address shows. Whatever is in trouble comes first.
type status struct {
	State      string       `json:"state"`
	Now        time.Time    `json:"now"`
	Began      time.Time    `json:"began"`
	Goroutines int          `json:"goroutines"`
	Gates      []gateStatus `json:"gates"`
	Hosts      []hostStatus `json:"hosts"`
	MoreHosts  int          `json:"more_hosts"`
	Profiles   []string     `json:"profiles"`
}

type gateStatus struct {
	Name     string           `json:"name"`
	Full     bool             `json:"full"`
	Limit    int              `json:"limit"`
	Reason   string           `json:"limit_reason"`
	Running  int              `json:"running"`
	Hung     int              `json:"hung"`
	Waiting  int              `json:"waiting"`
	Admitted int64            `json:"admitted"`
	Refused  int64            `json:"refused"`
	Refusals map[string]int64 `json:"refusals"`
	Tenants  []tenantStatus   `json:"tenants"`
}

type tenantStatus struct {
	Name     string `json:"name"`
	Priority string `json:"priority"`
	Running  int    `json:"running"`
	Waiting  int    `json:"waiting"`
}

type hostStatus struct {
	Host   string  `json:"host"`
	Open   bool    `json:"breaker_open"`
	Tokens float64 `json:"budget_tokens"`
}

const maxHostsShown = 100

func (s *Service) status(running context.Context, began time.Time) status {
	st := status{State: "serving", Now: time.Now(), Began: began, Goroutines: runtime.NumGoroutine()}
	if running.Err() != nil {
		st.State = "stopping"
	}
	for _, p := range pprof.Profiles() {
		st.Profiles = append(st.Profiles, p.Name())
	}
	st.Gates = s.gateStatuses()
	hosts := s.hostStatuses()
	st.Hosts = hosts[:min(len(hosts), maxHostsShown)]
	st.MoreHosts = len(hosts) - len(st.Hosts)
	return st
}

func (s *Service) gateStatuses() []gateStatus {
	gates := []gateStatus{}
	for _, gate := range s.Gates() {
		stats := gate.Stats()
		g := gateStatus{
			Name: gate.Name, Full: stats.Waiting > 0 || stats.Running >= stats.Limit,
			Limit: stats.Limit, Reason: stats.LimitReason,
			Running: stats.Running, Hung: stats.Hung, Waiting: stats.Waiting,
			Admitted: stats.Admitted, Refused: stats.Refused, Refusals: maps.Collect(stats.Refusals.All()),
			Tenants: []tenantStatus{},
		}
		for _, t := range gate.Tenants() {
			g.Tenants = append(g.Tenants, tenantStatus{t.Name, t.Priority.String(), t.Running, t.Waiting})
		}
		gates = append(gates, g)
	}
	return troubledFirst(gates, func(g gateStatus) bool { return g.Full || g.Hung > 0 })
}

func (s *Service) hostStatuses() []hostStatus {
	hosts := []hostStatus{}
	if shared := s.sharedTransport(); shared != nil {
		for h := range shared.Hosts.All() {
			hosts = append(hosts, hostStatus{h.Host, h.Breaker.Open(), h.Budget.Tokens()})
		}
	}
	return troubledFirst(hosts, func(h hostStatus) bool { return h.Open || h.Tokens < 1 })
}

func troubledFirst[T any](rows []T, troubled func(T) bool) []T {
	first := slices.DeleteFunc(slices.Clone(rows), func(row T) bool { return !troubled(row) })
	return append(first, slices.DeleteFunc(rows, troubled)...)
}
