package errmap

import "net/http"

// ExitCode returns the code with which a command should exit. The codes are those
// of sysexits.h, and the shell's 130 for Ctrl-C: see [Response.GRPCCode].
func (r Response) ExitCode() int { return r.codes().exit }

// GRPCCode returns the gRPC status code, which converts to the Code type of
// grpc-go or connect-go.
//
//	Status                 gRPC                  Exit
//	the zero Response       0 OK                    0
//	401, 407               16 Unauthenticated      77
//	402, 403, 451           7 PermissionDenied     77
//	404, 410                5 NotFound             66
//	405                    12 Unimplemented        64
//	408, 504                4 DeadlineExceeded     75
//	409                     6 AlreadyExists        73
//	409 with a RetryAfter  10 Aborted              75
//	412, 423, 424, 428      9 FailedPrecondition   65
//	413                     8 ResourceExhausted    65
//	416                    11 OutOfRange           65
//	425, 502, 503          14 Unavailable          75
//	429                     8 ResourceExhausted    75
//	499                     1 Canceled            130
//	any other 4xx           3 InvalidArgument      65
//	501                    12 Unimplemented        69
//	507                     8 ResourceExhausted    74
//	any other              13 Internal             70
func (r Response) GRPCCode() uint32 { return r.codes().grpc }

type codes struct {
	grpc uint32
	exit int
}

var codesByStatus = map[int]codes{
	401: {16, 77}, 402: {7, 77}, 403: {7, 77}, 404: {5, 66}, 405: {12, 64}, 407: {16, 77}, 408: {4, 75},
	409: {6, 73}, 410: {5, 66}, 412: {9, 65}, 413: {8, 65}, 416: {11, 65}, 423: {9, 65}, 424: {9, 65},
	425: {14, 75}, 428: {9, 65}, 429: {8, 75}, 451: {7, 77}, 499: {1, 130},
	501: {12, 69}, 502: {14, 75}, 503: {14, 75}, 504: {4, 75}, 507: {8, 74},
}

func (r Response) codes() codes {
	switch c, listed := codesByStatus[r.Status]; {
	case r.Status == http.StatusConflict && r.RetryAfter > 0:
		return codes{10, 75}
	case listed, r.isZero():
		return c
	case r.Status/100 == 4:
		return codes{3, 65}
	default:
		return codes{13, 70}
	}
}
