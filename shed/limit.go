package shed

import "math"

const (
	initialLimit = 64
	knees        = 64
)

type round struct {
	calls, answered float64
	time, squares   float64
	levels, seen    float64
	limit, peak     int
}

func (r *round) add(level, seen, latency float64, answered bool) {
	r.calls++
	r.levels += level
	r.seen += seen
	r.time += latency
	r.squares += latency * latency
	if answered {
		r.answered++
	}
}

type guess struct {
	weight float64
	base   float64 // log
	sure   float64
}

type limiter struct {
	value   float64
	reason  string
	guesses [3][knees]guess
	spread  float64
	rounds  float64
	base    float64
	sure    float64
	ceiling float64
	knee    float64
}

var logKnee = func() (k [knees]float64) {
	v := 1.0
	for i := range k {
		k[i] = math.Log(v)
		v = max(v+1, math.Round(v*1.19))
	}
	return
}()

func newLimiter() limiter {
	return limiter{value: initialLimit, ceiling: initialLimit, spread: 1, reason: "no bottleneck found"}
}

func (l *limiter) limit() int { return int(l.value + 0.5) }

func prior(p, k int) float64 {
	w := [3]float64{1, 0.3, 0.2}[p]
	width := logKnee[min(k+1, knees-1)] - logKnee[min(k, knees-2)]
	return w * width * math.Exp(-0.2*logKnee[k]) / 6
}

var priors = func() (w [3][knees]float64) {
	for p := range w {
		for k := range knees {
			w[p][k] = prior(p, k)
		}
	}
	return w
}()

func power(p int) float64 { return [3]float64{1, 1.4, 2}[p] }

func (l *limiter) quick(level int, mean float64) {
	if l.rounds > 0 && mean < 1.25*math.Exp(l.base) {
		l.ceiling = max(l.ceiling, 2*float64(level))
		l.value = min(l.knee, l.ceiling)
	}
}

func fit(base, sure, y, n float64) (like, mean float64) {
	d := y - base
	up := math.Log((sure + n*math.Exp(d)) / (sure + n))
	return math.Exp(-sure*up-n*(up-d)) * math.Sqrt(sure/(sure+n)*n), base + up
}

func (l *limiter) next(r round) {
	start, seen := math.Log(r.levels/r.calls), math.Log(max(r.seen/r.calls, 1))
	level := start + 0.5*(seen-start)
	missed := 1 - r.answered/r.calls
	cost := math.Log(max(r.time/max(r.answered, r.calls*0.25), 1e-6))
	if r.answered == 0 {
		if r.calls >= min(4, math.Exp(level)) {
			l.ceiling = max(min(l.ceiling, math.Exp(level)/2), 1)
			l.value = min(l.value, l.ceiling)
		}
		return
	} else {
		want := 3*math.Exp(start) + 4
		if missed > 0.5 {
			want = math.Exp(start) * 1
			l.ceiling = min(l.ceiling, want)
		}
		if want > l.ceiling {
			l.ceiling = want
		} else {
			l.ceiling += (want - l.ceiling) * 0.05
		}
	}
	l.rounds++
	if r.calls > 1 && r.time > 0 && r.answered > 0 {
		spread := (r.squares*r.calls/(r.time*r.time) - 1) * r.calls / (r.calls - 1)
		l.spread += (spread - l.spread) / min(l.rounds+1, 32)
	}
	n := 1 / ((1.5*l.spread+missed/max(1-missed, 0.25))/r.calls + 0.01 + 0.25*(seen-start)*(seen-start))

	hazard := min(r.calls/max(math.Exp(level), 8), 1)
	eb, ek := 0.003*hazard, 0.003*hazard
	total := 0.0
	for p := range l.guesses {
		for k := range knees {
			g := &l.guesses[p][k]
			y := cost - power(p)*max(level-logKnee[k], 0)
			if l.rounds == 1 {
				*g = guess{priors[p][k], y, n}
				total += g.weight
				continue
			}
			g.sure = 1 / (1/g.sure + 0.0001*hazard)
			w1, m1 := fit(g.base, g.sure, y, n)
			w1 *= g.weight
			w2, m2 := fit(l.base, l.sure, y, n)
			w2 *= ek * priors[p][k]
			w3 := eb * (g.weight + 0.05*priors[p][k])
			w := w1 + w2 + w3
			m := (w1*m1 + w2*m2 + w3*y) / w
			v := (w1*(1/(g.sure+n)+(m1-m)*(m1-m)) + w2*(1/(l.sure+n)+(m2-m)*(m2-m)) + w3*(1/n+(y-m)*(y-m))) / w
			*g = guess{w, m, 1 / v}
			total += w
		}
	}
	var mean, square, thrash float64
	for p := range l.guesses {
		for k := range knees {
			g := &l.guesses[p][k]
			g.weight /= total
			mean += g.weight * g.base
			square += g.weight * (g.base*g.base + 1/g.sure)
			thrash += g.weight * (power(p) - 1)
		}
	}
	l.base, l.sure = mean, 1/(square-mean*mean)

	gain, k := 1.0, 0
	for ; k < knees-1; k++ {
		for p := range l.guesses {
			gain -= l.guesses[p][k].weight * (1 + 1*(power(p)-1) + 0.15)
		}
		if gain <= 0 {
			break
		}
	}
	l.knee = math.Exp(logKnee[k]) * (1.1 + 0.3*max(1-thrash/0.4, 0))
	l.value = min(l.knee, l.ceiling)
	if l.reason = "no bottleneck found"; l.knee < l.ceiling {
		l.reason = "at the bottleneck"
	}
}
