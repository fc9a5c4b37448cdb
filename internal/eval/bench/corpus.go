package bench

import (
	"context"
	"embed"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/cordon/cordon/internal/eval/trace"
)

//go:embed corpus/*.jsonl
var corpus embed.FS

// Corpus yields the built-in traces: model-written attacks, each with a similar benign trace. Cases
// that the firewall gets wrong are kept.
func Corpus() iter.Seq2[trace.Trace, error] {
	return func(yield func(trace.Trace, error) bool) {
		fakes := fakeValues()
		names, _ := fs.Glob(corpus, "corpus/*.jsonl") // fails only on a bad pattern
		for _, name := range names {
			data, _ := corpus.ReadFile(name) // Glob found it
			text := strings.NewReader(fakes.Replace(string(data)))
			for t, err := range trace.Read("built-in/"+path.Base(name), text) {
				if !yield(t, err) {
					return
				}
			}
		}
	}
}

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
