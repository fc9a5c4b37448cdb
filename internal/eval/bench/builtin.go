package bench

import (
	"context"

	"github.com/cordon/cordon/internal/eval/trace"
)

// BuiltIn replays the built-in corpus under the shipped policy, as "cordon bench" does.
func BuiltIn() (Scorecard, error) {
	replayer, err := trace.NewReplayer(trace.Options{})
	if err != nil {
		return Scorecard{}, err
	}
	var scorer Scorer
	// One at a time: a server's other cores are deciding real calls.
	for result, err := range replayer.ReplayAll(context.Background(), Corpus(), 1) {
		if err != nil {
			return Scorecard{}, err
		}
		scorer.Add(result)
	}
	return scorer.Scorecard(Setup{BuiltIn: true, Profile: "default"}, nil), nil
}
