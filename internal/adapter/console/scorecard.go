package console

import (
	"context"

	"github.com/cordon/cordon/internal/eval/bench"
	"github.com/cordon/cordon/internal/eval/trace"
)

// score replays the built-in corpus under the shipped policy, as "cordon bench" does.
func score() (bench.Scorecard, error) {
	replayer, err := trace.NewReplayer(trace.Options{})
	if err != nil {
		return bench.Scorecard{}, err
	}
	var scorer bench.Scorer
	// One at a time: the server's other cores are deciding real calls.
	for result, err := range replayer.ReplayAll(context.Background(), bench.Corpus(), 1) {
		if err != nil {
			return bench.Scorecard{}, err
		}
		scorer.Add(result)
	}
	return scorer.Scorecard(bench.Setup{BuiltIn: true, Profile: "default"}, nil), nil
}
