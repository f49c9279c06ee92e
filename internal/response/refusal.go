package response

// A Refusal is the error of a call that a shed.Gate refused. An overload makes
// thousands a second, so errmap logs only those that carry a count.
type Refusal interface {
	error

	// Unlogged is above 0 for at most one refusal of a gate each second. It is
	// the number of refusals since the last such one, this one included.
	Unlogged() Refusals

	Gate() string // its name, or ""
	Reason() string
}

// Refusals counts refused calls. It is an internal type, so no error from outside
// the module can implement [Refusal].
type Refusals int64
