// Package logctx makes [log/slog] lines carry the id and the attributes of the
// request that they belong to.
package logctx
