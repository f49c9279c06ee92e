package shed

import (
	"context"
	"sync/atomic"
)

// A Priority says which calls a [Gate] refuses last.
type Priority int

// The priorities. A value below Low counts as Low, and one above High as High.
const (
	Low Priority = iota - 1
	Normal
	High
)

// String returns "low", "normal" or "high".
func (p Priority) String() string {
	return [...]string{"low", "normal", "high"}[min(max(p, Low), High)-Low]
}

// WithPriority returns a copy of ctx whose calls have priority p in every [Gate].
func WithPriority(ctx context.Context, p Priority) context.Context {
	c := derive(ctx)
	c.setPriority(p)
	return c
}

// PriorityOf returns the priority of ctx's calls. The default is [Normal].
func PriorityOf(ctx context.Context) Priority { return classOf(ctx).priority }

// WithTenant returns a copy of ctx whose calls belong to the named tenant. Within
// a priority, tenants share an overloaded [Gate] equally, and what one does not
// need goes to the others. Calls with no tenant count as one tenant.
func WithTenant(ctx context.Context, name string) context.Context {
	c := derive(ctx)
	c.tenant = tenant{name: name}
	return c
}

// A class is what a queue knows about the request that makes a call.
type class struct {
	priority    Priority
	hasPriority bool
	tenant      tenant
	progress    *atomic.Int64 // the request's calls that were served; nil outside a request
}

// A tenant from a header is a hash, and never equals one that was named here.
type tenant struct {
	name   string
	hashed bool
}

func (c *class) setPriority(p Priority) { c.priority, c.hasPriority = min(max(p, Low), High), true }

// served returns how many calls the request has had served, up to maxServed.
func (c class) served() int {
	if c.progress == nil {
		return 0
	}
	return int(min(c.progress.Load(), maxServed))
}

func (c class) markServed() {
	if c.progress != nil {
		c.progress.Add(1)
	}
}

const maxServed = 255

type classKey struct{}

// A classContext holds a class, and room for its counter, in one allocation.
type classContext struct {
	context.Context
	class
	counter atomic.Int64
}

func derive(ctx context.Context) *classContext {
	return &classContext{Context: ctx, class: classOf(ctx)}
}

func (c *classContext) Value(key any) any {
	if key == (classKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func classOf(ctx context.Context) class {
	if c, ok := ctx.Value(classKey{}).(*classContext); ok {
		return c.class
	}
	return class{}
}
