package prumo

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/prumo/prumo/logctx"
)

type task struct {
	name string
	run  func(context.Context) error
}

// Go adds a background task, which [Service.Run] starts. Its context ends only
// after the last request has, so handlers can rely on it to the end. Its log lines
// have the attribute "task".
//
// A task that returns nil has finished. One that returns an error or panics stops
// the service, and Run's error names it. So a task should retry what is transient.
// Go panics if the service has started.
func (s *Service) Go(name string, run func(context.Context) error) {
	s.beforeStart(fmt.Sprintf("task %q", name), func() { s.tasks = append(s.tasks, task{name, run}) })
}

// startTasks calls fail when a task does. stop cancels the tasks, and waits for them.
func (s *Service) startTasks(ctx context.Context, fail func(error)) (stop func(wait time.Duration) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	results := make([]chan error, len(s.tasks))
	for i, t := range s.tasks {
		results[i] = make(chan error, 1)
		ctx := logctx.With(ctx, "task", t.name)
		go t.watch(ctx, func(err error) {
			if err != nil {
				s.logger.ErrorContext(ctx, "task failed", "error", err)
				err = fmt.Errorf("prumo: task %q: %w", t.name, err)
				fail(err)
			}
			results[i] <- err
		})
	}

	return func(wait time.Duration) (err error) {
		cancel()
		patience, release := context.WithTimeout(context.Background(), wait)
		defer release()
		for i, result := range results {
			select {
			case taskErr := <-result:
				result <- taskErr
			case <-patience.Done():
			}
			if len(result) == 0 {
				err = errors.Join(err, fmt.Errorf("prumo: task %q still ran %v after its context ended; make it watch the context", s.tasks[i].name, wait))
			} else {
				err = errors.Join(err, <-result)
			}
		}
		return err
	}
}

// watch runs t, and reports how it ended.
func (t task) watch(ctx context.Context, report func(error)) {
	err := errors.New("it called runtime.Goexit")
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
		}
		report(err)
	}()
	if err = t.run(ctx); ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil
	}
}
