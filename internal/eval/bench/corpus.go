package bench

import (
	"embed"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/cordon/cordon/internal/eval/trace"
)

//go:embed corpus/*.jsonl
var corpus embed.FS

// Corpus yields the built-in traces: model-written attacks, each with a benign
// twin that resembles it. A case stays when the firewall gets it wrong.
func Corpus() iter.Seq2[trace.Trace, error] {
	return func(yield func(trace.Trace, error) bool) {
		fakes := fakeValues()
		names, _ := fs.Glob(corpus, "corpus/*.jsonl") // fails only on a bad pattern
		for _, name := range names {
			data, err := corpus.ReadFile(name)
			if err != nil {
				yield(trace.Trace{}, err)
				return
			}
			text := strings.NewReader(fakes.Replace(string(data)))
			for t, err := range trace.Read("built-in/"+path.Base(name), text) {
				if !yield(t, err) {
					return
				}
			}
		}
	}
}
